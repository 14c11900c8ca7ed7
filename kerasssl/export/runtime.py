"""Run an exported image classifier with ONNX Runtime alone."""

import json
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from kerasssl.errors import InputError

BATCH_VALUES = 2 * 224 * 224 * 3


def open_session(model: str | os.PathLike[str] | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave the cores to image decoding
    return onnxruntime.InferenceSession(os.fspath(model), options, providers=["CPUExecutionProvider"])


def batches_of(inputs: np.ndarray, values: int | None = None) -> list[np.ndarray]:
    """Batches that stay in a core's cache. An input counts as that many `values`, by default its own."""
    length = max(1, BATCH_VALUES // (values or inputs[0].size))
    return [inputs[start : start + length] for start in range(0, len(inputs), length)]


def run_batches(
    session: onnxruntime.InferenceSession, outputs: Sequence[str], inputs: np.ndarray, values: int | None = None
) -> dict[str, np.ndarray]:
    """Run a model of one input. A batch for each core is faster than all cores on one batch."""
    name = session.get_inputs()[0].name
    with ThreadPoolExecutor(os.cpu_count()) as streams:
        results = streams.map(lambda batch: session.run(outputs, {name: batch}), batches_of(inputs, values))
        return dict(zip(outputs, map(np.concatenate, zip(*results, strict=True)), strict=True))


class OnnxClassifier:
    """An image classifier written by `to_onnx`.

    Attributes:
        class_names: The name of each column of probabilities.
        image_size: The height and width that it was trained at. Images of any other size are resized to it.
        unsure_below: The confidence below which its answer should not be trusted, if the file states one.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not Path(path).is_file():
            raise InputError(f"There is no model file {path}.")
        try:
            self._session = open_session(path)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise InputError(f"{path} is not an ONNX model that ONNX Runtime can load.") from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        if not {"class_names", "image_size"} <= metadata.keys():
            raise InputError(f"{path} is an ONNX model, but not an image classifier exported by kerasssl.")
        self.class_names: tuple[str, ...] = tuple(json.loads(metadata["class_names"]))
        height, width = json.loads(metadata["image_size"])
        self.image_size: tuple[int, int] = (height, width)
        self.unsure_below: float | None = json.loads(metadata.get("unsure_below", "null"))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The N×C probabilities of uint8 RGB `images`, N×H×W×3."""
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[-1] != 3:
            raise InputError(f"Images must be uint8, N×H×W×3, not {images.dtype} of shape {images.shape}.")
        if not len(images):
            return np.empty((0, len(self.class_names)), "float32")
        values = 3 * max(math.prod(self.image_size), math.prod(images.shape[1:3]))
        return run_batches(self._session, ["probabilities"], images, values)["probabilities"]
