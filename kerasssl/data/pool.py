"""The examples of one job: a few with a label, many without."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any, Protocol

import numpy as np

from kerasssl.errors import InputError

UNLABELED = -1


def listed(names: Sequence[str]) -> str:
    """Class names for a message, which thousands of them must not bury."""
    return shorten(", ".join(names), 300)


class Rows(Protocol):
    """Examples along the first axis, in memory or on disk. A slice or an index array reads them as an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Pool:
    """What every loader returns, and what `fit`, `evaluate` and `predict` take.

    Attributes:
        x: The examples.
        y: One int32 class index an example, or -1 where it has no label.
        class_names: The name of each class index, where the source has names.
        files: The path of each example, where the source is files.
        skipped: One `path: reason` line for each file that could not be read.
        precomputed: A strong view of each example that was made beforehand, such as back-translated text.
    """

    x: Rows
    y: np.ndarray
    class_names: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    precomputed: Rows | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def labeled(self) -> np.ndarray:
        """The positions of the labeled examples."""
        return np.flatnonzero(self.y != UNLABELED)

    def with_classes(self, names: Sequence[str]) -> "Pool":
        """The same examples, numbered by `names`: a test set that lacks a class still agrees with its model."""
        position = {name: i for i, name in enumerate(names)}
        if unknown := [name for name in self.class_names if name not in position]:
            raise InputError(f"The model has no class {unknown[0]!r}; its classes are {listed(names)}.")
        renumber = np.array([*(position[name] for name in self.class_names), UNLABELED], "int32")
        return replace(self, y=renumber[self.y], class_names=tuple(names))
