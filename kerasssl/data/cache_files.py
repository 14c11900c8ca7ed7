"""Where the cache's files are, what stands in where they cannot be written, and when they go."""

import atexit
import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from kerasssl.data.store import Store
from kerasssl.progress import say

UNUSED_DAYS = 90
STORES = ("pixels-v*.sqlite", "embeddings-v*.sqlite", "arrays-*.sqlite")


def cache_folder() -> Path:
    """Where cached work is kept: `KERASSSL_CACHE`, or the user's cache folder. It is safe to delete between runs."""
    return _chosen() if _is_writable(_chosen()) else _stand_in(_chosen())


def open_store(name: str, dtype: str) -> Store:
    """The cache's store of that name. One that cannot be written is still read. A new one evicts the long unused."""
    path = _chosen() / f"{name}.sqlite"
    if not _is_writable(path.parent) or (path.exists() and not os.access(path, os.R_OK | os.W_OK)):
        return Store(_stand_in(path.parent) / path.name, np.dtype(dtype), earlier=path)
    try:
        os.utime(path)
    except FileNotFoundError:
        _evict(path.parent)
    return Store(path, np.dtype(dtype))


def _chosen() -> Path:
    return Path(os.environ.get("KERASSSL_CACHE") or platformdirs.user_cache_dir("kerasssl")).expanduser().absolute()


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK | os.X_OK)
    return False


@cache
def _stand_in(folder: Path) -> Path:
    say(f"The cache {folder} cannot be written, so new work is not kept. Set KERASSSL_CACHE to a folder that can.")
    temporary = Path(tempfile.mkdtemp(prefix="kerasssl-cache-"))
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return temporary


def _evict(folder: Path) -> None:
    for path in (path for pattern in STORES for path in folder.glob(pattern)):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > UNUSED_DAYS * 24 * 3600:
                path.unlink()
