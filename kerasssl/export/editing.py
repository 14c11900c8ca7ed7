"""An ONNX model in a form that is easy to change. It needs neither Keras nor TensorFlow."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

Value = str | np.ndarray | np.generic  # the name of a tensor, or a new constant


class Graph:
    """Nodes in any order, and constants by name. `serialized` sorts them, and drops what no output needs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        """Take `model` over: it is left without its nodes and constants."""
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.nodes = [NodeProto.FromString(node.SerializeToString()) for node in model.graph.node]
        for part in ("node", "initializer", "value_info"):
            model.graph.ClearField(part)
        self.frame = onnx.ModelProto.FromString(model.SerializeToString())  # inputs, outputs and metadata
        taken = {*self.constants, *(name for node in self.nodes for name in [node.name, *node.output])}
        self._names = (name for number in count() if (name := f"edit_{number}") not in taken)

    def add(self, kind: str, *inputs: Value, outputs: int = 1, **attributes: Any) -> NodeProto:
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self.name, inputs)), names, names[0], **attributes))
        return self.nodes[-1]

    def apply(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """The output of a new node."""
        return self.add(kind, *inputs, **attributes).output[0]

    def name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self.constants[name := next(self._names)] = np.asarray(value)
        return name

    def replace(self, node: NodeProto, kind: str, *inputs: Value, **attributes: Any) -> None:
        """Make the output of `node` in another way."""
        node.CopyFrom(helper.make_node(kind, list(map(self.name, inputs)), node.output, node.name, **attributes))

    def find(self, *kinds: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in kinds]

    def maker(self, name: str, *kinds: str) -> NodeProto | None:
        """The node that makes a tensor, if it is of one of these kinds."""
        return next((node for node in self.find(*kinds) if name in node.output), None)

    def readers(self, name: str) -> list[NodeProto]:
        return [node for node in self.nodes if name in _reads([node])]

    def only_reader(self, name: str, *kinds: str) -> NodeProto | None:
        """The one node that needs a tensor, if it is of one of these kinds."""
        readers = [] if name in self.outputs else self.readers(name)
        return readers[0] if len(readers) == 1 and readers[0].op_type in kinds else None

    def operand(self, node: NodeProto) -> np.ndarray | None:
        """The constant input of a node of two inputs."""
        return next((self.constants[name] for name in node.input if name in self.constants), None)

    @property
    def outputs(self) -> list[str]:
        return [declared.name for declared in self.frame.graph.output]

    def run_examples_apart(self) -> None:
        """Put the whole graph into a Scan over its one input, so that it sees batches of one example."""
        batch, outputs = self.frame.graph.input[0], self.outputs
        example, inner = next(self._names), {name: next(self._names) for name in [batch.name, *outputs]}
        for node in _nested(self.nodes):
            for names in (node.input, node.output):
                names[:] = [inner.get(name, name) for name in names]
        self.add("Unsqueeze", example, first := np.zeros(1, "int64")).output[0] = inner[batch.name]
        results = [self.apply("Squeeze", inner[name], first) for name in outputs]
        declared = helper.make_tensor_value_info(example, batch.type.tensor_type.elem_type, None)
        body = helper.make_graph(self._needed(results), "example", [declared], _floats(results))
        self.nodes = [helper.make_node("Scan", [batch.name], outputs, body=body, num_scan_inputs=1)]

    def serialized(self, outputs: Sequence[str] | None = None) -> bytes:
        """The finished model, or one that returns these float tensors instead."""
        model = onnx.ModelProto()
        model.CopyFrom(self.frame)
        if outputs is not None:
            del model.graph.output[:]
            model.graph.output.extend(_floats(outputs))
        model.graph.node.extend(self._needed(outputs or self.outputs))
        for name in dict.fromkeys([*_reads(model.graph.node), *self.outputs]):
            if name in self.constants:
                model.graph.initializer.append(numpy_helper.from_array(self.constants[name], name))
        return model.SerializeToString()

    def _needed(self, outputs: Sequence[str]) -> list[NodeProto]:
        """The nodes that make these tensors, each after those whose results it reads."""
        makers = {name: number for number, node in enumerate(self.nodes) for name in node.output if name}
        needs: dict[int, list[int]] = {}
        waiting = [makers[name] for name in outputs if name in makers]
        while waiting:
            if (number := waiting.pop()) not in needs:
                needs[number] = [makers[name] for name in _reads([self.nodes[number]]) if name in makers]
                waiting += needs[number]
        return [self.nodes[number] for number in TopologicalSorter(needs).static_order()]


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _floats(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]


def _reads(nodes: Iterable[NodeProto]) -> list[str]:
    """The body of a loop or a branch reads tensors that its node does not list."""
    return [name for node in _nested(nodes) for name in node.input]


def _nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _nested(attribute.g.node)
