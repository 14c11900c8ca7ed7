"""Write a run's model: into its folder, or in a deployment format."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasssl import export, zoo
from kerasssl.atomic import writing
from kerasssl.errors import InputError
from kerasssl.progress import say
from kerasssl.workflow import runs
from kerasssl.workflow.startup import import_keras_quietly

if TYPE_CHECKING:
    import keras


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
    return _export(model, record, Format.ONNX, run / runs.ONNX_MODEL)


def export_run(run: Path, format: Format, out: Path) -> None:
    """Convert the run's Keras model. The file is run and compared with Keras before it reaches `out`."""
    if zoo.holds(run):
        import_keras_quietly()
        (export.to_onnx if format == Format.ONNX else export.to_saved_model)(zoo.load(run), out)
        return
    run = run.parent if run.name == runs.KERAS_MODEL else run
    if not run.is_dir():
        raise InputError(f"{run} is not a run folder." if run.exists() else f"{run} does not exist.")
    record, path = runs.read_record(run), run / runs.KERAS_MODEL
    if not path.is_file():
        raise InputError(f"The run {run} has lost its {runs.KERAS_MODEL}.")

    import_keras_quietly()
    from kerasssl.networks.saved import load_saved

    _export(load_saved(path), record, format, out)


def _export(model: "keras.Model", record: Mapping[str, Any], format: Format, out: Path) -> Path:
    model.unsure_below = record.get("unsure_below")
    write = export.to_onnx if format == Format.ONNX else export.to_saved_model
    return write(model, out, record.get("class_names"))
