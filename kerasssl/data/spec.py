"""What a method may know about its pool before the first step."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kerasssl.data.pool import Pool, Rows
from kerasssl.errors import InputError

Kind = Literal["images", "vectors", "tokens"]
SCAN_VALUES = 2**22  # how many values are in memory at once while a pool is read through
RADIUS_SAMPLE = 256


@dataclass(frozen=True)
class Spec:
    """A summary of a pool. It is saved with a method, which builds its state from it.

    Attributes:
        shape: The shape of one example.
        dtype: The type that the examples are stored in.
        kind: `vectors` stands for all continuous data but images, signals included.
        value_range: The lowest and highest value of an example.
        radius: The root-mean-square distance from an example to the mean example.
        size: The number of examples, labeled or not.
        label_counts: The number of labels of each class, up to the last class that has one.
        class_names: The name of each class, if known.
        fingerprint: A hash of the examples and labels, in order.
    """

    shape: tuple[int, ...]
    dtype: str
    kind: Kind
    value_range: tuple[float, float]
    radius: float
    size: int
    label_counts: tuple[int, ...]
    class_names: tuple[str, ...]
    fingerprint: str

    @property
    def input_dtype(self) -> str:
        """The type that the network is given."""
        return "int32" if self.kind == "tokens" else "float32"


def describe(pool: Pool, kind: Kind, value_range: tuple[float, float] | None = None) -> Spec:
    """Read the pool through once, refusing values that are not finite."""
    digest, low, high = hashlib.sha256(pool.y.tobytes()), math.inf, -math.inf
    for chunk in _finite_chunks(pool.x):
        low, high = min(low, float(chunk.min())), max(high, float(chunk.max()))
        digest.update(chunk.data)
    if value_range is None:
        value_range = (0, 255) if pool.x.dtype == np.uint8 else (low, high if high > low else low + 1)
    elif not value_range[0] <= low <= high <= value_range[1]:
        raise InputError(f"The examples run from {low:g} to {high:g}, outside value_range={tuple(value_range)}.")
    sample = pool.x[np.unique(np.linspace(0, len(pool) - 1, RADIUS_SAMPLE).astype(int))].astype("float32")
    return Spec(
        shape=tuple(pool.x.shape[1:]),
        dtype=str(pool.x.dtype),
        kind=kind,
        value_range=(float(value_range[0]), float(value_range[1])),
        radius=math.sqrt(sample.var(axis=0).sum()),
        size=len(pool),
        label_counts=tuple(np.bincount(pool.y[pool.labeled]).tolist()),
        class_names=pool.class_names,
        fingerprint=digest.hexdigest(),
    )


def require_finite(x: Rows) -> None:
    """Refuse examples that hold NaN, or what is infinite in the network's float32."""
    for _ in _finite_chunks(x) if x.dtype.kind == "f" else ():
        pass


def _finite_chunks(x: Rows) -> Iterator[np.ndarray]:
    rows = max(1, SCAN_VALUES // math.prod(x.shape[1:]))
    for start in range(0, len(x), rows):
        chunk = np.ascontiguousarray(x[start : start + rows])
        if chunk.dtype.kind == "f" and not (finite := np.abs(chunk) <= np.finfo("float32").max).all():
            example = start + np.argwhere(~finite)[0, 0]
            raise InputError(f"Example {example} holds NaN or infinity; fill in or drop such values.")
        yield chunk
