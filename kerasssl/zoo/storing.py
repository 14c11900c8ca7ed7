"""A network as two files that hold no code: its Keras configuration as JSON, and its weights as safetensors.

Keras's `safe_mode` is not enough for a stranger's file. It refuses pickled functions and a list of known helpers, but
lets a file call any other public function of Keras as an activation, import modules of keras-hub, and name a local
file as a vocabulary; and `enable_unsafe_deserialization` overrides it. So only the classes in `ALLOWED` are built.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import safetensors.numpy
from keras.src.backend.common import global_state
from keras.src.ops import math, nn, numpy

from kerasssl.errors import InputError

_GROUPS = "activations attention convolutional core merging normalization pooling regularization reshaping"
_VALUES = ("__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__", "__numpy__", "__tensor__")


def _classes(module: Any) -> dict[str, type]:
    return {name: value for name, value in vars(module).items() if isinstance(value, type)}


_LAYERS = {name for name, kind in _classes(keras.layers).items() if kind.__module__.split(".")[3] in _GROUPS.split()}
_PARTS = (keras.initializers, keras.regularizers, keras.constraints, math, nn, numpy)
ALLOWED = {
    *(("keras.layers", name) for name in _LAYERS - {"Lambda"} | {"Rescaling"}),
    *((module.__name__, name) for module in _PARTS for name in _classes(module)),
    *((None, name) for name in _VALUES),
    ("keras", "DTypePolicy"),
    ("keras", "Sequential"),
    ("keras.src.models.functional", "Functional"),
    ("keras.src.ops.core", "Cast"),
}


def config_of(network: keras.Model) -> bytes:
    config = keras.saving.serialize_keras_object(network) | {"compile_config": {}}
    content = json.dumps(config, separators=(",", ":")).encode()
    json.loads(content, object_hook=_allowed)  # what could not be loaded is not stored
    return content


def weights_of(network: keras.Model) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(weight.numpy()) for name, weight in _named(network)})


def from_config(config: bytes) -> keras.Model:
    return keras.saving.deserialize_keras_object(json.loads(config, object_hook=_allowed), safe_mode=True)


def filled(build: Callable[[], keras.Model], weights: bytes) -> keras.Model:
    """The network that `build` makes, with those weights. It gets no memory until its shapes are known to be theirs."""
    values = safetensors.numpy.load(weights)
    with keras.StatelessScope():  # whose end gives the new variables their first values
        try:
            network = build()
            if {name: weight.shape for name, weight in _named(network)} != {n: v.shape for n, v in values.items()}:
                raise InputError("The weights do not have the shapes that the network asks for.")
        except BaseException:
            global_state.set_global_attribute("uninitialized_variables", [])
            raise
    for name, weight in _named(network):
        weight.assign(values[name])
    return network


def _allowed(config: dict[str, Any]) -> dict[str, Any]:
    if "class_name" in config:
        module, name, registered = config.get("module"), config["class_name"], config.get("registered_name")
        if (module, name) not in ALLOWED or registered not in (None, name):
            found = f"{module}.{registered or name}"
            raise InputError(f"The network holds {found!a:.80}, but a zoo entry may hold only plain Keras layers.")
    return config


def _named(layer: keras.Layer, path: str = "") -> Iterator[tuple[str, keras.Variable]]:
    """Each weight, under the names of the layers that lead to it and its place in the last."""
    if getattr(layer, "inputs", None):
        for inner in layer.layers:
            yield from _named(inner, f"{path}{inner.name}/")
    else:
        yield from ((f"{path}{place}", weight) for place, weight in enumerate(layer.weights))
