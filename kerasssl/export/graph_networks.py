"""A fitted GCN, GraphSAGE or GAT as a Keras model to serve. It reads a graph of any size, as their `predict` does."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from kerasssl.errors import InputError
from kerasssl.export.job import Job
from kerasssl.export.serving import checked_names
from kerasssl.graph.batches import Block, Scaling
from kerasssl.graph.message_passing import MessagePassing, Network


class WholeGraph(keras.Model):
    """From `[features, edges]` of one graph, and `weights` if it is `weighted`, to the logits of every node.

    A graph cannot be cut into batches: train with `train_on_batch`, whose `sample_weight` marks the labeled nodes.
    """

    def __init__(self, network: Network, scaling: Scaling, features: int, weighted: bool) -> None:
        super().__init__(dtype="float32")
        self.stages, self.centre, self.factor = network.stages, scaling.centre, scaling.factor
        self.features, self.weighted, self.built = features, weighted, True

    @classmethod
    def of(cls, method: Any) -> Self:
        """With a copy of a fitted estimator's weights."""
        name = type(method).__name__
        if not isinstance(method, MessagePassing):
            raise InputError(f"A {name} cannot be exported; of the graph methods, GCN, GraphSAGE and GAT can.")
        if not hasattr(method, "n_features_in_"):
            raise InputError(f"Fit the {name} with features first; without them it cannot read another graph.")
        model = cls(method.network(), method.scaling_, method.n_features_in_, method.weighted_)
        model.class_names = tuple(method.classes_)
        return model

    def call(self, inputs: Sequence[tf.Tensor], training: bool = False) -> tf.Tensor:
        return self.each_stage(inputs, training)[-1]

    def predict(self, x: Sequence[Any], *args: Any, **kwargs: Any) -> np.ndarray:
        return self.predict_on_batch(x)

    def each_stage(self, inputs: Sequence[tf.Tensor], training: bool = False) -> list[tf.Tensor]:
        x, edges, *weights = (tf.cast(part, "int64" if n == 1 else "float32") for n, part in enumerate(inputs))
        if self.centre is None:
            x = x / tf.maximum(tf.reduce_sum(tf.abs(x), axis=1, keepdims=True), 1e-30)
        else:
            x = x - self.centre.astype("float32")
        x, block, outputs = x * self.factor, _whole_graph(tf.shape(x, tf.int64)[0], edges, *weights), []
        for stage in self.stages:
            outputs.append(x := stage(x, block, training=training))
        return outputs


def prepare_graph_network(method: Any, class_names: Sequence[str] | None) -> Job:
    """The job for a fitted estimator, or for a `WholeGraph`."""
    graph = method if isinstance(method, WholeGraph) else WholeGraph.of(method)
    inputs = [
        keras.Input((graph.features,), dtype="float32", name="features"),
        keras.Input((2,), dtype="int64", name="edges"),
        keras.Input((), dtype="float32", name="weights"),
    ][: 3 if graph.weighted else 2]

    random, batches = np.random.default_rng(0), []
    for nodes, edges in ((9, 30), (4, 2), (1, 0)):
        features = random.normal(size=(nodes, graph.features)) / graph.factor / graph.features**0.5
        features += 0 if graph.centre is None else graph.centre
        arrays = [features, random.integers(nodes, size=(edges, 2)), random.random(edges)]
        batches.append([array.astype(tensor.dtype) for array, tensor in zip(arrays, inputs, strict=False)])
    model = keras.Model(inputs, _Served(graph, batches[0])(inputs))
    names = checked_names(model, graph.class_names if class_names is None else class_names)
    return Job(model, {"class_names": names}, batches)


class _Served(keras.layers.Layer):
    def __init__(self, graph: WholeGraph, sample: list[np.ndarray]) -> None:
        super().__init__(dtype="float32")
        self.graph, self.built = graph, True
        self.widths = {name: output.shape[1] for name, output in self.call(sample).items()}

    def compute_output_spec(self, inputs: Any) -> dict[str, keras.KerasTensor]:
        return {name: keras.KerasTensor((None, width)) for name, width in self.widths.items()}

    def call(self, inputs: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        outputs = self.graph.each_stage(inputs)
        return {"probabilities": tf.nn.softmax(outputs[-1]), "embedding": tf.identity(outputs[-2:][0])}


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
