"""An entry's test set, and a model's answers for it."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kerasssl.data.cache import batch_length, cached_pixels
from kerasssl.data.photos import tell
from kerasssl.data.pool import Rows
from kerasssl.errors import InputError
from kerasssl.progress import track
from kerasssl.workflow.inputs import read_test
from kerasssl.zoo.card import Card
from kerasssl.zoo.places import CATALOGUE

if TYPE_CHECKING:
    import keras

Run = Callable[[dict[str, np.ndarray]], np.ndarray]  # from the inputs of an exported file to a row for each example


@dataclass(frozen=True)
class Images:
    x: Rows
    truth: np.ndarray

    def answers(self, run: Run) -> np.ndarray:
        length, rows = batch_length((self.x.shape[1], self.x.shape[2])), []
        for start in track(range(0, len(self.x), length), "Predicting batches"):
            images = self.x[start : start + length]
            images = images.reshape(*images.shape[:3], -1)
            rows.append(run({"image": np.repeat(images, 3 // images.shape[3], axis=3)}))
        return np.concatenate(rows)


@dataclass(frozen=True)
class Nodes:
    graph: dict[str, np.ndarray]
    tested: np.ndarray
    truth: np.ndarray

    def answers(self, run: Run) -> np.ndarray:
        return run(self.graph)[self.tested]


def read_tested(card: Card, data: Path) -> Images | Nodes:
    """From class folders, a CSV or an `.npz` file, or from a folder that holds the card's data set under its name."""
    name = str(card.recipe.get("data", ""))
    if card.kind != "graph":
        return read_images(data, name, card.class_names, card.input_shape)
    x, edges, tested, y = _arrays(_within(data, name), ("features", "edges", "test_mask", "labels"), card.class_names)
    if x.shape[1:] != card.input_shape:
        raise InputError(f"{card.name} takes {card.input_shape[0]:,} features a node, not {x.shape[1:]}.")
    return Nodes({"features": x.astype("float32"), "edges": edges.astype("int64")}, tested, y[tested])


def read_images(data: Path, name: str, class_names: Sequence[str], shape: Sequence[int]) -> Images:
    """As `read_tested`. Of class folders that hold the whole data set `name`, only its test files are read."""
    if (data := _within(data, name)).suffix == ".npz":
        x, y = _arrays(data, ("x_test", "y_test"), class_names)
        if x.dtype != np.uint8 or x.ndim < 3 or x.shape[3:] not in ((), (1,), (3,)):
            raise InputError(f"x_test in {data} must be uint8 images of 1 or 3 channels, not {x.dtype} {x.shape}.")
        return Images(x, y)
    labels = read_test(data, class_names)
    listed = [str(data / file) for file in split_of(name).get("test", ())]
    pool = cached_pixels(listed if listed and labels.keys() >= set(listed) else labels, (shape[0], shape[1]))
    tell("Skipped files", pool.skipped)
    return Images(pool.x, np.array([class_names.index(labels[file]) for file in pool.files]))


def split_of(name: str) -> dict[str, list[str]]:
    """The `pool` and the `test` files, in order, of a data set of the zoo that comes as one set of class folders."""
    lists = {path.stem.rpartition("-"): path for path in CATALOGUE.glob("*.txt")}
    return {part: path.read_text("utf-8").splitlines() for (data, _, part), path in lists.items() if data == name}


def in_keras(classifier: "keras.Model") -> Run:
    """A classifier of images or of nodes, on the inputs of its exported file."""
    from kerasssl.export import image_classifier

    if not getattr(classifier, "inputs", None):
        return lambda graph: classifier.predict(list(graph.values()))
    served = image_classifier(classifier)
    return lambda inputs: served.predict_on_batch(inputs["image"])["probabilities"]


def _within(data: Path, name: str) -> Path:
    data = data.expanduser()
    inside = [path for path in data.iterdir() if path.name in (name, f"{name}.npz")] if name and data.is_dir() else []
    return max(inside, default=data)


def _arrays(path: Path, keys: Sequence[str], class_names: Sequence[str]) -> list[np.ndarray]:
    """The last holds a class index for each row of the first."""
    try:
        with np.load(path) as file:
            x, *others, y = (file[key] for key in keys)
    except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an .npz file with the arrays {', '.join(keys)}.") from error
    if not y.size or (y.size,) != x.shape[:1] or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= len(class_names):
        raise InputError(f"{keys[-1]} in {path} must be one of {len(class_names)} class indices for each example.")
    return [x, *others, y.ravel()]
