"""The same picture in two files that differ: saved in another format, compressed again, or resized."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kerasssl.data.cache import Digests, batch_length
from kerasssl.data.images import UnreadableImage, read_image
from kerasssl.data.pool import Pool

GRID = 8  # pictures are searched by their mean colour in this many cells each way
NEIGHBOURS = 8
NEAR = 6.0  # levels, as a root mean square over the cells
COMPARED_AT = (128, 128)
NOISE = 0.2  # what saving a picture again adds to it, as a share of its contrast
PEAK, ROUNDING = 8, 6  # that noise is spread out: no pixel has more than PEAK times its mean, plus ROUNDING levels
MISSES = 50  # in a row, from the nearest pair on, end the search: a fixed camera makes all pictures near


class Twins(NamedTuple):
    """Two files of one picture. If not `exact`, pixel for pixel, they only look the same."""

    first: str
    second: str
    exact: bool


def twins(pixels: Pool, kinds: Mapping[str, Hashable], digests: Digests) -> list[Twins]:
    """Among the files of `kinds` that `pixels` holds, at any size, the twins that differ in kind and in content."""
    found, misses = [], 0
    for first, second in _near(pixels, kinds, digests):
        misses += 1
        with suppress(UnreadableImage):
            if _look_the_same(read_image(first, COMPARED_AT), read_image(second, COMPARED_AT)):
                found.append(Twins(first, second, np.array_equal(read_image(first), read_image(second))))
                misses = 0
        if misses == MISSES:
            break
    return sorted(found)


def _near(pixels: Pool, kinds: Mapping[str, Hashable], digests: Digests) -> Iterator[tuple[str, str]]:
    """Pairs that are alike at a glance, the most alike first."""
    from scipy.spatial import KDTree

    rows = np.flatnonzero([file in kinds for file in pixels.files])
    if len(rows) < 2:
        return
    files, length = [pixels.files[row] for row in rows], batch_length((pixels.x.shape[1], pixels.x.shape[2]))
    grids = np.concatenate([_cells(pixels.x[rows[n : n + length]], GRID) for n in range(0, len(rows), length)])
    points = _cells(grids, GRID // 2).mean(axis=3).reshape(len(rows), -1)  # few enough dimensions for a tree
    _, nearest = KDTree(points).query(points, NEIGHBOURS, distance_upper_bound=NEAR / 2 * points.shape[1] ** 0.5)
    shares = {}
    for i, j in {(min(i, j), max(i, j)) for i, some in enumerate(nearest.tolist()) for j in some if j < len(rows)}:
        if kinds[files[i]] != kinds[files[j]] and digests.get(files[i]) != digests.get(files[j]):
            difference, contrast = _rms(grids[i] - grids[j]), grids[i].std(axis=(0, 1)).mean()
            if difference <= min(NEAR, 2 * NOISE * contrast):
                shares[files[i], files[j]] = difference / (contrast or 1)
    yield from sorted(shares, key=lambda pair: (shares[pair], pair))


def _look_the_same(first: np.ndarray, second: np.ndarray) -> bool:
    """By brightness, which compression keeps better than colour. A small mark on one of them tells them apart."""
    a, b = (picture @ np.array([0.299, 0.587, 0.114]) for picture in (first, second))
    noise = _rms(a - b)
    return noise <= NOISE * a.std() and np.abs(a - b).max() <= PEAK * noise + ROUNDING


def _cells(images: np.ndarray, count: int) -> np.ndarray:
    for axis in (1, 2):
        parts = np.array_split(images, min(count, images.shape[axis]), axis)
        images = np.stack([part.mean(axis, dtype="float32") for part in parts], axis)
    return images


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
