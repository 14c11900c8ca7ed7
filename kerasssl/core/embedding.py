"""Find a network's embedding: the input of its last layer."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import keras
from keras import ops

from kerasssl.core.copies import layers_of, origin
from kerasssl.data.spec import Spec

_LATEST_INPUT: ContextVar[list[Any]] = ContextVar("latest_input")  # each replica traces in a thread of its own


def logits_and_embedding(network: keras.Model, spec: Spec) -> keras.Model:
    """A model on the same weights, each of whose output rows is the logits followed by the embedding."""
    inputs = keras.Input(spec.shape, dtype=spec.input_dtype)
    return keras.Model(inputs, ops.concatenate([ops.cast(x, "float32") for x in with_embedding(network, inputs)], -1))


def with_embedding(layer: keras.Layer, inputs: Any) -> tuple[Any, Any]:
    """Apply a network to symbolic `inputs`, and return its outputs and its N×D embedding.

    Trailing layers without weights, such as a softmax, do not count as the last layer. A last layer that is a model
    is searched in turn. Where branches merge at the end, the embedding is what they merge, side by side.
    """
    if not layer.built:
        layer(inputs)
    if isinstance(layer, keras.Model) and getattr(layer, "outputs", None):
        outputs, embedding = _tapped_graph(layer)(inputs)
    elif _weighted_leaves(layer) not in ([], [layer]):
        outputs, embedding = Tapped(layer)(inputs)
    else:
        outputs, embedding = layer(inputs), inputs
    return outputs, as_vectors(embedding)


def as_vectors(features: Any) -> Any:
    """Average a feature map or a sequence over its positions."""
    rank = len(features.shape)
    return ops.mean(features, axis=tuple(range(1, rank - 1))) if rank > 2 else features


def _tapped_graph(network: keras.Model) -> keras.Model:
    """A Functional or Sequential `network` with its embedding as a second output."""
    outputs = last = network.outputs[0]
    while len((node := origin(last)).input_tensors) == 1 and not getattr(node.operation, "weights", None):
        last = node.input_tensors[0]
    operation, arguments = node.operation, node.input_tensors
    if len(arguments) > 1:
        embedding = ops.concatenate([as_vectors(argument) for argument in arguments], axis=-1)
    elif not arguments:  # no layer has weights
        embedding = last
    elif _weighted_leaves(operation) == [operation]:
        embedding = arguments[0]
    else:
        inner, embedding = with_embedding(operation, arguments[0])
        outputs = inner if last is outputs else keras.Model(last, outputs)(inner)
    return keras.Model(network.inputs[0], [outputs, embedding])


def _weighted_leaves(layer: keras.Layer) -> list[keras.Layer]:
    return [
        part
        for part in layers_of(layer)
        if part.weights and not any(child.weights for child in layers_of(part) if child is not part)
    ]


def recording(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A layer's call that leaves its input for `Tapped`."""
    _LATEST_INPUT.get([None])[0] = keras.tree.flatten([args, kwargs])[0]
    return call(*args, **kwargs)


def is_recorded(layer: keras.Layer) -> bool:
    return getattr(layer.call, "func", None) is recording


@keras.saving.register_keras_serializable("kerasssl")
class Tapped(keras.Layer):
    """A subclassed network, whose last layer is known only by running it. It also returns that layer's input."""

    def __init__(self, network: keras.Layer, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.network = network
        self.built = True
        for leaf in _weighted_leaves(network):
            if not is_recorded(leaf):
                vars(leaf)["call"] = partial(recording, leaf.call)

    def call(self, inputs: Any, training: bool = False) -> tuple[Any, Any]:
        token = _LATEST_INPUT.set([inputs])
        try:
            return self.network(inputs, training=training), _LATEST_INPUT.get()[0]
        finally:
            _LATEST_INPUT.reset(token)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "network": keras.saving.serialize_keras_object(self.network)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Tapped":
        return cls(**{**config, "network": keras.saving.deserialize_keras_object(config["network"])})
