"""Where the cache's files are, what stands in where they cannot be written, and when they go."""

import atexit
import os
import re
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
# The folder may hold the user's own files too, so only names of exactly these forms are ever deleted.
STORE = re.compile(r"pixels-v\d+-\d+x\d+|embeddings-v\d+-[0-9a-f]{24}|arrays-\d+(x\d+)+-[a-z0-9]+-[0-9a-f]{16}.*")


def chosen_folder() -> Path:
    """`KERASSSL_CACHE`, or the user's cache folder. It may be read-only."""
    return Path(os.environ.get("KERASSSL_CACHE") or platformdirs.user_cache_dir("kerasssl")).expanduser().absolute()


def cache_folder() -> Path:
    """Where cached work is kept: the chosen folder, if it can be written. It is safe to delete between runs."""
    return chosen_folder() if _is_writable(chosen_folder()) else _stand_in(chosen_folder())


def open_store(name: str, dtype: str) -> Store:
    """The cache's store of that name. One that cannot be written is still read. A new one evicts the long unused."""
    path = chosen_folder() / f"{name}.sqlite"
    if not _is_writable(path.parent) or (path.exists() and not os.access(path, os.R_OK | os.W_OK)):
        return Store(_stand_in(path.parent) / path.name, np.dtype(dtype), earlier=path)
    try:
        os.utime(path)
    except FileNotFoundError:
        _evict(path.parent)
    return Store(path, np.dtype(dtype))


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
    for path in [path for path in folder.glob("*.sqlite") if STORE.fullmatch(path.stem)]:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > UNUSED_DAYS * 24 * 3600:
                path.unlink()
