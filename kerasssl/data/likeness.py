"""The same picture in two files that differ: saved in another format, compressed again, or resized."""

import hashlib
import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from kerasssl.data.cache import Digests, batch_length
from kerasssl.data.images import UnreadableImage, read_image
from kerasssl.data.pool import Pool
from kerasssl.data.spec import SCAN_VALUES
from kerasssl.progress import track

GRID = 8  # pictures are searched by their mean colour in this many cells each way
NEIGHBOURS = 8
NEAR = 6.0  # levels, as a root mean square over the cells
COMPARED_AT = (128, 128)
REMEMBERED = 4096  # pictures of that size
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
    small, key = lru_cache(REMEMBERED)(partial(read_image, size=COMPARED_AT)), cache(_pixel_key)
    for first, second in track(_near(pixels, kinds, digests), "Comparing pictures"):
        misses += 1
        with suppress(UnreadableImage):
            if _look_the_same(small(first), small(second)):
                found.append(Twins(first, second, key(first) == key(second)))
                misses = 0
        if misses == MISSES:
            break
    return sorted(found)


def copies_by_rows(rows: Pool, files: Collection[str], originals: Collection[str]) -> dict[str, str]:
    """Each of `files` with the very pixels of one of `originals`, and that one. Only files of equal `rows` are read."""

    def hashes(wanted: Collection[str]) -> Iterator[tuple[int, str]]:
        index = np.flatnonzero([file in wanted for file in rows.files])
        length = max(1, SCAN_VALUES // math.prod(rows.x.shape[1:]))
        for some in (index[n : n + length] for n in range(0, len(index), length)):
            yield from ((hash(row.tobytes()), rows.files[i]) for i, row in zip(some, rows.x[some], strict=True))

    by_row, found, key = dict(hashes(originals)), {}, cache(_pixel_key)
    for row, file in hashes(files) if by_row else ():
        with suppress(UnreadableImage):
            if row in by_row and key(file) == key(by_row[row]):
                found[file] = by_row[row]
    return found


def _pixel_key(file: str) -> tuple[tuple[int, ...], bytes]:
    picture = read_image(file)
    return picture.shape, hashlib.sha256(picture.data).digest()


def _near(pixels: Pool, kinds: Mapping[str, Hashable], digests: Digests) -> list[tuple[str, str]]:
    """Pairs that are alike at a glance, the most alike first."""
    from scipy.spatial import KDTree

    rows = np.flatnonzero([file in kinds for file in pixels.files])
    if len(rows) < 2:
        return []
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
    return sorted(shares, key=lambda pair: (shares[pair], pair))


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
