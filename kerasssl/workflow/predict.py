"""Apply an exported model to image files, with ONNX Runtime and without TensorFlow."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from kerasssl import atomic, zoo
from kerasssl.data.cache import decoded
from kerasssl.data.listing import list_images
from kerasssl.data.photos import tell
from kerasssl.errors import InputError
from kerasssl.export.runtime import OnnxClassifier
from kerasssl.progress import progress, say
from kerasssl.workflow import runs
from kerasssl.workflow.inputs import read_test, tell_overlaps
from kerasssl.workflow.predictions import COLUMNS, Predictions
from kerasssl.workflow.scores import Scores
from kerasssl.workflow.zoo.exported import cached_onnx
from kerasssl.zoo.places import hint


def answers(model: Path, images: Sequence[Path], unsure: bool | float = False) -> tuple[Predictions, float]:
    """Classify image files and the images below folders. The number is the threshold that `unsure` stands for."""
    if not 0 <= unsure <= 1:
        raise InputError(f"A threshold is a probability from 0 to 1, not {unsure:g}.")
    files = list(dict.fromkeys(file for path in images for file in _files(path)))
    classifier = OnnxClassifier(onnx_file(model))
    if (threshold := classifier.unsure_below if unsure is True else unsure) is None:
        raise InputError(f"{model} holds no threshold for being unsure. Give one: --unsure-below 0.7, say.")
    return _classify(classifier, files), float(threshold)


def predict(model: Path, images: Sequence[Path], out: Path, unsure: bool | float = False) -> Predictions:
    """Write the `answers` to `out`, as `file,label,confidence`."""
    _check_replaceable(out)
    predictions, threshold = answers(model, images, unsure)
    earlier = out.read_bytes() if out.exists() else b""
    kept = next(path for n in count(1) if not (path := out.with_stem(f"{out.stem}.{n}")).exists())
    if earlier:  # someone may have corrected its labels
        with atomic.writing(kept) as scratch:
            scratch.write_bytes(earlier)
    predictions.write(out, threshold)
    if earlier == out.read_bytes():
        kept.unlink()
    elif earlier:
        say(f"The earlier {out.name} is kept as {kept}")
    return predictions


def evaluate(model: Path, labeled: Path) -> Scores:
    """Score a model on class folders or a `file,label` CSV."""
    classifier = OnnxClassifier(onnx_file(model))
    labels = read_test(labeled, classifier.class_names)
    scores = _classify(classifier, list(labels)).score(labels)
    tell_overlaps(labels, model)
    return scores


def onnx_file(model: Path) -> Path:
    """The ONNX file of a classifier, which is given as that file, as a run or as a zoo entry."""
    if zoo.holds(model):
        return cached_onnx(model)
    if not model.exists():
        raise InputError(f"{model} does not exist.{hint(model)} MODEL is a run folder, an .onnx file or a zoo entry.")
    if not model.is_dir():
        return model
    if "class_names" not in runs.read_record(model):
        raise InputError(f"{model} is an encoder, which has no classes. Use it as kerasssl train --backbone {model}")
    if not (path := model / runs.ONNX_MODEL).exists():
        raise InputError(f"The run has no {runs.ONNX_MODEL}. Write it with: kerasssl export {model} --out {path}")
    return path


def _files(path: Path) -> list[str]:
    if not (files := [str(path)] if path.is_file() else list_images(path)):
        raise InputError(f"There are no images in {path}.")
    return files


def _check_replaceable(out: Path) -> None:
    """Earlier predictions may be replaced, but not labels, a photo or a model."""
    if out.is_file():
        with out.open("rb") as file:
            if file.readline(100).strip() in (b"", ",".join(COLUMNS).encode()):
                return
    if out.exists():
        raise InputError(f"{out} exists and is not a file of predictions. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _classify(classifier: OnnxClassifier, files: Sequence[str]) -> Predictions:
    skipped: list[str] = []

    def batches() -> Iterator[tuple[list[str], np.ndarray]]:
        with progress("Predicting", len(files)) as advance:
            for loaded, failures in decoded(files, classifier.image_size):
                skipped.extend(failures)
                if loaded:
                    yield list(loaded), classifier(np.stack([pixels for _, pixels in loaded.values()]))
                advance(len(loaded) + len(failures))

    predictions = Predictions.of(classifier.class_names, batches())
    if not predictions.files:
        raise InputError(f"No image could be read. {skipped[0]}")
    tell("Skipped files", skipped)
    return predictions
