"""The TensorFlow side of `kerasssl.core.backend`, with `tf.distribute`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasssl.core.backend.fast_layers import fast_layers, narrowing
from kerasssl.core.backend.xla import fusing as fusing
from kerasssl.core.backend.xla import normal_like as normal_like
from kerasssl.core.backend.xla import on_cpu
from kerasssl.core.copies import is_mixed, layers_of
from kerasssl.core.types import Batch, Logs, Tensor
from kerasssl.data.batches import Batches
from kerasssl.hardware import cpu_has_bfloat16


def replicas() -> int:
    """How many replicas run the current step."""
    return tf.distribute.get_strategy().num_replicas_in_sync


def replica() -> Tensor:
    """The number of the replica that runs this code."""
    return tf.distribute.get_replica_context().replica_id_in_sync_group if replicas() > 1 else 0


def all_sum(values: Any) -> Any:
    """The sum of a tensor, or of each tensor of a list, over all replicas."""
    return tf.distribute.get_replica_context().all_reduce("SUM", values) if replicas() > 1 else values


def gradients(
    function: Callable[[], tuple[Tensor, Logs]], variables: Sequence[keras.Variable]
) -> tuple[list[Tensor], Logs]:
    """The gradients of the loss that `function` returns, and the logs that it returns with it."""
    with tf.GradientTape() as tape:
        loss, logs = function()
    found = tape.gradient(loss, [variable.value for variable in variables])
    dense = (tf.zeros(v.shape) if g is None else tf.convert_to_tensor(g) for g, v in zip(found, variables, strict=True))
    return list(dense), logs


def input_gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The gradient of the sum of `function(x)` by `x`, as a constant. `function` must leave no state changed."""
    x = tf.identity(x)  # or fast layers would read the map that rides on it, which is not watched
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        total = tf.reduce_sum(function(x))
    return tf.stop_gradient(tape.gradient(total, x))


def write_rows(variable: keras.Variable, index: Tensor, rows: Tensor) -> None:
    """Overwrite some rows, at a cost that does not depend on how many others there are."""
    variable.value.scatter_update(tf.IndexedSlices(rows, index))


def call_in_training(layer: keras.Layer, x: Tensor) -> Tensor:
    """`layer(x, training=True)`. keras-cv's layers rely on AutoGraph, which Keras switches off inside a step."""
    needs_autograph = any(type(inner).__module__.startswith("keras_cv.") for inner in layers_of(layer))
    return (tf.autograph.to_graph(_in_training) if needs_autograph else _in_training)(layer, x)


def _in_training(layer: keras.Layer, x: Tensor) -> Tensor:
    return layer(x, training=True)


def in_float32() -> Any:
    """A context manager or decorator, within which float32 layers compute in float32 on every CPU."""
    return narrowing()


def inference(network: keras.Model) -> Callable[[np.ndarray], Tensor]:
    """A compiled `network(x, training=False)` that runs in this process alone."""
    # TensorFlow would count all networks' traces against one lambda, and warn.
    return tf.function(partial(_in_inference, network), reduce_retracing=True, autograph=False)


def _in_inference(network: keras.Model, x: Tensor) -> Tensor:
    return network(x, training=False)


class Model(keras.Model):
    """A Keras model that trains by `run_step(batch)`, under any `tf.distribute` strategy."""

    @property
    def shares(self) -> int:
        """Into how many parts a batch is cut."""
        return self.distribute_strategy.num_replicas_in_sync

    def scope(self) -> AbstractContextManager:
        """Where this model's variables must be made."""
        return self.distribute_strategy.scope()

    def largest(self, number: int) -> int:
        """The largest of the numbers that the workers pass."""
        strategy = self.distribute_strategy
        found = strategy.run(lambda: all_sum(tf.one_hot(replica(), self.shares, tf.constant(number, "float64"))))
        return int(np.max(strategy.experimental_local_results(found)[0]))

    def train_step(self, data: Batch) -> Logs:
        batch = {key: tf.ensure_shape(value, self._shapes[key]) for key, value in data.items()}  # a cluster drops them
        with narrowing(*self._narrowed_types()):
            return self._reducible(self.run_step(batch))

    def _narrowed_types(self) -> tuple[str, ...]:
        """Which layers use oneDNN's bfloat16 kernels. Whoever sets 16 bits has chosen the type of each layer."""
        if not (on_cpu() and cpu_has_bfloat16()) or self.jit_compile or self.run_eagerly:
            return ()
        return ("float32",) if self.auto_bfloat16 and not is_mixed(self) else ("bfloat16",)

    def test_step(self, data: Any) -> Logs:
        return self._reducible(super().test_step(data))

    def _reducible(self, logs: Logs) -> Logs:
        """Across workers Keras averages each log over its first axis, so there it needs one."""
        across_workers = self.distribute_strategy.extended._in_multi_worker_mode()
        return {name: value[None] for name, value in logs.items()} if across_workers else logs

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Skip the stock build, which fails on a distributed batch. A method builds itself."""

    @contextmanager
    def training_on(self, batches: Batches) -> Iterator[Any]:
        """Yield what the stock `fit` takes for `batches`, with fast layers, and BatchNorm made global."""
        signature = {key: tf.TensorSpec(v.shape, v.dtype) for key, v in batches.at(0, 0, self.shares).items()}
        shapes = {key: tuple(spec.shape) for key, spec in signature.items()}
        if shapes != getattr(self, "_shapes", None):
            object.__setattr__(self, "_shapes", shapes)
            self.train_function = None

        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local = self.shares // context.num_input_pipelines
            own = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)
            return tf.data.Dataset.from_generator(
                lambda: (batches.at(step, n, self.shares) for step in itertools.count(batches.start) for n in own),
                output_signature=signature,
            ).prefetch(2 * local)

        with fast_layers(self, synchronized=self.shares > 1):
            yield self.distribute_strategy.distribute_datasets_from_function(dataset)
