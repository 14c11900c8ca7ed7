"""The Keras side of a method: `compile`, `fit`, `evaluate` and `predict`. The step is in `method.py`."""

import json
import math
import random
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import keras
import numpy as np
from keras import ops

from kerasssl.core import feeding, optimizers
from kerasssl.core.clock import Clock
from kerasssl.core.copies import layers_of
from kerasssl.core.ledger import Ledger, MeanLoss, StopWhenDiverged
from kerasssl.core.settings import Count
from kerasssl.core.state import Average, Table
from kerasssl.core.storing import FIRST_RECIPES, Stored
from kerasssl.core.types import Tensor
from kerasssl.data.batches import Batches
from kerasssl.data.pool import Pool
from kerasssl.data.spec import Spec, describe
from kerasssl.errors import InputError


class Trainer(Stored):
    """Plain Keras training, on a pool of labeled and unlabeled examples.

    Settings:
        unlabeled_ratio: Unlabeled examples in a batch for each labeled one.
        value_range: The lowest and highest value of an example. By default 0 to 255 for uint8, else the data's own.
        seed: The seed of the data order and of all noise. By default it follows `keras.utils.set_random_seed`.
    """

    unlabeled_ratio: Count = 4
    value_range: tuple[float, float] | None = None
    seed: int | None = None

    classifies: ClassVar[bool] = True  # False for a method that trains an encoder without labels
    needs_labels: ClassVar[bool] = True  # False for a classifier that can do without; batches may then lack them
    needs_unlabeled: ClassVar[bool] = True  # False for one that is of use on a pool where every example has a label
    default_batch_size: ClassVar[int] = 32
    players: ClassVar[dict[str, tuple[str, ...]]] = {"network": ("network",)}  # the attributes each optimizer trains

    def __init__(self, network: keras.Model, **settings: Any) -> None:
        super().__init__(network, **settings)
        self.clock = Clock(random.randrange(2**31) if self.seed is None else self.seed % 2**31)
        self.ledger = Ledger()
        self.run_decay: Callable[[Tensor], Tensor] | None = None
        self.spec: Spec = None  # type: ignore[assignment]  # until the first fit
        self.built = True  # state follows the pool and not the first call, so Keras must not lock it there

    # What a subclass supplies.

    @property
    def predictor(self) -> keras.Model:
        """The plain Keras model that the method's paper evaluates."""
        return self.network

    def default_optimizer(self) -> Any:
        """What `compile()` uses when it is given no optimizer."""
        raise NotImplementedError

    def _prepare(self, spec: Spec) -> None:
        """Build on the first pool, or check that a later one suits what is built."""
        bound = any(isinstance(layer, Table) and layer.binds for layer in layers_of(self))
        if self.spec and self.spec.fingerprint != spec.fingerprint and bound:
            raise InputError(
                f"{type(self).__name__} keeps a table by example, so it can only go on with the same examples "
                "and labels, in the same order. For another pool, build a new method around `network`."
            )
        self.width = feeding.outputs_of(self.network, spec, self.classifies)
        if self.classifies:
            feeding.check_labels(max(len(spec.label_counts), len(spec.class_names)) - 1, self.width)
        self.spec = spec

    def own_callbacks(self, pool: Pool) -> list[keras.callbacks.Callback]:
        """Callbacks that are part of the method. They run before the user's."""
        return []

    def _all_callbacks(self, pool: Pool) -> list[keras.callbacks.Callback]:
        return self.own_callbacks(pool)

    # Compiling.

    def compile(
        self, optimizer: Any = None, loss: Any = None, metrics: Any = None, *, auto_bfloat16: bool = True, **kwargs: Any
    ) -> None:
        """As in Keras. Without `optimizer`, the method uses its own, with its own learning-rate decay.

        A method with several players clones `optimizer` for each, or takes a dict of them by name.
        The loss is the method's own, so `loss` may only be cross-entropy. `metrics` is accuracy by default.
        On a CPU that multiplies bfloat16, TensorFlow trains a float32 network's large convolutions in that type,
        unless `auto_bfloat16` is False. Weights, evaluation and `predictor` stay float32.
        """
        if loss is not None and not _is_cross_entropy(loss):
            raise InputError(f"{type(self).__name__} has its own loss; leave `loss` out of compile().")
        if self.shares > 1 and keras.backend.backend() == "tensorflow":
            if kwargs.get("jit_compile") is True:
                raise InputError("TensorFlow cannot compile a step over several replicas; leave jit_compile out.")
            kwargs["steps_per_execution"] = 1  # Keras's loop of several steps fails on a distributed batch
        scales = kwargs.pop("auto_scale_loss", True) and "float16" in [x.compute_dtype for x in layers_of(self)]
        metrics = keras.tree.flatten([metrics or [], kwargs.pop("weighted_metrics", None) or []])  # padding weighs 0
        self.auto_bfloat16 = auto_bfloat16
        self.uses_recipe, recipe = optimizer is None, kwargs.pop("recipe", None)  # as a loaded file had it
        with self.scope():
            recipe = None if optimizer else recipe or self.default_optimizer()
            given = keras.saving.serialize_keras_object({"optimizer": optimizer, "recipe": recipe})
            self._optimizer_config = json.dumps(given)
            chosen = optimizers.for_players(optimizer or recipe, list(self.players), scales)
            super().compile(chosen, weighted_metrics=metrics or (["accuracy"] if self.classifies else None), **kwargs)
            self._loss_tracker = MeanLoss()
        if self.spec:
            self._build_compiled()

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | json.loads(self._optimizer_config) | {"auto_bfloat16": self.auto_bfloat16}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        options = keras.saving.deserialize_keras_object(config)
        if "recipe" not in options and (first := FIRST_RECIPES.get(type(self).__name__)):
            options["recipe"] = keras.optimizers.get(first)
        # Whether XLA pays off is a matter of the machine that loads, not of the one that saved.
        self.compile(**options | {"jit_compile": "auto"})

    def optimizer_of(self, player: str) -> keras.Optimizer:
        return self.optimizer[player] if len(self.players) > 1 else self.optimizer

    def layers_trained_by(self, player: str) -> list[keras.Layer]:
        found = keras.tree.flatten([getattr(self, name, None) for name in self.players[player]])
        return [layer for layer in found if layer is not None]

    def weights_of(self, *players: str) -> list[keras.Variable]:
        """The weights that these players' optimizers update."""
        layers = [layer for player in players for layer in self.layers_trained_by(player)]
        return list({id(weight): weight for layer in layers for weight in layer.trainable_weights}.values())

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self.weights_of(*self.players)

    @property
    def non_trainable_weights(self) -> list[keras.Variable]:
        trained = {id(weight) for weight in self.trainable_weights}
        return [weight for weight in self.weights if id(weight) not in trained]

    def _suit(self, spec: Spec) -> None:
        if spec != self.spec:
            earlier, self.test_function, self.predict_function = self.spec, None, None  # `predictor` may change
            try:
                with self.scope():
                    self._prepare(spec)
            except Exception:
                self.spec = earlier
                raise
            if self.compiled:
                self._build_compiled()
                self.make_train_function(force=True)  # a traced step holds the spec's numbers

    def _build_compiled(self) -> None:
        with self.scope():
            for player in self.players:
                if not self.optimizer_of(player).built:
                    self.optimizer_of(player).build(self.weights_of(player))
            self._build_metrics(self.width)

    def _build_metrics(self, classes: int) -> None:
        if self._compile_metrics and not self._compile_metrics.built:
            self._compile_metrics.build(keras.KerasTensor((None,), "int32"), keras.KerasTensor((None, classes)))

    # Running.

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        *,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_batch_size: int | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """As in Keras, on arrays with -1 for unlabeled, a `kerasssl.data.Pool` or a `tf.data.Dataset`.

        An epoch is one pass over the whole pool, unless `steps_per_epoch` is given. `batch_size` counts labeled
        examples, over all devices. Schedules span all `epochs`. `validation_split` hides that share of each
        class's labels.
        """
        self._assert_compile_called("fit")
        self._refuse_weights(kwargs.get("class_weight"), kwargs.get("sample_weight"))
        pool = self._pool(x, y)
        if validation_split and validation_data is None:
            pool, validation_data = feeding.hold_out(pool, validation_split)
        batches = self._batches(pool, batch_size or self.default_batch_size)
        self._suit(describe(pool, feeding.kind_of(pool, self.network), self.value_range))
        if validation_data is not None:
            given = validation_data if isinstance(validation_data, tuple | list) else (validation_data,)
            validation_data = self._labeled_batches(*given, batch_size=validation_batch_size)
        stride = self.steps_per_execution  # Keras always runs whole executions
        steps = math.ceil((steps_per_epoch or batches.steps_per_pass) / stride) * stride
        own = [StopWhenDiverged(self.shares > 1), _Start(batches, steps), *self._all_callbacks(pool)]
        self.batch_size = batch_size or self.default_batch_size
        try:
            with self.training_on(batches) as stream:
                return super().fit(
                    stream,
                    epochs=epochs,
                    verbose=verbose,
                    callbacks=own + keras.tree.flatten(callbacks or []),
                    validation_data=validation_data,
                    initial_epoch=initial_epoch,
                    steps_per_epoch=steps,
                    **kwargs | {"shuffle": False},
                )
        finally:
            self._initial_epoch = None  # where a callback resumed this run; it says nothing of the next one
            if self.run_decay:
                self.decay_by(None)

    def decay_by(self, schedule: Callable[[Tensor], Tensor] | None) -> None:
        """For a callback: until this `fit` ends, multiply every learning rate by `schedule(progress)`."""
        self.run_decay = schedule
        self.make_train_function(force=True)

    def evaluate(self, x: Any = None, y: Any = None, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras: the cross-entropy and the compiled metrics of `predictor`, on the labeled examples."""
        if not isinstance(x, feeding.InOrder):
            x = self._labeled_batches(x, y, kwargs.get("sample_weight"), batch_size=batch_size)
        return super().evaluate(x, None, None, *args, **kwargs)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> np.ndarray:
        """As in Keras: the outputs of `predictor`, which are logits or, for an encoder, embeddings."""
        pool = feeding.as_pool(x)
        batches = feeding.InOrder(pool, batch_size, self._describe(pool).input_dtype, self.shares)
        return super().predict(batches, None, *args, **kwargs)[: len(pool)]

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        inputs = ops.cast(inputs, self.spec.input_dtype) if self.spec else inputs
        return ops.cast(self.predictor(inputs, training=training), "float32")

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        losses = ops.sparse_categorical_crossentropy(y, y_pred, from_logits=True)
        self._loss_tracker.add(losses, sample_weight)
        return ops.mean(losses)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(f"{type(self).__name__} needs the whole pool; use fit, with steps_per_epoch for a short run.")

    def _refuse_weights(self, *weights: Any) -> None:
        if any(given is not None for given in weights):
            raise InputError(f"{type(self).__name__} takes no class_weight or sample_weight.")

    def _pool(self, x: Any, y: Any) -> Pool:
        pool = feeding.as_pool(x, y)
        return feeding.numbered_as(pool, self.spec) if self.spec and self.classifies else pool

    def _describe(self, pool: Pool) -> Spec:
        """The training pool's spec. Before any training, this pool's, with the network built on it."""
        if self.spec:
            feeding.check_shape(pool, self.spec, self.network)
            return self.spec
        spec = describe(pool, feeding.kind_of(pool, self.network))
        with self.scope():
            self.width = feeding.outputs_of(self.network, spec, self.classifies)
        return spec

    def _batches(self, pool: Pool, batch_size: int) -> Batches:
        if batch_size < 1 or batch_size % self.shares:
            raise InputError(f"batch_size={batch_size} must be a positive multiple of {self.shares}, one a device.")
        if not self.classifies:
            return Batches(pool, 0, batch_size)
        if not self.needs_labels:
            return Batches(pool, batch_size if pool.labeled.size else 0, batch_size * self.unlabeled_ratio)
        if (classes := len(np.unique(pool.y[pool.labeled]))) < 2:
            raise InputError(f"Training needs labels of at least two classes, but the pool has labels of {classes}.")
        if self.needs_unlabeled and self.unlabeled_ratio and len(pool.labeled) == len(pool):
            warnings.warn("Every example has a label; mark unlabeled ones with -1.", stacklevel=3)
        return Batches(pool, batch_size, batch_size * self.unlabeled_ratio)

    def _labeled_batches(
        self, x: Any, y: Any = None, weights: Any = None, *, batch_size: int | None
    ) -> feeding.InOrder:
        self._refuse_weights(weights)
        if not self.classifies:
            raise InputError(f"{type(self).__name__} trains an encoder, which has no accuracy to evaluate.")
        pool = self._pool(x, y)
        batches = feeding.InOrder(pool, batch_size, self._describe(pool).input_dtype, self.shares, with_labels=True)
        feeding.check_labels(pool.y.max(), self.width)
        with self.scope():
            self._build_metrics(self.width)
        return batches


class _Start(keras.callbacks.Callback):
    """Sets the clock and the data order as the first epoch begins, which is after any checkpoint is restored."""

    def __init__(self, batches: Batches, steps_per_epoch: int) -> None:
        super().__init__()
        self.batches, self.steps, self.started = batches, steps_per_epoch, False

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if not self.started:
            clock, self.started = self.model.clock, True
            for layer in layers_of(self.model) if epoch == 0 else ():
                if isinstance(layer, Average):
                    layer.updates.assign(0)  # or a short run after a long one would hardly reach the predictor
            clock.plan(epoch * self.steps, self.params["epochs"] * self.steps)
            self.batches.seed, self.batches.start = int(clock.seed.numpy()), int(clock.step.numpy())


def _is_cross_entropy(loss: Any) -> bool:
    loss = keras.losses.get(loss)
    return type(loss) is keras.losses.SparseCategoricalCrossentropy or (
        loss is keras.losses.sparse_categorical_crossentropy
    )
