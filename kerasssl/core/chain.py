"""A network as layers that are applied in turn, for methods that act between them."""

from collections.abc import Sequence

import keras
import numpy as np

from kerasssl.core.copies import origin
from kerasssl.core.types import Tensor
from kerasssl.data.spec import Spec


class Chain:
    """The layers of a built network, in order. It is no Keras layer, so it adds nothing to what a method saves.

    Whatever comes before the last merge of branches stays one link, and so does a subclassed model.

    Attributes:
        links: The layers.
        shapes: The shape of one example as it enters each link, and last the shape of the output.
    """

    def __init__(self, network: keras.Model, spec: Spec) -> None:
        self.links = _links(network)
        rank = len(network.inputs[0].shape) - 1 if _has_graph(network) else len(spec.shape)
        if rank != len(spec.shape):  # a Keras model adds or drops a last axis of length 1 by itself
            self.links.insert(0, keras.layers.Reshape((*spec.shape, 1)[:rank], dtype=spec.input_dtype))
        x = np.zeros((2, *spec.shape), spec.input_dtype)
        self.shapes = [spec.shape]
        for link in self.links:
            x = link(x, training=False)
            self.shapes.append(tuple(x.shape[1:]))


def through(links: Sequence[keras.Layer], x: Tensor) -> Tensor:
    """A training pass through some links."""
    for link in links:
        x = link(x, training=True)
    return x


def has_kernel(layer: keras.Layer) -> bool:
    """Whether any part of the layer is a learnt linear map."""
    return any(weight.name.endswith("kernel") for weight in layer.weights)


def _has_graph(layer: keras.Layer) -> bool:
    return isinstance(layer, keras.Model) and len(getattr(layer, "outputs", None) or ()) == 1


def _links(layer: keras.Layer) -> list[keras.Layer]:
    if not _has_graph(layer):
        return [layer]
    links: list[keras.Layer] = []
    tensor = layer.outputs[0]
    while tensor is not layer.inputs[0]:
        node = origin(tensor)
        operation = node.operation
        plain = len(node.arguments.args) == 1 and node.arguments.kwargs.keys() <= {"training", "mask"}
        if not (isinstance(operation, keras.Layer) and plain and len(node.input_tensors) == len(node.outputs) == 1):
            return [keras.Model(layer.inputs[0], tensor, name=layer.name), *links]
        links, tensor = _links(operation) + links, node.input_tensors[0]
    return links
