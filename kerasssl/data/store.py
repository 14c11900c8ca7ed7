"""Arrays on disk under content keys. SQLite makes a write all or nothing, and lets processes share a file."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kerasssl.errors import InputError

KEY = np.dtype("V32")
LOCK_SECONDS = 600
KEYS_AT_ONCE = 256
NO_DAMAGE = ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "NOMEM", "PERM", "READONLY_")  # of SQLite's error codes


class DamagedCache(InputError):
    """A store was found damaged and has been removed, so that the next attempt rebuilds it."""


@dataclass(frozen=True)
class Store:
    """One file of flat arrays of one dtype. It holds no connection, so threads and processes can share it.

    Attributes:
        earlier: A second file that is only read, for the keys that this one lacks.
    """

    path: Path
    dtype: np.dtype
    earlier: Path | None = None

    def put(self, arrays: Mapping[bytes, np.ndarray]) -> None:
        """Add all of the arrays, or none."""
        blobs = {key: np.asarray(array, self.dtype).tobytes() for key, array in arrays.items()}
        with self._transaction("BEGIN IMMEDIATE") as database:
            database.execute("CREATE TABLE IF NOT EXISTS arrays (key BLOB PRIMARY KEY, crc INTEGER, data BLOB)")
            rows = ((key, zlib.crc32(blob), blob) for key, blob in blobs.items())
            database.executemany("INSERT OR REPLACE INTO arrays VALUES (?, ?, ?)", rows)

    def get(self, keys: Iterable[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """The arrays of those keys that are stored and whole, in any order."""
        keys = list(keys)
        for start in range(0, len(keys), KEYS_AT_ONCE):
            some = set(keys[start : start + KEYS_AT_ONCE])
            with self._transaction("BEGIN") as database:
                found = _whole_rows(database, some)
            if self.earlier and some - found.keys():
                address = f"{self.earlier.as_uri()}?mode=ro"
                with suppress(sqlite3.Error, UnicodeError), closing(sqlite3.connect(address, uri=True)) as database:
                    found = _whole_rows(database, some) | found
            yield from ((key, np.frombuffer(blob, self.dtype)) for key, blob in found.items())

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS)) as database:
                opened = self.path.stat()
                try:
                    with database:
                        database.execute(begin)
                        yield database
                except (sqlite3.DatabaseError, UnicodeError) as error:
                    code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
                    if code.startswith(NO_DAMAGE) or not os.access(self.path, os.W_OK):
                        raise
                    database.close()
                    with suppress(FileNotFoundError):
                        if os.path.samestat(opened, self.path.stat()):  # or another process has begun a new one
                            self.path.unlink()
                    raise DamagedCache(f"The cache file {self.path} was damaged and is removed; run again.") from error
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"The cache {self.path.parent} cannot be used ({error}). What it holds is kept: "
                "make room and run again, or set KERASSSL_CACHE to another folder."
            ) from error


def _whole_rows(database: sqlite3.Connection, keys: set[bytes]) -> dict[bytes, bytes]:
    if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
        return {}
    # A row's key is read from the row itself: a damaged index may point to that of another.
    wanted = f"SELECT rowid FROM arrays WHERE key IN ({','.join('?' * len(keys))})"
    rows = database.execute(f"SELECT key, crc, data FROM arrays WHERE rowid IN ({wanted})", list(keys))
    return {key: blob for key, crc, blob in rows if key in keys and isinstance(blob, bytes) and zlib.crc32(blob) == crc}


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Examples that stay in a store, and are read like the rows of an array."""

    store: Store
    keys: np.ndarray
    row_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.keys), *self.row_shape)

    @property
    def dtype(self) -> np.dtype:
        return self.store.dtype

    def __len__(self) -> int:
        return len(self.keys)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        chosen = np.asarray(self.keys[index])
        keys, position = np.unique(chosen.ravel(), return_inverse=True)
        wanted = {key: i for i, key in enumerate(keys.tolist())}
        rows = np.empty((len(keys), *self.row_shape), self.dtype)
        for key, array in self.store.get(list(wanted)):
            rows[wanted.pop(key)] = array.reshape(self.row_shape)
        if wanted:
            raise DamagedCache(f"The cache file {self.store.path} was removed or damaged while in use; run again.")
        return rows[position].reshape(chosen.shape + self.row_shape)

    def take(self, index: np.ndarray) -> "StoredRows":
        """Some of the rows, still on disk."""
        return replace(self, keys=self.keys[index])
