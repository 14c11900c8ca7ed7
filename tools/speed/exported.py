"""A DINOv2 classifier exported with --int8, beside its float file and Keras's `predict`."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .race import Bench, Side
from .side import Lap

ENTRY, IMAGES = "eurosat-dinov2", 64


def onnx_file(lap: Lap, path: str, images: str) -> None:
    from kerasssl.export.runtime import OnnxClassifier

    _repeat(lap, OnnxClassifier(path), images)


def keras_predict(lap: Lap, images: str) -> None:
    """Batches of 8 are faster than Keras's default of 32."""
    from kerasssl import zoo

    model = zoo.load(ENTRY)
    _repeat(lap, lambda x: model.predict(x, batch_size=8, verbose=0), images)


def _repeat(lap: Lap, predict: Callable[[np.ndarray], np.ndarray], images: str) -> None:
    x = np.load(images)
    while True:
        predict(x)
        lap()


def measure(bench: Bench) -> None:
    from kerasssl.data.images import read_image

    tiles = bench.data / "eurosat"
    files = sorted(tiles.glob("*/*.jpg"))
    np.save(images := bench.scratch / "images.npy", [read_image(file, (224, 224)) for file in files[:IMAGES]])
    int8, floats = (
        _exported(bench.scratch / "int8.onnx", "--int8", "--images", tiles),
        _exported(bench.scratch / "float.onnx"),
    )
    sides = [
        Side("ONNX, --int8", onnx_file, [int8, images]),
        Side("ONNX, float32", onnx_file, [floats, images]),
        Side("Keras predict", keras_predict, [images], target=3),
    ]
    bench.race("A DINOv2-small classifier", sides, images=IMAGES)


def _exported(out: Path, *options: str | Path) -> Path:
    subprocess.run([sys.executable, "-m", "kerasssl", "export", ENTRY, "--out", out, *options], check=True)
    return out
