"""Many image files, decoded in threads while the caller works on the batch before."""

import hashlib
import os
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from kerasssl.data.images import Size, UnreadableImage, decode, read_bytes

THREADS = min(8, os.cpu_count() or 1)
SMALL_BYTES = 16_000  # a smaller file is mostly Python's work, which several threads only slow down

Decoded = tuple[dict[str, tuple[bytes, np.ndarray]], list[str]]
Results = dict[str, tuple[bytes, np.ndarray] | str]


def decode_ahead(batches: Sequence[Sequence[str]], size: Size) -> Generator[Decoded, None, None]:
    """For each batch, the content key and pixels of each readable file, and a `path: reason` line for the others."""
    threads = ThreadPoolExecutor(THREADS)

    def begin(files: Sequence[str]) -> list[Future[Results]]:
        large = dict.fromkeys(filter(_is_large, files))
        tasks = [[file for file in files if file not in large], *([file] for file in large)]
        return [threads.submit(_load, task, size) for task in tasks]

    try:
        begun = begin(batches[0] if batches else [])
        for files, following in zip(batches, [*batches[1:], []], strict=False):
            results = {file: result for task in begun for file, result in task.result().items()}
            begun = begin(following)
            loaded = {file: result for file in files if not isinstance(result := results[file], str)}
            yield loaded, [result for file in files if isinstance(result := results[file], str)]
    finally:
        threads.shutdown(cancel_futures=True)


def _load(files: Sequence[str], size: Size) -> Results:
    results: Results = {}
    for file in files:
        try:
            content = read_bytes(file)  # read once: the key is that of the very bytes that are decoded
            results[file] = hashlib.sha256(content).digest(), decode(content, file, size)
        except UnreadableImage as error:
            results[file] = str(error)
    return results


def _is_large(file: str) -> bool:
    with suppress(OSError):
        return os.path.getsize(file) > SMALL_BYTES  # noqa: PTH202
    return False
