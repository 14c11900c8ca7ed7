"""Pools of image files: class folders or a CSV, and a folder without labels."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kerasssl.data.cache import Digests, cached_pixels, digests_of
from kerasssl.data.images import PathLike, Size, default_size
from kerasssl.data.likeness import Twins, twins
from kerasssl.data.listing import Labels, class_folders, class_names, with_pool
from kerasssl.data.pool import UNLABELED, Pool
from kerasssl.data.tables import read_labels
from kerasssl.errors import InputError
from kerasssl.progress import say

NAMED_AT_MOST = 10
TWO_LABELS = "Pictures with two labels"


def from_folder(labeled: PathLike, unlabeled: PathLike | None = None, image_size: int | Size | None = None) -> Pool:
    """Images from one subfolder a class, and from anywhere below `unlabeled`, as uint8 RGB in a cache on disk.

    Args:
        labeled: A folder of class folders.
        unlabeled: A folder of images. Those that are also in `labeled`, or are copies of them, count once.
        image_size: A side, or (height, width). By default the images' median size, up to 64 pixels.
    """
    return _load(with_pool(class_folders(labeled, ignore=[unlabeled] if unlabeled else []), unlabeled), image_size)


def from_csv(table: PathLike, unlabeled: PathLike | None = None, image_size: int | Size | None = None) -> Pool:
    """Like `from_folder`, with labels from a `file,label` CSV. Paths are relative to it; a label may be empty."""
    return _load(with_pool(read_labels(table), unlabeled), image_size)


def select(images: Pool, labels: Labels, names: Sequence[str]) -> Pool:
    """Those of the cached `images` that `labels` lists, with their labels numbered by `names`."""
    rows: Any = images.x  # stored rows, of which `take` reads none
    chosen = np.flatnonzero([file in labels for file in images.files])
    files = tuple(images.files[i] for i in chosen)
    number = {"": UNLABELED} | {name: i for i, name in enumerate(names)}
    y = np.array([number[labels[file]] for file in files], "int32")
    return replace(images, x=rows.take(chosen), y=y, class_names=tuple(names), files=files)


def copies(files: Collection[str], originals: Collection[str], digests: Digests) -> dict[str, str]:
    """For each of `files` that has the same content as one of `originals`, that original."""
    by_content = {digests[file]: file for file in originals if file in digests}
    return {file: by_content[digests[file]] for file in files if digests.get(file) in by_content}


def without_copies(labels: Labels, digests: Digests) -> Labels:
    """Drop the unlabeled copies of labeled pictures."""
    repeated = copies(labels, [file for file, label in labels.items() if label], digests)
    return {file: label for file, label in labels.items() if label or file not in repeated}


def contradictions(labels: Labels, digests: Digests, alike: Iterable[Twins] = ()) -> list[str]:
    """One line for each picture that is filed under two labels: as a copy of its file, or as one of `alike`."""
    labeled = [file for file, label in labels.items() if label]
    same = [Twins(file, other, True) for file, other in copies(labeled, labeled, digests).items()]
    return [
        f"{file} ({labels[file]}) {'is the same picture' if exact else 'looks the same'} as {other} ({labels[other]})"
        for file, other, exact in (*same, *alike)
        if labels[file] != labels[other]
    ]


def tell(heading: str, lines: Sequence[str]) -> None:
    """Count some findings on stderr, and name the first of them."""
    if lines:
        more = [f"and {len(lines) - NAMED_AT_MOST:,} more"] if len(lines) > NAMED_AT_MOST else []
        say("\n  ".join([f"{heading} ({len(lines):,}):", *lines[:NAMED_AT_MOST], *more]))


def _load(labels: Labels, image_size: int | Size | None) -> Pool:
    names, digests = class_names(labels), digests_of(list(labels))
    labels = without_copies(labels, digests)
    size = default_size(list(labels)) if image_size is None else image_size
    pool = select(cached_pixels(labels, size, digests), labels, names)
    tell("Skipped files", pool.skipped)
    alike = twins(pool, {file: label for file, label in labels.items() if label}, digests)
    tell(TWO_LABELS, contradictions(labels, digests, alike))
    if empty := sorted(set(names) - {labels[file] for file in pool.files}):
        raise InputError(f"No image of the class {empty[0]!r} could be read.")
    return pool
