"""FlexMatch."""

from typing import Any

from keras import ops

from kerasssl.core import backend, rules
from kerasssl.core.settings import Fraction
from kerasssl.core.state import Table
from kerasssl.core.types import Batch, Tensor
from kerasssl.methods.consistency.weak_to_strong import WeakToStrong


class FlexMatch(WeakToStrong):
    """Zhang et al. 2021, "FlexMatch: Boosting Semi-Supervised Learning with Curriculum Pseudo Labeling".

    FixMatch with a lower threshold for the classes that are learnt less well (algorithm 1). σ(c) counts the
    examples whose latest guess above τ was c, and `unused` those that never had one:

        β(c) = σ(c) / max(max σ, unused),   threshold(c) = τ · β(c) / (2 − β(c))

    Settings:
        threshold: τ.
        warmup: Count `unused`, so that all thresholds start at 0 (equation 11).
    """

    threshold: Fraction = 0.95
    warmup: bool = True

    def create_state(self) -> None:
        self.latest = _CountedClasses(self.spec.size, self.width)

    def weigh(self, guesses: Tensor, batch: Batch) -> Tensor:
        confidence, label, index = rules.confidence(guesses), rules.likeliest(guesses), batch["unlabeled_index"]
        counts = self.latest.counts
        unused = self.spec.size - ops.sum(counts) if self.warmup else 0.0
        learnt = counts / ops.maximum(ops.maximum(ops.max(counts), unused), 1.0)
        counted = confidence > self.threshold * ops.take(learnt / (2 - learnt), label)
        kept = self.latest.read(index)
        self.latest.write(index, ops.where(confidence > self.threshold, ops.cast(label, "float32"), kept))
        return counted


class _CountedClasses(Table):
    """A class, or -1, for each example. Counts follow each write, so that no step reads the whole table."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__(size, initial=-1)
        self._counts = self.add_state("counts", (classes,))

    @property
    def counts(self) -> Tensor:
        return ops.copy(self._counts.value)

    def fill(self, rows: Tensor) -> None:
        super().fill(rows)
        self._counts.assign(self._count(ops.convert_to_tensor(rows)))

    def write(self, index: Tensor, rows: Tensor) -> None:
        written = backend.all_rows(index)
        repeated = ops.any(ops.tril(ops.cast(ops.equal(written[:, None], written), "int32"), -1), axis=1)
        before = ops.where(repeated, -1.0, self.read(written))
        super().write(index, rows)
        after = ops.where(repeated, -1.0, self.read(written))
        self._counts.assign(self.counts + self._count(after) - self._count(before))

    def save_own_variables(self, store: Any) -> None:
        store["0"] = self._rows

    def load_own_variables(self, store: Any) -> None:
        self.fill(store["0"][()])

    def _count(self, classes: Tensor) -> Tensor:
        bins = ops.cast(classes, "int32") + 1
        return ops.segment_sum(ops.ones(bins.shape, "float32"), bins, self._counts.shape[0] + 1)[1:]
