"""Rewrites of a TensorFlow graph that tf2onnx applies before it converts the operations."""

from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx.graph import Graph, Node
from tf2onnx.graph_matcher import GraphMatcher, OpTypePattern
from tf2onnx.utils import make_name, map_onnx_to_numpy_type


def replace_erfc(graph: Graph, nodes: list[Node]) -> list[Node]:
    """ONNX has no Erfc, which exact GELU uses: erfc(z) = 1 + erf(-z).

    Where z = -x·c, as in GELU, -z is written x / (1/c): the form that ONNX Runtime fuses into one kernel.
    """
    gelu = GraphMatcher(_op("Erfc", _op("Mul", _op("Neg", _named("x")), _named("factor", "Const"))))
    for node in [node for node in nodes if node.type == "Erfc"]:
        dtype = graph.get_dtype(node.output[0])
        if match := gelu.match_op(node):
            divisor = _constant(graph, 1 / match.get_op("factor").get_tensor_value(as_list=False), dtype)
            negated = graph.make_node("Div", [match.get_tensor("x"), divisor])
        else:
            negated = graph.make_node("Neg", [node.input[0]])
        erf = graph.make_node("Erf", [negated.output[0]])
        _substitute(graph, node, "Add", [erf.output[0], _constant(graph, 1, dtype)])
    return graph.get_nodes()


def fuse_layer_norms(graph: Graph, nodes: list[Node]) -> list[Node]:
    """Keras spells a layer normalisation in fifteen operations; over the last axis, ONNX has one."""
    mean = _op("Mean", _named("averaged"), _named("axes", "Const"))
    centred = _op("Sub", _named("centred"), _op("StopGradient", mean))
    spread = _op("Sub", _op("Mean", _op("Square", centred), "Const"), _op("Square", _op("Mean", centred, "Const")))
    deviation = _op("Rsqrt", _op("AddV2", _op("Maximum", spread, "Const"), _named("epsilon", "Const")))
    gain = _op("Mul", deviation, _named("gamma", "Const"))
    shift = _op("AddV2", _op("Mul", _op("Neg", mean), gain), _named("beta", "Const"))
    matcher = GraphMatcher(_op("AddV2", _op("Mul", _named("x"), gain), shift))
    for node in list(nodes):
        if not (match := matcher.match_op(node)):
            continue
        x, shape = match.get_tensor("x"), graph.get_shape(match.get_tensor("x"))
        axes, epsilon, gamma, beta = (
            np.ravel(match.get_op(name).get_tensor_value(as_list=False))
            for name in ("axes", "epsilon", "gamma", "beta")
        )
        over_last_axis = shape and axes.tolist() in ([-1], [len(shape) - 1]) and gamma.size == beta.size == shape[-1]
        if over_last_axis and x == match.get_tensor("averaged") == match.get_tensor("centred"):
            weights = [_constant(graph, weight, graph.get_dtype(x)) for weight in (gamma, beta)]
            _substitute(graph, node, "LayerNormalization", [x, *weights], axis=-1, epsilon=float(epsilon[0]))
    return graph.get_nodes()


def scatter_segments(graph: Graph, nodes: list[Node]) -> list[Node]:
    """A sum or maximum by segment as one ScatterElements. tf2onnx would pad every segment to the longest."""
    reductions = {"UnsortedSegmentSum": ("add", 0), "UnsortedSegmentMax": ("max", np.finfo("float32").min)}

    def make(kind: str, *inputs: str, **attributes: Any) -> str:
        return graph.make_node(kind, list(inputs), attributes).output[0]

    def integers(values: Any) -> str:
        return _constant(graph, values, TensorProto.INT64)

    for node in [node for node in nodes if node.type in reductions]:
        (values, segments, count), (reduction, start) = node.input, reductions[node.type]
        count = make("Reshape", make("Cast", count, to=TensorProto.INT64), integers([1]))
        shape = make("Concat", count, make("Shape", values, start=1), axis=0)
        if further := list(range(1, len(graph.get_shape(values)))):
            segments = make("Expand", make("Unsqueeze", segments, integers(further)), make("Shape", values))
        empty = make("Expand", _constant(graph, start, graph.get_dtype(values)), shape)
        _substitute(graph, node, "ScatterElements", [empty, segments, values], axis=0, reduction=reduction)
    return graph.get_nodes()


def _op(kind: str, *inputs: OpTypePattern | str) -> OpTypePattern:
    return OpTypePattern(kind, inputs=inputs)


def _named(name: str, kind: str = "*") -> OpTypePattern:
    return OpTypePattern(kind, name)


def _constant(graph: Graph, value: Any, dtype: int) -> str:
    return graph.make_const(make_name("constant"), np.asarray(value, map_onnx_to_numpy_type(dtype))).output[0]


def _substitute(graph: Graph, node: Node, kind: str, inputs: list[str], **attributes: Any) -> None:
    """Make every reader of `node` read a new ONNX operation. tf2onnx deletes what is then unused."""
    old = node.output[0]
    new = graph.make_node(kind, inputs, attributes, shapes=[graph.get_shape(old)], dtypes=[graph.get_dtype(old)])
    graph.replace_all_inputs(old, new.output[0])
