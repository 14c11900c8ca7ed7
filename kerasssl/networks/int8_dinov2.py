"""A frozen DINOv2 for CPUs with AVX512-BF16: its dense layers multiply in int8, and its attention in bfloat16.

Each token is rounded on a scale of its own, so nothing is clipped and no image affects another. The residual stream
stays in float32. The first block is all bfloat16: in int8 it spoils pictures with plain backgrounds. XLA compiles one
block for all the others, and fuses the rounding into the steps beside it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from kerasssl.networks.dinov2 import first_tokens, kernel_and_bias, rebuilt_norm
from kerasssl.networks.smoothing import smoothing_factors

LEVELS = 127


class Rounded(NamedTuple):
    """A dense layer: `((x - centre) * gain) @ (kernel * step) + bias`, where `kernel` is int8."""

    centre: tf.Tensor
    gain: tf.Tensor
    kernel: tf.Tensor
    step: tf.Tensor
    column_sums: tf.Tensor
    bias: tf.Tensor


class Halved(NamedTuple):
    """A dense layer whose `kernel` is bfloat16."""

    kernel: tf.Tensor
    bias: tf.Tensor


def int8_tokens(source: Any, images: Any, sample: np.ndarray) -> list[Any]:
    """As `dinov2.rebuilt_tokens`. The normalised images of `sample` show which channels are large."""
    tokens = first_tokens(source.embeddings, images)
    seen = keras.Model(images, tokens)(sample)
    stages: list[Any] = []
    for block in source.encoder.layers:
        heads, epsilon = block.attention.attention.num_heads, block.norm1.epsilon
        seen, weights = _calibrated(seen, block, _rounded if stages else _halved, heads, epsilon)
        stages.append(tokens := _Block(weights, heads, epsilon)(tokens))
    return [*stages[:-1], rebuilt_norm(source.layernorm, tokens)]


class _Block(keras.Layer):
    def __init__(self, weights: Sequence[Rounded | Halved], heads: int, epsilon: float) -> None:
        super().__init__(dtype="float32")
        self.run = lambda tokens: _compiled(tokens, weights, _project, heads, epsilon)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return self.run(tokens)


def _block(tokens: Any, weights: Sequence[Any], project: Callable[[Any, Any], Any], heads: int, epsilon: float) -> Any:
    """One block, whose four dense layers are `project(rows, weights[n])`."""

    def standard(x: tf.Tensor) -> tf.Tensor:
        x -= tf.reduce_mean(x, axis=1, keepdims=True)
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=1, keepdims=True) + epsilon)

    _, length, width = tokens.shape
    half = "float32" if tf.executing_eagerly() else "bfloat16"  # only XLA sums bfloat16 products in float32
    rows = tf.reshape(tokens, (-1, width))
    three = tf.reshape(tf.cast(project(standard(rows), weights[0]), half), (-1, length, 3, heads, width // heads))
    query, key, value = tf.unstack(tf.transpose(three, (2, 0, 3, 1, 4)))
    shares = tf.nn.softmax(tf.matmul(query, key, transpose_b=True, output_type=tf.float32))
    mixed = tf.matmul(tf.cast(shares, half), value, output_type=tf.float32)
    rows += project(tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, width)), weights[1])
    hidden = project(standard(rows), weights[2])
    rows += project(0.5 * hidden * (1 + tf.math.erf(hidden * 0.5**0.5)), weights[3])
    return tf.reshape(rows, (-1, length, width))


_compiled = tf.function(_block, jit_compile=True, autograph=False)


def _project(rows: tf.Tensor, dense: Rounded | Halved) -> tf.Tensor:
    if isinstance(dense, Halved):
        return tf.matmul(tf.cast(rows, "bfloat16"), dense.kernel, output_type=tf.float32) + dense.bias
    rows = (rows - dense.centre) * dense.gain
    low, high = tf.reduce_min(rows, axis=1, keepdims=True), tf.reduce_max(rows, axis=1, keepdims=True)
    middle, step = (high + low) / 2, (high - low) / (2 * LEVELS) + 1e-30
    product = tf.matmul(tf.cast(tf.round((rows - middle) * (1 / step)), "int8"), dense.kernel, output_type=tf.int32)
    return (tf.cast(product, "float32") * step + middle * dense.column_sums) * dense.step + dense.bias


def _calibrated(
    tokens: tf.Tensor, block: Any, convert: Callable[..., Any], heads: int, epsilon: float
) -> tuple[Any, Any]:
    """Pass `tokens` through the block in floats, and `convert` each dense layer to suit the rows that it reads."""
    weights = []

    def project(rows: tf.Tensor, dense: tuple[np.ndarray, np.ndarray]) -> tf.Tensor:
        weights.append(convert(*dense, rows.numpy()))
        return tf.matmul(rows, dense[0]) + dense[1]

    return _block(tokens, _folded(block), project, heads, epsilon), weights


def _halved(kernel: np.ndarray, bias: np.ndarray, rows: np.ndarray) -> Halved:
    return Halved(tf.cast(kernel, "bfloat16"), tf.constant(bias))


def _rounded(kernel: np.ndarray, bias: np.ndarray, rows: np.ndarray) -> Rounded:
    centre = rows.mean(axis=0)
    factors = smoothing_factors(np.abs(rows - centre).max(axis=0), kernel)
    smooth = kernel * factors[:, None]
    step = np.abs(smooth).max(axis=0) / LEVELS + 1e-30
    levels = np.rint(smooth / step)
    parts = (centre, 1 / factors, levels.astype("int8"), step, levels.sum(axis=0), bias + centre @ kernel)
    return Rounded(*map(tf.constant, parts))


def _folded(block: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kernel and bias of each dense layer, with the constants before and after it."""

    def after(norm: Any, dense: Any, factor: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        (gamma, beta), (kernel, bias) = norm.get_weights(), kernel_and_bias(dense)
        return factor * gamma[:, None] * kernel, factor * (beta @ kernel + bias)

    def before(scale: Any, dense: Any) -> tuple[np.ndarray, np.ndarray]:
        kernel, bias = kernel_and_bias(dense)
        return kernel * scale.lambda1.numpy(), bias * scale.lambda1.numpy()

    attention = block.attention.attention
    query = after(block.norm1, attention.query_dense, attention.key_dim**-0.5)
    key, value = after(block.norm1, attention.key_dense), after(block.norm1, attention.value_dense)
    return [
        (np.hstack([query[0], key[0], value[0]]), np.hstack([query[1], key[1], value[1]])),
        before(block.layer_scale1, attention.output_dense),
        after(block.norm2, block.mlp.fc1),
        before(block.layer_scale2, block.mlp.fc2),
    ]
