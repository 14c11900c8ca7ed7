"""Look inside a float ONNX graph as it runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime

from kerasssl.export.editing import Graph
from kerasssl.export.runtime import open_session


@dataclass(frozen=True)
class Seen:
    """How many rows a tensor has for each example, and the values of each of its channels."""

    rows: int
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


def simplified(graph: Graph) -> Graph:
    """With constants computed, and each BatchNorm inside its convolution. This level adds no ONNX Runtime operation."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "simple.onnx"))
        onnxruntime.InferenceSession(
            graph.serialized(), options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
        )
        simple = Graph(onnx.load(options.optimized_model_filepath))
    simple.frame.CopyFrom(graph.frame)
    return simple


def observe(
    graph: Graph, by_channel: Sequence[str], whole: Sequence[str], batches: Iterable[np.ndarray]
) -> dict[str, Seen]:
    """What some tensors hold over all batches: for each channel of the last axis, or as one channel."""
    if not (names := list(dict.fromkeys([*by_channel, *whole]))):
        return {}
    session, counts = open_session(graph.serialized(names)), {}
    found: dict[str, list[list[np.ndarray]]] = {name: [] for name in names}
    for batch in batches:
        for name, tensor in zip(names, session.run(names, {graph.frame.graph.input[0].name: batch}), strict=True):
            rows = tensor.reshape(-1, tensor.shape[-1] if name in by_channel else 1)
            found[name].append([rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0)])
            counts[name] = len(rows) // len(batch)
    summaries = {name: np.swapaxes(each, 0, 1) for name, each in found.items()}
    return {
        name: Seen(counts[name], lows.min(axis=0), highs.max(axis=0), means.mean(axis=0))
        for name, (lows, highs, means) in summaries.items()
    }
