"""The serving model of a fitted GCN, GraphSAGE or GAT. It reads a graph of any size, as their `predict` does."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasssl.errors import InputError
from kerasssl.export.job import Job
from kerasssl.export.serving import checked_names
from kerasssl.graph.batches import Block
from kerasssl.graph.message_passing import MessagePassing


def prepare_graph_network(method: Any, class_names: Sequence[str] | None) -> Job:
    name = type(method).__name__
    if not isinstance(method, MessagePassing):
        raise InputError(f"A {name} cannot be exported; of the graph methods, GCN, GraphSAGE and GAT can.")
    if not hasattr(method, "n_features_in_"):
        raise InputError(f"Fit the {name} with features first; without them it cannot read another graph.")
    inputs = [
        keras.Input((method.n_features_in_,), dtype="float32", name="features"),
        keras.Input((2,), dtype="int64", name="edges"),
        keras.Input((), dtype="float32", name="weights"),
    ][: 3 if method.weighted_ else 2]
    model = keras.Model(inputs, _Served(method)(inputs))
    names = checked_names(model, list(method.classes_) if class_names is None else class_names)

    random, scaling, batches = np.random.default_rng(0), method.scaling_, []
    for nodes, edges in ((9, 30), (4, 2), (1, 0)):
        features = random.normal(size=(nodes, method.n_features_in_)) / scaling.factor / method.n_features_in_**0.5
        features += 0 if scaling.centre is None else scaling.centre
        graph = [features, random.integers(nodes, size=(edges, 2)), random.random(edges)]
        batches.append([array.astype(tensor.dtype) for array, tensor in zip(graph, inputs, strict=False)])
    return Job(model, {"class_names": names}, batches)


class _Served(keras.layers.Layer):
    def __init__(self, method: MessagePassing) -> None:
        super().__init__(dtype="float32")
        self.stages, self.centre, self.factor = method.network().stages, method.scaling_.centre, method.scaling_.factor
        self.widths = {"probabilities": len(method.classes_), "embedding": method.embedding_.shape[1]}
        self.built = True

    def compute_output_spec(self, inputs: Any) -> dict[str, keras.KerasTensor]:
        return {name: keras.KerasTensor((None, width)) for name, width in self.widths.items()}

    def call(self, inputs: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        x, edges, *weights = inputs
        if self.centre is None:
            x = x / tf.maximum(tf.reduce_sum(tf.abs(x), axis=1, keepdims=True), 1e-30)
        else:
            x = x - self.centre.astype("float32")
        x, block, outputs = x * self.factor, _whole_graph(tf.shape(x, tf.int64)[0], edges, *weights), []
        for stage in self.stages:
            outputs.append(x := stage(x, block))
        return {"probabilities": tf.nn.softmax(x), "embedding": tf.identity(outputs[-2:][0])}


def _whole_graph(count: tf.Tensor, edges: tf.Tensor, weights: tf.Tensor | None = None) -> Block:
    """Each edge once in both directions, with its largest weight over the mean of all. A loop has the weight 0."""
    nodes = tf.range(count)
    weights = tf.ones(tf.shape(edges)[:1]) if weights is None else weights
    edges, weights = tf.concat([edges, [[0, 0]]], 0), tf.concat([weights, [0]], 0)  # so that no tensor is empty
    edges = tf.gather(nodes, tf.where(edges < 0, count, edges))  # fails on an edge that names no node
    pairs, places = tf.unique(tf.reduce_min(edges, axis=1) * count + tf.reduce_max(edges, axis=1), tf.int64)
    low = pairs // count
    high = pairs - low * count
    weights = tf.math.unsorted_segment_max(weights, places, tf.shape(pairs)[0]) * tf.cast(low != high, "float32")
    weights *= tf.reduce_sum(tf.sign(weights)) / tf.maximum(tf.reduce_sum(weights), 1e-30)
    senders, receivers, weights = tf.concat([low, high], 0), tf.concat([high, low], 0), tf.concat([weights] * 2, 0)
    degrees = tf.math.unsorted_segment_sum(weights, receivers, count)
    return {"own": nodes, "senders": senders, "receivers": receivers, "weights": weights, "degrees": degrees}
