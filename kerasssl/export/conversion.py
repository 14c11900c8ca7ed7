"""A Keras serving model as an ONNX graph, through tf2onnx."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import onnx
import tensorflow as tf
import tf2onnx

from kerasssl.export.editing import Graph
from kerasssl.export.finishing import fold_scales, take_any_image
from kerasssl.export.job import ExportError, Job, serve
from kerasssl.export.rewrites import fuse_layer_norms, replace_erfc, scatter_segments
from kerasssl.export.serving import served_image_size
from kerasssl.networks.names import RESIZED

OPSET = 18  # the first in which Resize antialiases and ScatterElements takes maxima
LARGE = 2**15  # elements of a weight
MAX_BYTES = 2**31  # of a protobuf message


def convert(job: Job) -> Graph:
    """The job's model, whose outputs are a dict, with each metadata value stored as JSON."""
    if 4 * sum(map(_size, job.model.weights)) >= MAX_BYTES:
        raise ExportError("The model is larger than the 2 GB that one ONNX file can hold; export a SavedModel.")
    if size := served_image_size(job.model):
        graph = _traced(keras.Model(job.model.get_layer(RESIZED).output, job.model.output), ["pixels"])
        take_any_image(graph, size)
    else:
        graph = _traced(job.model, [tensor.name for tensor in job.model.inputs])
    fold_scales(graph)

    inputs, outputs = graph.frame.graph.input, graph.frame.graph.output
    outputs.sort(key=lambda declared: declared.name != "probabilities")  # callers take the first output
    of_edges = {declared.name for declared in inputs[1:]}  # only a graph network has further inputs
    for declared in [*inputs, *outputs]:
        declared.type.tensor_type.shape.dim[0].dim_param = "edge_count" if declared.name in of_edges else "batch"
    onnx.helper.set_model_props(graph.frame, {name: json.dumps(value) for name, value in job.metadata.items()})
    return graph


def _traced(model: keras.Model, names: list[str]) -> Graph:
    """tf2onnx holds a dozen copies of a graph and its constants, so large weights pass through it as inputs."""
    large = {f"weight_{i}": weight for i, weight in enumerate(model.weights) if _size(weight) >= LARGE}

    @tf.function(autograph=False)
    def traced(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        weights = list(zip(large.values(), tensors[len(names) :], strict=True))
        with _inlining_functions(), keras.StatelessScope(weights):
            return serve(model, *tensors[: len(names)])

    inputs = dict(zip(names, model.inputs, strict=True)) | large
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype, name) for name, tensor in inputs.items()]
    rewrites = [replace_erfc, fuse_layer_norms, scatter_segments]
    graph = Graph(tf2onnx.convert.from_function(traced, signature, OPSET, custom_rewriter=rewrites)[0])

    # tf2onnx also makes an input of each sizeable constant tensor that a layer keeps.
    captures = traced.get_concrete_function(*signature).graph.captures
    values = large | {placeholder.name: tensor for tensor, placeholder in captures}
    for declared in list(graph.frame.graph.input):
        if declared.name in values:
            graph.constants[declared.name] = values[declared.name].numpy()
            graph.frame.graph.input.remove(declared)
    return graph


@contextmanager
def _inlining_functions() -> Iterator[None]:
    """Keras wraps a grouped convolution in an XLA function, which ONNX has no operation for."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


def _size(weight: keras.Variable) -> int:
    return weight.shape.num_elements()
