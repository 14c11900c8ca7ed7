"""Between the user's scale, which the classifier sees, and the standard one of the generative networks."""

import math

import numpy as np
from keras import ops

from kerasssl.core.state import State
from kerasssl.core.types import Tensor
from kerasssl.data.pool import Pool
from kerasssl.data.spec import SCAN_VALUES, Spec

SAMPLE = 2048  # examples that are measured
MOST_DEVIATIONS = 10.0
FULL_CONTRAST = 0.8  # of the most variance that bounded values can have; MNIST has 0.83


class Scale(State):
    """Bounded data runs from 0 to 1. Other data has mean 0 and deviation 1, in each feature of a vector."""

    def __init__(self, spec: Spec, bounded: bool) -> None:
        super().__init__()
        self.bounded, self.by_feature = bounded, not bounded and spec.kind == "vectors"
        (low, high), shape = spec.value_range, spec.shape if self.by_feature else ()
        self.origin, self.unit = self.add_state("origin", shape, low), self.add_state("unit", shape, high - low)

    def adapt(self, pool: Pool) -> None:
        """Measure unbounded data. A feature that is rarely set keeps a tenth of its range as its unit."""
        if not self.bounded:
            x, axis = _some(pool, np.arange(len(pool))), 0 if self.by_feature else None
            self.origin.assign(x.mean(axis))
            self.unit.assign(np.maximum(x.std(axis), np.ptp(x, axis) / MOST_DEVIATIONS))

    def contrast(self, pool: Pool) -> float:
        """How near the labeled examples are to black and white, which bears noise that would wipe out a photo.

        It is their variance over that of full contrast, and at most 1. Unbounded data has 1: its unit is its deviation.
        """
        if not self.bounded:
            return 1.0
        x = (_some(pool, pool.labeled) - self.origin.numpy()) / self.unit.numpy()
        most = FULL_CONTRAST * x.mean() * (1 - x.mean())
        return float(x.var() / most) if x.var() < most else 1.0

    def standard(self, x: Tensor) -> Tensor:
        """Examples on the standard scale. A constant feature is 0 there, and outliers are pulled in."""
        x = (x - self.origin.value) * ops.divide_no_nan(1.0, self.unit.value)
        return x if self.bounded else ops.clip(x, -MOST_DEVIATIONS, MOST_DEVIATIONS)

    def examples(self, outputs: Tensor) -> Tensor:
        """What the outputs of a generator or a decoder stand for, on the user's scale."""
        outputs = ops.cast(outputs, "float32")
        return self.origin.value + self.unit.value * (ops.sigmoid(outputs) if self.bounded else outputs)


def _some(pool: Pool, index: np.ndarray) -> np.ndarray:
    """Evenly spaced examples out of those, as many as are quick to read."""
    count = min(SAMPLE, max(16, 4 * SCAN_VALUES // math.prod(pool.x.shape[1:])))
    return pool.x[index[np.unique(np.linspace(0, len(index) - 1, count).astype(int))]].astype("float64")
