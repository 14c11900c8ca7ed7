"""The state that methods keep between steps.

All of it is Keras weights, so no method has saving code. Each update takes this replica's rows and applies
those of all replicas, so the state is the same everywhere. No gradient flows into it.
"""

from typing import Any, ClassVar

import keras
from keras import ops

from kerasssl.core import backend
from kerasssl.core.copies import copy_network
from kerasssl.core.types import Tensor


class State(keras.Layer):
    """A float32 layer that holds weights and is never called."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.built = True

    def add_state(self, name: str, shape: tuple[int, ...] = (), value: float = 0, dtype: str = "float32") -> Any:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(shape, initializer, dtype, trainable=False, aggregation="none", name=name)


class Average(State):
    """An exponential moving average of a network's weights, BatchNorm statistics included.

    The decay after t updates is min(decay, t / (t + 9)), so the average spans about the last tenth of the run
    until `decay` limits it. A short run never reports its initial weights.

    Attributes:
        network: The averaged copy, in the dtype policy `dtype` if one is given.
    """

    def __init__(self, source: keras.Model, decay: float, dtype: str | None = None) -> None:
        super().__init__()
        self.network, self.decay = copy_network(source, dtype), decay
        self.updates = self.add_state("updates", dtype="int")

    def update(self, source: keras.Model, decay: Tensor = None) -> None:
        """Take in the source's weights. `decay` stands in for the average's own at this step."""
        updates = ops.cast(self.updates, "float32")
        rate = 1 - ops.minimum(self.decay if decay is None else decay, updates / (updates + 9))
        for average, weight in zip(self.network.weights, source.weights, strict=True):
            smooth = self.decay and keras.backend.is_float_dtype(weight.dtype)
            average.assign(average + rate * (weight - average) if smooth else ops.copy(weight.value))
        self.updates.assign(self.updates + 1)


class RunningMean(State):
    """An exponential moving average of batch means. The first 1 / (1 - decay) batches count equally."""

    def __init__(self, shape: tuple[int, ...], decay: float, initial: float = 0) -> None:
        super().__init__()
        self.decay = decay
        self._value = self.add_state("value", shape, initial)
        self.updates = self.add_state("updates", dtype="int")

    @property
    def value(self) -> Tensor:
        """The mean so far; `initial` before the first update."""
        return ops.copy(self._value.value)

    def update(self, rows: Tensor) -> Tensor:
        """Take in one value an example, and return the new mean."""
        rate = ops.maximum(1 - self.decay, 1 / ops.cast(self.updates + 1, "float32"))
        self.updates.assign(self.updates + 1)
        mean = backend.all_mean(ops.stop_gradient(ops.cast(rows, "float32")))
        return self._value.assign(self.value + rate * (mean - self.value))


class Queue(State):
    """The latest `length` rows that were pushed, newest first."""

    def __init__(self, length: int, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.length = length
        self._rows = self.add_state("rows", (length, *shape))
        self.count = self.add_state("count", dtype="int")

    @property
    def rows(self) -> Tensor:
        """Zeros where nothing has been pushed yet."""
        return ops.copy(self._rows.value)

    @property
    def filled(self) -> Tensor:
        """Which rows have been pushed."""
        return ops.arange(self.length, dtype="int32") < ops.cast(self.count, "int32")

    def push(self, rows: Tensor) -> None:
        rows = backend.all_rows(ops.stop_gradient(ops.cast(rows, "float32")))
        self._rows.assign(ops.concatenate([rows, self.rows])[: self.length])
        self.count.assign(ops.minimum(self.count + rows.shape[0], self.length))


class Table(State):
    """One float32 row for each example of the pool. A method that has one can only go on with the same pool."""

    binds: ClassVar[bool] = True  # False for a subclass whose owner sees to a change of pool

    def __init__(self, size: int, shape: tuple[int, ...] = (), initial: float = 0) -> None:
        super().__init__()
        self._rows = self.add_state("rows", (size, *shape), initial)

    @property
    def rows(self) -> Tensor:
        """The whole table."""
        return ops.copy(self._rows.value)

    def fill(self, rows: Tensor) -> None:
        """Replace the whole table, with the same rows on every replica."""
        self._rows.assign(rows)

    def read(self, index: Tensor) -> Tensor:
        return ops.stop_gradient(ops.take(self._rows.value, index, axis=0))

    def write(self, index: Tensor, rows: Tensor) -> None:
        """Store rows by example. Where an example is in the batch twice, its last row wins on every device."""
        index = backend.all_rows(ops.cast(index, "int"))
        rows = backend.all_rows(ops.stop_gradient(ops.cast(rows, "float32")))
        positions = ops.arange(index.shape[0], dtype="int32")
        last = ops.max(ops.where(ops.equal(index[:, None], index[None]), positions, 0), axis=1)
        backend.write_rows(self._rows, index, ops.take(rows, last, axis=0))
