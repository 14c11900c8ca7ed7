"""Arrays in memory, or memory-mapped, as a pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kerasssl.data.pool import UNLABELED, Pool, Rows, listed
from kerasssl.data.spec import require_finite
from kerasssl.errors import InputError


def from_arrays(x: Any, y: Any = None, class_names: Sequence[str] = (), precomputed: Any = None) -> Pool:
    """A pool of the examples along the first axis of `x`.

    Args:
        x: Numbers, one example a row.
        y: Class indices, with -1 (or NaN) for no label; one-hot rows, with an all-zero row for no label; or
            class names, with "", None or -1 for no label. Without `y`, nothing is labeled.
        class_names: The name of each class index. By default, the names in `y`, sorted.
        precomputed: A strong view of each example, shaped like `x`.
    """
    x = _examples(x)
    if precomputed is not None and (precomputed := _examples(precomputed)).shape != x.shape:
        raise InputError(f"The precomputed views have shape {precomputed.shape}, but x has {x.shape}.")
    pool = labeled_pool(x, y, class_names)
    if precomputed is not None:
        require_finite(precomputed)
    return replace(pool, precomputed=precomputed)


def labeled_pool(x: Rows, y: Any, class_names: Sequence[str]) -> Pool:
    """`from_arrays` for rows that are known to be numbers."""
    if len(x.shape) < 2 or 0 in x.shape:
        raise InputError(f"The examples have shape {x.shape}; expected (examples, ...), with at least one of each.")
    require_finite(x)
    labels, names = (np.full(len(x), UNLABELED), ()) if y is None else read_labels(y, tuple(class_names))
    if len(labels) != len(x):
        raise InputError(f"x has {len(x)} examples but y has {len(labels)} labels; mark unlabeled examples with -1.")
    return Pool(x, labels.astype("int32"), names or tuple(class_names))


def _examples(x: Any) -> np.ndarray:
    if np.ma.is_masked(x):
        raise InputError("Some values of the examples are masked; fill in or drop them.")
    try:
        x = np.asarray(x)
    except ValueError as error:
        raise InputError("The examples differ in shape; resize or pad them to one shape.") from error
    if x.dtype.kind not in "biuf":
        raise InputError(f"The examples must be one array of numbers, not of {x.dtype}.")
    return x


def read_labels(y: Any, names: tuple[str, ...] = ()) -> tuple[np.ndarray, tuple[str, ...]]:
    """The class index of each label in `y` (see `from_arrays`), and the class names if it has any."""
    y = _as_array(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim == 2:
        y = _from_one_hot(y)
    if y.ndim != 1:
        raise InputError(f"y has shape {y.shape}; expected one label an example.")
    if y.dtype.kind in "SU" or (y.dtype.kind == "O" and any(isinstance(label, str | bytes) for label in y)):
        return _from_names(y, names)
    try:
        y = np.nan_to_num(y.astype("float64"), nan=UNLABELED, posinf=np.inf, neginf=-np.inf)
    except (TypeError, ValueError) as error:
        raise InputError("y must hold one class index, class name or one-hot row for each example.") from error
    if (wrong := y[(y != np.round(y)) | (y < UNLABELED) | (y >= (len(names) or 2**31))]).size:
        raise InputError(f"y holds {wrong[0]:g}, which is neither a class index nor -1 (unlabeled).")
    return y, names


def _as_array(y: Any) -> np.ndarray:
    """With None for a masked label. In a list of names, NaN does not become "nan"."""
    y = y.tolist() if isinstance(y, np.ma.MaskedArray) else y
    return np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)


def _from_one_hot(y: np.ndarray) -> np.ndarray:
    blank = (y == 0).all(axis=1) | (y == UNLABELED).all(axis=1)
    one_hot = np.isin(y, (0, 1)).all(axis=1) & ((y == 1).sum(axis=1) == 1)
    if (wrong := np.flatnonzero(~blank & ~one_hot)).size:
        raise InputError(f"Row {wrong[0]} of y is not one-hot; an example has one class, or none.")
    return np.where(blank, UNLABELED, y.argmax(axis=1))


def _from_names(y: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    text = [_as_name(label) for label in y.tolist()]
    found = sorted(set(text) - {"", str(UNLABELED)})
    names = names or tuple(found)
    position = {name: i for i, name in enumerate(names)}
    if unknown := [name for name in found if name not in position]:
        raise InputError(f"The label {unknown[0]!r} is none of the classes {listed(names)}.")
    return np.array([position.get(name, UNLABELED) for name in text]), names


def _as_name(label: Any) -> str:
    if isinstance(label, str | bytes):
        return label.decode() if isinstance(label, bytes) else label
    return "" if str(label) in ("None", "nan", "<NA>", "-1.0") else str(label)  # as Python and pandas mark a gap
