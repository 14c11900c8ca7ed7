"""Pools from `tf.data` and tensorflow-datasets. They are read once and spooled to disk, to be sampled at random."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from kerasssl.data.arrays import labeled_pool
from kerasssl.data.cache_files import cache_folder
from kerasssl.data.images import PathLike, Size, as_size, resize
from kerasssl.data.pool import UNLABELED, Pool
from kerasssl.data.splits import keep_labels
from kerasssl.errors import InputError
from kerasssl.progress import progress

MAX_EXAMPLES = 10_000_000


def from_dataset(
    dataset: Any,
    *,
    class_names: Sequence[str] = (),
    image_size: int | Size | None = None,
    batched: bool | None = None,
) -> Pool:
    """One pass over a finite `tf.data.Dataset`.

    Args:
        dataset: Yields `(x, y)` with -1 for no label, `x` alone, or dicts of `"label"` and `"image"`.
        class_names: The name of each class index.
        image_size: Resize uint8 images to this side or (height, width). Images of mixed sizes need it.
        batched: Whether an element is a batch. By default this is read from the shapes; state it for unlabeled
            vectors or signals in batches of a fixed length, which look like single examples.
    """
    import tensorflow as tf

    if not isinstance(dataset, tf.data.Dataset):
        raise InputError(f"Expected a tf.data.Dataset, got a {type(dataset).__name__}.")
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The dataset never ends. Remove its repeat(): training draws from one pass over it.")
    specs = _pair(dataset.element_spec)
    if not all(spec is None or isinstance(spec, tf.TensorSpec) for spec in specs):
        raise InputError(f"An example and its label must each be one dense tensor; got {dataset.element_spec}.")
    size = None if image_size is None else as_size(image_size)
    spool, labels = Spool(), []
    for x, y in _batches(dataset, _looks_batched(*specs) if batched is None else batched):
        spool.append(np.stack([_resized(image, size) for image in x]) if size else x)
        labels.append(np.full(len(x), UNLABELED) if y is None else y)
        if len(spool) > MAX_EXAMPLES:
            raise InputError(f"The dataset has more than the limit of {MAX_EXAMPLES:,} examples. Does it repeat()?")
    if not len(spool):
        raise InputError("The dataset is empty.")
    y = np.concatenate(labels)
    y = np.char.decode(y.astype("S"), "utf-8") if y.dtype.kind in "OS" else y
    return labeled_pool(spool, y, class_names)


def from_tfds(
    name: str,
    *,
    labels_per_class: int | None = None,
    seed: int = 0,
    split: str = "train",
    data_dir: PathLike | None = None,
    image_size: int | Size | None = None,
    download: bool = True,
) -> Pool:
    """A classification set of tensorflow-datasets, with all its labels or a seeded `labels_per_class` of them."""
    import tensorflow_datasets as tfds

    try:
        dataset, info = tfds.load(name, split=split, data_dir=data_dir, download=download, with_info=True)
    except (tfds.core.DatasetNotFoundError, tfds.download.DownloadError, ValueError, AssertionError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"The split {split!r} of {name!r} cannot be loaded: {reason}") from error
    x_key, y_key = (info.supervised_keys or ("image", "label"))[:2]
    if not all(isinstance(key, str) and key in info.features for key in (x_key, y_key)):
        raise InputError(f"{name!r} has no single input and label. Pick them with map(), and use from_dataset.")
    if not isinstance(info.features[y_key], tfds.features.ClassLabel):
        raise InputError(f"{name!r} is not a classification set: its {y_key!r} is no class label.")
    pairs = dataset.map(lambda example: (example[x_key], example[y_key]))
    pool = from_dataset(pairs, class_names=info.features[y_key].names, image_size=image_size, batched=False)
    return pool if labels_per_class is None else replace(pool, y=keep_labels(pool.y, labels_per_class, seed))


class Spool:
    """Rows in a nameless file, which the system removes however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115 (it lives as long as the rows)
        weakref.finalize(self, self._file.close)
        self.shape: tuple[int, ...] = (0,)
        self.dtype: np.dtype = np.dtype("uint8")

    def append(self, rows: np.ndarray) -> None:
        if rows.dtype.kind not in "biuf":
            raise InputError("Examples must be numbers. Decode or tokenize them with map() first.")
        if len(self) and rows.shape[1:] != self.shape[1:]:
            raise InputError(
                f"The examples differ in shape: {self.shape[1:]} and {rows.shape[1:]}. For images, pass image_size."
            )
        rows = rows.astype("float32") if rows.dtype.kind == "f" else rows
        self._file.write(rows.tobytes())
        self.shape, self.dtype = (len(self) + len(rows), *rows.shape[1:]), rows.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        self._file.flush()
        # A lasting map would count every page read as this process's memory.
        return np.array(np.memmap(self._file, self.dtype, "r", shape=self.shape)[index])


def _pair(element: Any) -> tuple[Any, Any]:
    """The example and its label, or None, out of an element or its spec."""
    if isinstance(element, Mapping):
        inputs = ["image"] if "image" in element else [key for key in element if key != "label"]
        if len(inputs) != 1:
            raise InputError(f"Which of {', '.join(inputs)} is the example? Use map() to yield (x, y).")
        return element[inputs[0]], element.get("label")
    if not isinstance(element, tuple):
        return element, None
    if len(element) > 2:
        raise InputError(f"The dataset yields {len(element)} parts. Use map() to yield (x, y).")
    return element[0], element[1] if len(element) == 2 else None


def _looks_batched(x_spec: Any, y_spec: Any) -> bool:
    if x_spec.shape.rank is None:
        raise InputError("The dataset does not state its shapes. Pass batched=True or batched=False.")
    x = x_spec.shape.as_list()
    if y_spec is not None and y_spec.shape.rank is not None:
        return len(x) > 1 and y_spec.shape.rank > 0 and y_spec.shape[0] == x[0]
    return len(x) == 4 or (len(x) > 1 and x[0] is None and x[1] is not None)


def _batches(dataset: Any, batched: bool) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    length = int(dataset.cardinality())
    with progress("Reading the dataset", length if length >= 0 else None) as advance:
        for element in dataset.as_numpy_iterator():
            x, y = _pair(element)
            yield (x, y) if batched else (np.asarray(x)[None], None if y is None else np.asarray(y)[None])
            advance()


def _resized(image: np.ndarray, size: Size) -> np.ndarray:
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"image_size needs uint8 images of 1 or 3 channels; got {image.dtype} {image.shape}.")
    grey = image.shape[2:] != (3,)
    return resize(Image.fromarray(image.reshape(image.shape[:2]) if grey else image), size).reshape(*size, -1)
