"""A float ONNX graph in 8 bits: weights for each output channel, activations for each tensor, standard operations.

An x86 CPU without VNNI adds the products of neighbouring inputs in 16 bits, and silently saturates. An activation
reaches 255, so two neighbouring weights may sum to 128 at most. All weights here keep to that, on any CPU.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from onnx import NodeProto, TensorProto

from kerasssl.export.calibration import Seen, observe, simplified
from kerasssl.export.editing import Graph, attributes_of
from kerasssl.export.finishing import bias_node
from kerasssl.networks.smoothing import smoothing_factors

FEWEST_INPUTS = 32  # of one output value; a narrower layer gains no speed and averages no error away
BLOCK = 6  # dense layers: a query, a key, a value, their output, and the two that follow
TINY = 1e-20  # the scale of a channel whose weights are all 0
PAIR = 127  # rounding may add one more


def quantized(graph: Graph, batches: Iterable[np.ndarray], representative: bool, careful: bool) -> Graph:
    """A new graph, calibrated on `batches`. In it, no example affects the answer for another.

    Dense layers over tokens multiply in 8 bits, on a range that they take from each example as it runs. Convolutions
    need fixed ranges, so they do only if the batches are `representative` of those to come. The first layer, which
    matters most, and all others only store their weights in 8 bits.

    `careful` adds the first block of a transformer to those. In 8 bits it spoils pictures with plain backgrounds.
    """
    graph = simplified(graph)
    layers = [node for node in graph.find("Conv", "MatMul") if _kernel(graph, node).ndim > 1]
    wide = [node for node in layers[1:] if _is_wide(node, _kernel(graph, node))]
    dense = [node for node in wide if node.op_type == "MatMul"]
    convolutions = [node for node in wide if node.op_type == "Conv" and representative]
    around = [name for node in convolutions for name in (node.input[0], _activated(graph, node))]
    seen = observe(graph, [node.input[0] for node in dense], around, batches)
    dense = [node for node in dense if seen[node.input[0]].rows > 1]
    dense = dense[BLOCK:] if careful and len(dense) > BLOCK else dense

    for node in layers:
        if node not in dense and node not in convolutions:
            _store_weights(graph, node)
    for name in dict.fromkeys(node.input[0] for node in dense):
        _round_dense(graph, [node for node in dense if node.input[0] == name], seen[name])
    _round_convolutions(graph, convolutions, {name: seen[name] for name in around})
    if dense:
        graph.run_examples_apart()
    return graph


def dense_steps(kernel: np.ndarray) -> np.ndarray:
    """The scale of each column. Bounding the pairs costs half a bit, where halving every weight would cost one."""
    pairs = kernel[:-1:2] + kernel[1::2]
    return np.maximum(np.abs(kernel).max(axis=0), np.abs(pairs).max(axis=0)) / PAIR


def _kernel(graph: Graph, node: NodeProto) -> np.ndarray:
    """The float32 weights of a layer, or an empty vector if it has none."""
    kernel = graph.constants.get(node.input[1])
    return kernel if kernel is not None and kernel.dtype == np.float32 else np.empty(0)


def _is_wide(node: NodeProto, kernel: np.ndarray) -> bool:
    if node.op_type == "Conv":
        return kernel[0].size >= FEWEST_INPUTS and attributes_of(node).get("group", 1) == 1
    return kernel.ndim == 2 and len(kernel) >= FEWEST_INPUTS


def _store_weights(graph: Graph, node: NodeProto) -> None:
    """The file gets smaller. A runtime turns the weights back into floats as it loads them."""
    kernel = _kernel(graph, node)
    inputs = tuple(range(1, kernel.ndim)) if node.op_type == "Conv" else -2
    step = np.abs(kernel).max(axis=inputs, keepdims=True) / 127 + TINY
    node.input[1] = graph.apply("Mul", graph.apply("Cast", _levels(kernel, step), to=TensorProto.FLOAT), step)


def _round_dense(graph: Graph, products: list[NodeProto], seen: Seen) -> None:
    """The dense layers that read one tensor, as a query, a key and a value do."""
    x, kernels = products[0].input[0], [_kernel(graph, node) for node in products]
    norm = graph.maker(x, "LayerNormalization")
    affine = [graph.constants[name] for name in norm.input[1:] if name in graph.constants] if norm else []
    folds = [weight.shape for weight in affine] == [seen.mean.shape] * 2  # then a shift and a factor cost no time
    centre = (seen.low + seen.high) / 2 * folds
    factors = smoothing_factors(np.maximum(seen.high - centre, centre - seen.low), np.hstack(kernels))
    if norm and folds:
        gamma, beta = affine[0] / factors, (affine[1] - centre) / factors
        x = graph.apply(norm.op_type, norm.input[0], gamma, beta, **attributes_of(norm))
    else:
        x = graph.apply("Mul", x, 1 / factors)
    x, scale, zero = graph.add("DynamicQuantizeLinear", x, outputs=3).output

    for node, kernel in zip(products, kernels, strict=True):
        step = dense_steps(smooth := kernel * factors[:, None]) + TINY
        levels = _levels(smooth, step)
        bias = seen.mean @ kernel - ((seen.mean - centre) / factors) @ (levels * step)  # the mean input stays exact
        if last := bias_node(graph, node):
            bias = bias + graph.operand(last)
        sums = graph.apply("Cast", graph.apply("MatMulInteger", x, levels, zero), to=TensorProto.FLOAT)
        graph.replace(last or node, "Add", graph.apply("Mul", sums, graph.apply("Mul", scale, step)), bias)


def _round_convolutions(graph: Graph, convolutions: list[NodeProto], seen: Mapping[str, Seen]) -> None:
    """A runtime makes one integer operation of a convolution whose input, weights and result are all rounded."""
    ranges = {name: _scale_and_zero(each) for name, each in seen.items()}
    for node in convolutions:
        kernel, scale = _kernel(graph, node), ranges[node.input[0]][0]
        bias = graph.constants[node.input[2]] if node.input[2:] else np.zeros(len(kernel), "float32")
        # Which weights are neighbours depends on the runtime's layout, so each keeps to half of a pair's sum.
        step = np.abs(kernel).reshape(len(kernel), -1).max(axis=1) / (PAIR / 2)
        step = np.maximum(step, np.abs(bias) / scale / 2**29) + TINY  # the bias must fit into 32 bits on this scale
        node.input[1:] = [
            graph.apply("DequantizeLinear", _levels(kernel.T, step).T, step, np.zeros(len(step), "int8"), axis=0),
            graph.apply("DequantizeLinear", np.rint(bias / (scale * step)).astype("int32"), scale * step, axis=0),
        ]
    results = {_activated(graph, node) for node in convolutions}
    for name, (scale, zero) in ranges.items():
        readers = [node for node in graph.readers(name) if name in results or node in convolutions]
        rounded = graph.apply("DequantizeLinear", graph.apply("QuantizeLinear", name, scale, zero), scale, zero)
        for node in readers:
            node.input[:] = [rounded if each == name else each for each in node.input]


def _activated(graph: Graph, convolution: NodeProto) -> str:
    """The result after a ReLU that follows, since rounding to a range from 0 does its work."""
    return (graph.only_reader(convolution.output[0], "Relu", "Clip") or convolution).output[0]


def _scale_and_zero(seen: Seen) -> tuple[np.float32, np.uint8]:
    low, high = min(seen.low.min(), 0), max(seen.high.max(), 0)
    scale = np.float32((high - low) / 255 or 1)
    return scale, np.uint8(round(-low / scale))


def _levels(kernel: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.rint(kernel / step).astype("int8")
