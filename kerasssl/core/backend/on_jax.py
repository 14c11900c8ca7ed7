"""The JAX side of `kerasssl.core.backend`.

A step runs inside a `keras.StatelessScope`, so `variable.assign` works there as it does under TensorFlow.
Under `keras.distribution.DataParallel` the step sees the global batch: there is one replica, however many devices.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import jax
import keras
import numpy as np
from keras.src.backend.common.stateless_scope import get_stateless_scope

from kerasssl.core.types import Batch, Logs, Tensor
from kerasssl.data.batches import Batches


def replicas() -> int:
    return 1


def replica() -> Tensor:
    return 0


def all_sum(values: Any) -> Any:
    return values


def gradients(
    function: Callable[[], tuple[Tensor, Logs]], variables: Sequence[keras.Variable]
) -> tuple[list[Tensor], Logs]:
    state = get_stateless_scope().state_mapping
    before = {id(variable): variable.value for variable in variables}
    others = [key for key in state if key not in before]

    def pure(values: list[Tensor]) -> tuple[Tensor, tuple[Logs, list[Tensor]]]:
        state.update(zip(before, values, strict=True))
        loss, logs = function()
        return loss, (logs, [state[key] for key in others])

    found, (logs, after) = jax.grad(pure, has_aux=True)(list(before.values()))
    state.update(before | dict(zip(others, after, strict=True)))
    return found, logs


def input_gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    state = get_stateless_scope().state_mapping
    before = dict(state)
    found = jax.grad(lambda x: function(x).sum())(x)
    state.update(before)
    return jax.lax.stop_gradient(found)


def write_rows(variable: keras.Variable, index: Tensor, rows: Tensor) -> None:
    variable.assign(variable.value.at[index].set(rows))


def call_in_training(layer: keras.Layer, x: Tensor) -> Tensor:
    return layer(x, training=True)


def fusing(data: Tensor) -> Callable[..., Any]:
    return operator.call  # the whole step is compiled


def normal_like(x: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    return keras.random.normal(x.shape, dtype="float32", seed=seed)


@contextmanager
def in_float32() -> Iterator[None]:
    yield


def inference(network: keras.Model) -> Callable[[np.ndarray], Tensor]:
    run = jax.jit(lambda state, x: network.stateless_call(*state, x, training=False)[0])
    groups = network.trainable_variables, network.non_trainable_variables
    return lambda x: run([[variable.value for variable in group] for group in groups], x)


class Model(keras.Model):
    @property
    def shares(self) -> int:
        distribution = keras.distribution.distribution()
        return distribution.num_model_replicas if distribution else 1

    def scope(self) -> AbstractContextManager:
        return nullcontext()

    def largest(self, number: int) -> int:
        return number

    def train_step(self, state: Any, data: Batch) -> tuple[Logs, Any]:
        groups = (
            self.trainable_variables,
            self.non_trainable_variables,
            self.optimizer.variables,
            self.metrics_variables,
        )
        pairs = [pair for group, values in zip(groups, state, strict=True) for pair in zip(group, values, strict=True)]
        with keras.StatelessScope(pairs, collect_losses=True) as scope:
            logs = self.run_step(data)
        return logs, tuple([scope.get_current_value(variable) for variable in group] for group in groups)

    def _symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Skip the stock build, which expects (x, y) batches. A method builds itself."""

    @contextmanager
    def training_on(self, batches: Batches) -> Iterator[Any]:
        yield _Stream(batches)


class _Stream(keras.utils.PyDataset):
    num_batches = None

    def __init__(self, batches: Batches) -> None:
        super().__init__()
        self.batches = batches

    def __getitem__(self, index: int) -> Batch:
        return self.batches.at(self.batches.start + index)
