"""Write a model as ONNX or as a SavedModel. A file reaches its path only after it has been run and matched Keras."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from sklearn.base import BaseEstimator

from kerasssl import atomic
from kerasssl.errors import InputError
from kerasssl.export.job import ExportError, Job, prepare, serve

if TYPE_CHECKING:
    from kerasssl.export.agreement import Agreement
    from kerasssl.export.editing import Graph

METADATA_FILE = "assets.extra/kerasssl.json"  # TensorFlow leaves assets.extra to other libraries


def to_onnx(
    model: Any,
    path: str | os.PathLike[str],
    class_names: Sequence[str] | None = None,
    sample: np.ndarray | None = None,
) -> Path:
    """Write one ONNX file, replacing an earlier one.

    An image model takes `image` (uint8 RGB, N×H×W×3, any size) and any other takes `input`. A classifier returns
    `probabilities` and `embedding`, an encoder `embedding` alone. The metadata holds `class_names` and `image_size`
    as JSON. A graph network takes `features` and `edges`, and `weights` if it was fitted on weighted edges.

    Args:
        model: A trained Method, a Keras model of one input and one output, the result of `image_classifier`, or a
            fitted GCN, GraphSAGE or GAT.
        path: Where to write. An existing file is replaced only if its name ends in `.onnx`.
        class_names: One for each class. By default those the Method was trained with, else the class indices.
        sample: A few inputs to compare on. Needed only when the model does not know its input shape.
    """
    path = _onnx_path(path)
    _write(_checked_graph(_job(model, class_names, sample)), path)
    return path


def to_int8(
    model: Any,
    path: str | os.PathLike[str],
    class_names: Sequence[str] | None = None,
    sample: np.ndarray | None = None,
) -> "Agreement":
    """Write an ONNX file with 8-bit weights, unless that breaks the model, and return its agreement with the floats.

    The arguments, inputs and outputs are those of `to_onnx`, but `sample` should hold a few hundred real inputs, as
    the network takes them or as uint8 images. They need no labels. With fewer than 32, convolutions get no faster.
    """
    path, job = _onnx_path(path), _job(model, class_names, sample)
    if len(job.model.inputs) > 1:
        raise InputError("A graph network cannot be exported in int8.")

    from kerasssl.export.agreement import checked_int8, sample_length

    if sample is not None:
        chosen = np.random.default_rng(0).permutation(len(sample))[: sample_length(np.size(sample[0]))]
        sample = job.as_inputs(np.stack([sample[index] for index in chosen]))
    graph, agreement = checked_int8(_checked_graph(job), job, sample)
    graph.frame.metadata_props.add(key="int8", value=json.dumps(asdict(agreement)))
    _write(graph, path)
    return agreement


def to_saved_model(
    model: Any,
    path: str | os.PathLike[str],
    class_names: Sequence[str] | None = None,
    sample: np.ndarray | None = None,
) -> Path:
    """Write a SavedModel folder, replacing an earlier SavedModel but nothing else.

    The arguments, inputs and outputs are those of `to_onnx`. The signature is `serving_default`, and the metadata is
    in `assets.extra/kerasssl.json`.
    """
    path = Path(path).resolve()
    if path.exists() and not _is_replaceable(path):
        raise InputError(f"{path} exists and holds something other than a SavedModel; choose another path.")
    job = _job(model, class_names, sample)

    import tensorflow as tf

    archive = keras.export.ExportArchive()
    archive.track(job.model)
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in job.model.inputs]
    archive.add_endpoint("serve", lambda *inputs: serve(job.model, *inputs), signature)

    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder cannot be renamed over a full one, so an earlier export steps aside and is deleted last.
    with TemporaryDirectory(dir=path.parent, prefix=".replaced-") as aside, atomic.writing(path) as scratch:
        archive.write_out(str(scratch), verbose=False)
        (scratch / METADATA_FILE).parent.mkdir()
        (scratch / METADATA_FILE).write_text(json.dumps(job.metadata), encoding="utf-8")
        with tf.device("cpu:0"):
            loaded = tf.saved_model.load(str(scratch))
            results = [loaded.signatures["serving_default"](**feed) for feed in job.feeds]
        job.verify([{name: value.numpy() for name, value in result.items()} for result in results])
        if path.exists():
            path.rename(Path(aside, path.name))
    return path


def _onnx_path(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    if path.is_dir() or (path.exists() and path.suffix != ".onnx"):
        raise InputError(f"{path} exists and is not an .onnx file; choose another path.")
    return path


def _checked_graph(job: Job) -> "Graph":
    from kerasssl.export.conversion import convert
    from kerasssl.export.runtime import open_session

    graph = convert(job)
    try:
        session = open_session(graph.serialized())
        results = [session.run(graph.outputs, feed) for feed in job.feeds]
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise ExportError(f"ONNX Runtime cannot run this model: {' '.join(str(error).split())}") from error
    job.verify([dict(zip(graph.outputs, result, strict=True)) for result in results])
    return graph


def _write(graph: "Graph", path: Path) -> None:
    with atomic.writing(path) as scratch:
        scratch.write_bytes(graph.serialized())


def _job(model: Any, class_names: Sequence[str] | None, sample: np.ndarray | None) -> Job:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"Exporting needs TensorFlow, but Keras runs on {backend}: save the model as .keras "
            "or pickle a graph network, then load and export it under KERAS_BACKEND=tensorflow."
        )
    from kerasssl.export.graph_networks import WholeGraph, prepare_graph_network

    if isinstance(model, BaseEstimator | WholeGraph):
        return prepare_graph_network(model, class_names)
    return prepare(model, class_names, sample)


def _is_replaceable(path: Path) -> bool:
    """Whether `path` is an empty folder, or one with a SavedModel and nothing more."""
    if not path.is_dir():
        return False
    names = {entry.name for entry in path.iterdir()}
    parts = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}
    return not names or ("saved_model.pb" in names and names <= parts)
