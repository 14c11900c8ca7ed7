"""Each image is decoded or embedded once. The result is kept under the SHA-256 of the file's content."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from kerasssl.data.cache_files import cache_folder as cache_folder
from kerasssl.data.cache_files import open_store
from kerasssl.data.decoding import Decoded, decode_ahead
from kerasssl.data.images import PathLike, Size, UnreadableImage, as_size, read_bytes, resize
from kerasssl.data.pool import UNLABELED, Pool
from kerasssl.data.store import KEY, DamagedCache, Store, StoredRows
from kerasssl.errors import InputError
from kerasssl.progress import progress, say, track

VERSION = 2  # raise it when `images.decode` changes its results
BATCH_PIXELS = 32 * 224 * 224
BATCH_IMAGES = 512

Digests = Mapping[str, bytes]
Compute = Callable[[np.ndarray], np.ndarray]
Load = Callable[[Sequence[Sequence[str]]], Generator[Decoded, None, None]]


@dataclass(frozen=True)
class Budget:
    """The `spare` files that the cache lacks get these `seconds`. Those that are not reached in time are left out."""

    seconds: float
    spare: Collection[str]


def digests_of(files: Sequence[str]) -> dict[str, bytes]:
    """The content key of each file that can be opened."""
    digests = {}
    for file in track(files, "Checking files"):
        with suppress(UnreadableImage):
            digests[file] = hashlib.sha256(read_bytes(file)).digest()
    return digests


def key_of(path: Path) -> str:
    """A short name for the content of a model file, for use in a cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def cached_pixels(files: Iterable[PathLike], size: int | Size, digests: Digests | None = None) -> Pool:
    """The readable files as an unlabeled pool of uint8 images, on disk. `digests` saves hashing them again."""
    size = as_size(size)
    store = open_store(f"pixels-v{VERSION}-{size[0]}x{size[1]}", "uint8")
    return _cached(store, (*size, 3), files, digests, size, np.asarray, "Reading images")


def cached_embeddings(
    files: Iterable[PathLike],
    key: str,
    size: int | Size,
    embed: Compute,
    digests: Digests | None = None,
    title: str = "Embedding images",
    budget: Budget | None = None,
) -> Pool:
    """The readable files as an unlabeled pool of float32 vectors, on disk. No pixels are stored.

    `embed` maps a uint8 batch of `size` to vectors, and `key` must change whenever its results would.
    """
    size = as_size(size)
    name = hashlib.sha256(repr((key, size)).encode()).hexdigest()[:24]
    store = open_store(f"embeddings-v{VERSION}-{name}", "float32")
    return _cached(store, None, files, digests, size, embed, title, budget)


def embeddings_of_arrays(images: np.ndarray, key: str, size: Size, embed: Compute) -> np.ndarray:
    """`cached_embeddings` for uint8 images in memory, of one or three channels."""
    store = open_store(f"arrays-{'x'.join(map(str, images.shape[1:]))}-{key}", "float32")
    keys = [hashlib.sha256(image.tobytes()).digest() for image in images]
    digests = {str(n): key for n, key in enumerate(keys)}
    images = images[..., 0] if images.shape[3:] == (1,) else images

    def load(batches: Sequence[Sequence[str]]) -> Generator[Decoded, None, None]:
        for some in batches:
            yield {n: (digests[n], resize(Image.fromarray(images[int(n)]).convert("RGB"), size)) for n in some}, []

    _fill(store, list(digests), digests, size, load, embed, "Embedding images")
    return _rows(store, keys, None)[:]


def batch_length(size: Size) -> int:
    """How many images of this size to handle at once."""
    return int(np.clip(BATCH_PIXELS // (size[0] * size[1]), 1, BATCH_IMAGES))


def decoded(files: Sequence[str], size: Size) -> Iterator[Decoded]:
    """The files, batch by batch, past the cache."""
    return decode_ahead(_batches(files, size), size)


def _batches(files: Sequence[str], size: Size) -> list[Sequence[str]]:
    length = batch_length(size)
    return [files[start : start + length] for start in range(0, len(files), length)]


def _cached(
    store: Store,
    row_shape: tuple[int, ...] | None,
    paths: Iterable[PathLike],
    digests: Digests | None,
    size: Size,
    compute: Compute,
    title: str,
    budget: Budget | None = None,
) -> Pool:
    files = [os.fspath(path) for path in paths]
    digests = digests_of(files) if digests is None else digests
    keys, skipped = _fill(store, files, digests, size, partial(decode_ahead, size=size), compute, title, budget)
    kept = tuple(file for file in files if file in keys)
    if not kept:
        raise InputError(f"No image could be read. {skipped[0]}" if skipped else "There are no images to read.")
    rows = _rows(store, [keys[file] for file in kept], row_shape)
    return Pool(rows, np.full(len(kept), UNLABELED, "int32"), files=kept, skipped=tuple(skipped))


def _rows(store: Store, keys: Sequence[bytes], row_shape: tuple[int, ...] | None) -> StoredRows:
    row_shape = row_shape or next((row.shape for _, row in store.get(keys[:1])), (0,))
    return StoredRows(store, np.array(keys, KEY), row_shape)


def _fill(
    store: Store,
    files: Sequence[str],
    digests: Digests,
    size: Size,
    load: Load,
    compute: Compute,
    title: str,
    budget: Budget | None = None,
) -> tuple[dict[str, bytes], list[str]]:
    """Compute what the store lacks. Returns the key of each file that it then has, and a line for each unreadable."""

    def attempt() -> tuple[dict[str, bytes], list[str]]:
        stored = {key for key, _ in store.get(digests[file] for file in files if file in digests)}
        keys = {file: digests[file] for file in files if digests.get(file) in stored}
        missing = [file for file in files if file not in keys]
        if budget:  # the order of their hashes is a random one
            missing.sort(key=lambda file: (file in budget.spare, digests.get(file, b"")))
        batches, skipped, deadline = _batches(missing, size), [], math.inf
        with progress(title, len(files), len(files) - len(missing)) as advance, closing(load(batches)) as ahead:
            for batch in batches:
                if budget and batch[0] in budget.spare:
                    deadline = min(deadline, time.monotonic() + budget.seconds)
                    if time.monotonic() > deadline:
                        break
                loaded, failures = next(ahead)
                if images := dict(loaded.values()):
                    store.put(dict(zip(images, compute(np.stack(list(images.values()))), strict=True)))
                keys |= {file: key for file, (key, _) in loaded.items()}
                skipped += failures
                advance(len(batch))
        return keys, skipped

    try:
        return attempt()
    except DamagedCache:
        say(f"The cache file {store.path} was damaged, and is made again.")
        return attempt()
