"""What a method has labeled, and since when."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from kerasssl.core.state import Table
from kerasssl.core.types import Tensor
from kerasssl.errors import InputError


@dataclass(frozen=True, eq=False)
class PseudoLabels:
    """Arrays with one value for each example of the training pool, in its order.

    Attributes:
        labels: The latest guess, adopted or not; -1 if there was none yet. A labeled example has its own label.
        confidence: The teacher's latest probability of that class; 1 for an example's own label.
        round: The round since which the example has been trained on with that guess; -1 if it is not.
        given: The labels that `fit` was given, with -1 for unlabeled.
    """

    labels: np.ndarray
    confidence: np.ndarray
    round: np.ndarray
    given: np.ndarray

    @property
    def adopted(self) -> np.ndarray:
        """Which examples are trained on with a guess."""
        return self.round >= 0


class Record(Table):
    """Each example's pseudo-label, confidence and round. Unlike a plain `Table`, it binds no method to its pool."""

    binds = False

    def __init__(self, size: int) -> None:
        super().__init__(size, (3,), initial=-1)
        self.given = self.add_state("given", (size,), -1)

    def begin(self, given: np.ndarray) -> None:
        """Forget all guesses, and take in the pool's labels."""
        self.fill(np.full((len(given), 3), -1, "float32"))
        self.given.assign(given.astype("float32"))

    def note(self, index: Tensor, labels: Tensor, confidence: Tensor, adopted: Tensor, round: Tensor) -> None:
        """Take in the guesses of one step."""
        self.write(index, _next_rows(self.read(index), labels, confidence, adopted, round))

    def note_pool(self, labels: np.ndarray, confidence: np.ndarray, adopted: np.ndarray, round: int) -> None:
        """Take in a guess for every example."""
        self.fill(_next_rows(self.rows, *map(ops.convert_to_tensor, (labels, confidence, adopted, round))))

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()):  # files of MetaPseudoLabels from version 0.1 have no record
            super().load_own_variables(store)


def report(record: Record | None, relabels: bool = False) -> PseudoLabels:
    """The record as arrays. With `relabels`, an adopted guess stands even where the example has a label."""
    if record is None:
        raise InputError("There are no pseudo-labels before the first fit.")
    labels, confidence, rounds = ops.convert_to_numpy(record.rows).T
    given = record.given.numpy().astype("int32")
    own = (given >= 0) & ~(relabels & (rounds >= 0))
    return PseudoLabels(
        labels=np.where(own, given, labels).astype("int32"),
        confidence=np.where(own, 1, confidence.clip(0, 1)).astype("float32"),
        round=np.where(own, -1, rounds).astype("int32"),
        given=given,
    )


def _next_rows(before: Tensor, labels: Tensor, confidence: Tensor, adopted: Tensor, round: Tensor) -> Tensor:
    labels, confidence, round = (ops.cast(column, "float32") for column in (labels, confidence, round))
    since = ops.where(ops.equal(before[:, 0], labels) & (before[:, 2] >= 0), before[:, 2], round)
    return ops.stack([labels, confidence, ops.where(adopted, since, -1.0)], axis=1)
