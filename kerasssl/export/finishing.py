"""What tf2onnx cannot do for a graph, and ONNX Runtime does not. Only standard operations are used."""

import numpy as np
from onnx import NodeProto, TensorProto, helper

from kerasssl.export.editing import Graph


def take_any_image(graph: Graph, size: tuple[int, int]) -> None:
    """Give a graph of float pixels at `size` the input `image`: uint8, of any height and width.

    With these attributes, Resize is Pillow's bicubic filter. It works on the bytes, and is free at the right size.
    """
    (declared,) = graph.frame.graph.input
    pixels = declared.name
    declared.CopyFrom(helper.make_tensor_value_info("image", TensorProto.UINT8, ["batch", "height", "width", 3]))
    bicubic = {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}
    resized = graph.apply("Resize", "image", "", "", np.array(size, "int64"), axes=[1, 2], **bicubic)
    graph.add("Cast", resized, to=TensorProto.FLOAT).output[0] = pixels

    # ONNX Runtime broadcasts a constant for each colour ten times as slowly as a whole row of them.
    while node := graph.only_reader(pixels, "Mul", "Add"):
        if (colours := graph.operand(node)) is None or colours.shape != (3,):
            break
        graph.replace(node, node.op_type, pixels, np.broadcast_to(colours, (size[1], 3)))
        pixels = node.output[0]


def fold_scales(graph: Graph) -> None:
    """Multiply a dense layer's weights, and not its outputs, by a constant: a layer scale, or that of the queries."""
    for product in graph.find("MatMul"):
        kernel = graph.constants.get(product.input[1])
        if kernel is None or kernel.ndim != 2 or not (adding := bias_node(graph, product)):
            continue
        reshaping = graph.only_reader(adding.output[0], "Reshape")
        scaled = (reshaping or adding).output[0]
        if not (scaling := graph.only_reader(scaled, "Mul")) or (factor := graph.operand(scaling)) is None:
            continue
        if factor.shape == () or (factor.shape == kernel.shape[1:] and not reshaping):
            graph.replace(product, "MatMul", product.input[0], kernel * factor)
            graph.replace(adding, "Add", product.output[0], factor * np.asarray(graph.operand(adding)))
            graph.replace(scaling, "Identity", scaled)


def bias_node(graph: Graph, product: NodeProto) -> NodeProto | None:
    """The node that adds a constant to a product, if nothing else reads that."""
    adding = graph.only_reader(product.output[0], "Add")
    return adding if adding and graph.operand(adding) is not None else None
