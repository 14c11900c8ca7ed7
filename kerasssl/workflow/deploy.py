"""Write a model: into its run folder, or in a deployment format."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasssl import export, zoo
from kerasssl.atomic import writing
from kerasssl.data.cache import decoded
from kerasssl.data.images import as_size
from kerasssl.data.listing import list_images
from kerasssl.data.tables import read_labels
from kerasssl.errors import InputError
from kerasssl.progress import say
from kerasssl.workflow import runs
from kerasssl.workflow.startup import import_keras_quietly
from kerasssl.zoo.places import hint

if TYPE_CHECKING:
    import keras

    from kerasssl.export.agreement import Agreement


class Format(StrEnum):
    ONNX = "onnx"
    SAVED_MODEL = "savedmodel"


def write_models(model: "keras.Model", run: Path, record: Mapping[str, Any]) -> Path | None:
    """Put a serving model in a run folder, and return its ONNX file if the backend can write one."""
    from kerasssl.workflow.devices import ON_TENSORFLOW

    with writing(run / runs.KERAS_MODEL) as scratch:
        model.save(scratch)
    if not ON_TENSORFLOW:
        say(f"ONNX needs the TensorFlow backend. With it, run: kerasssl export {run} --out {run / runs.ONNX_MODEL}")
        return None
    say("Exporting, and checking the export against Keras.")
    return export.to_onnx(_described(model, record), run / runs.ONNX_MODEL)


def export_run(run: Path, format: Format, out: Path) -> None:
    """Convert a run or a zoo entry. The file is run and compared with Keras before it reaches `out`."""
    model, _ = _load(run)
    (export.to_onnx if format == Format.ONNX else export.to_saved_model)(model, out)


def export_int8(run: Path, out: Path, images: Path | None = None) -> "Agreement":
    """The same in 8 bits, calibrated and checked on the folder `images`, or else on the run's own."""
    files = list_images(images) if images else []
    if images and not files:
        raise InputError(f"There are no images in {images}.")
    model, settings = _load(run)
    sample = _sample(files or _own_images(settings), model)
    if images and sample is None:
        raise InputError(f"No image in {images} could be read.")
    if sample is None:
        say("None of the model's own images is at hand. For a real check, and for faster convolutions, give --images.")
    say("Exporting, and comparing int8 with the float model.")
    return export.to_int8(model, out, sample=sample)


def _load(run: Path) -> tuple["keras.Model", Mapping[str, Any]]:
    """The model, and the settings that it was trained with if it is a run's."""
    if zoo.holds(run):
        import_keras_quietly()
        return zoo.load(run), {}
    run = run.parent if run.name == runs.KERAS_MODEL else run
    if not run.is_dir():
        problem = "is not a run folder." if run.exists() else f"does not exist.{hint(run)}"
        raise InputError(f"{run} {problem} MODEL is a run folder or a zoo entry.")
    record, path = runs.read_record(run), run / runs.KERAS_MODEL
    if not path.is_file():
        raise InputError(f"The run {run} has lost its {runs.KERAS_MODEL}.")

    import_keras_quietly()
    from kerasssl.networks.saved import load_saved

    return _described(load_saved(path), record), record.get("settings", {})


def _described(model: "keras.Model", record: Mapping[str, Any]) -> "keras.Model":
    model.class_names, model.unsure_below = record.get("class_names"), record.get("unsure_below")
    return model


def _own_images(settings: Mapping[str, Any]) -> list[str]:
    """Those that a run learned from and that are still in their place."""
    files: list[str] = []
    for place in filter(None, map(settings.get, ("labeled", "unlabeled", "pool"))):
        with suppress(InputError):
            files += read_labels(place) if Path(place).is_file() else list_images(place)
    return list(dict.fromkeys(files))


def _sample(files: Sequence[str], model: "keras.Model") -> np.ndarray | None:
    """Some of the files, from all over the list, at the model's image size."""
    from kerasssl.export.agreement import sample_length
    from kerasssl.export.serving import declared_shape, served_image_size

    sides = served_image_size(model) or (declared_shape(model) or ())[:-1]
    if len(sides) != 2:
        raise InputError("--int8 is for models of images.")
    size = as_size([side or 0 for side in sides])
    chosen = np.random.default_rng(0).permutation(len(files))[: sample_length(3 * size[0] * size[1])]
    images = [pixels for loaded, _ in decoded([files[n] for n in chosen], size) for _, pixels in loaded.values()]
    return np.stack(images) if images else None
