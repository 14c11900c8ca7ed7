"""An entry's reference input, which is made up and so gives none of the training data away, and its output."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import safetensors.numpy

from kerasssl.errors import InputError
from kerasssl.zoo.card import REFERENCE
from kerasssl.zoo.folder import Folder

TOLERANCE = 2e-3  # relative to the largest output
NODES = 6
INPUTS = ("image", "features", "edges", "weights")  # in the order that models take them


def made_up(shape: Sequence[int], weighted: bool = False) -> dict[str, np.ndarray]:
    """One image of waves, or a ring of nodes."""
    if len(shape) == 1:
        nodes = np.arange(NODES)
        features = np.random.default_rng(0).random((NODES, *shape)) < 0.1
        ring = {"features": features.astype("float32"), "edges": np.column_stack([nodes, np.roll(nodes, 1)])}
        return ring | ({"weights": (nodes + 1).astype("float32")} if weighted else {})
    down, across, channel = np.indices(shape)
    waves = np.sin(9 * down / shape[0] + 2 * channel) * np.cos(14 * (across / shape[1]) ** 2 + channel)
    return {"image": (127.5 * (1 + waves[None])).astype("uint8")}


def output_of(model: keras.Model, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    arrays = [inputs[name] for name in INPUTS if name in inputs]
    with keras.device("cpu:0"):  # a GPU may multiply float32 at lower precision
        outputs = model(arrays[0].astype("float32") if len(arrays) == 1 else arrays, training=False)
    return keras.ops.convert_to_numpy(outputs).ravel()


def check_reference(entry: Folder, model: keras.Model) -> None:
    """Raise unless the model gives the card's output."""
    content, expected = entry.read(REFERENCE), np.array(entry.card.reference_output)
    try:
        found = output_of(model, safetensors.numpy.load(content))
    except Exception as error:  # a wrong file fails in safetensors, Keras or the backend
        raise InputError(f"{entry.card.name} cannot be run on its reference input.") from error
    off = np.abs(found - expected).max() / max(np.abs(expected).max(), 1) if found.shape == expected.shape else np.inf
    if not off <= TOLERANCE:
        raise InputError(f"The output of {entry.card.name} for its reference input is {off:.2g} off its card's.")
