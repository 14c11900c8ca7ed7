"""A keras-hub DINOv2, rebuilt weight for weight from stock Keras layers.

The function is the same, but the tokens of a batch are the rows of one matrix. Every projection is then a plain
matrix product, which CPUs run about twice as fast as keras-hub's einsums. The copy also keeps fine-tuned position
embeddings through saving, where keras-hub 0.32 resamples or drops them, and loads without keras-hub.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops


def rebuilt_tokens(source: Any, images: Any) -> list[Any]:
    """Apply a copy of the DINOV2Backbone `source` to symbolic, normalised `images`.

    Returns the tokens after each block, N×T×D, the last ones normalised: class token, registers, then patches.
    Layer scales become constants, and dropout is left out.
    """
    tokens = first_tokens(source.embeddings, images)
    _, length, width = tokens.shape
    rows, stages = ops.reshape(tokens, (-1, width)), []
    for block in source.encoder.layers:
        attended = _attend(block.attention.attention, rebuilt_norm(block.norm1, rows), length)
        rows = rows + _scale(block.layer_scale1, attended)
        hidden = _project(block.mlp.fc1, rebuilt_norm(block.norm2, rows), "gelu")
        rows = rows + _scale(block.layer_scale2, _project(block.mlp.fc2, hidden))
        stages.append(rows)
    stages[-1] = rebuilt_norm(source.layernorm, rows)
    return [ops.reshape(stage, (-1, length, width)) for stage in stages]


def first_tokens(source: Any, images: Any) -> Any:
    """One layer makes every token: the class token and registers are the biases of blank patches put in front."""
    side, width, registers = source.patch_size, source.hidden_dim, source.num_register_tokens
    down, across = images.shape[1] // side, images.shape[2] // side
    patches = ops.transpose(ops.reshape(images, (-1, down, side, across, side * 3)), (0, 1, 3, 2, 4))
    patches = ops.reshape(patches, (-1, down * across, side * side * 3))
    patches = layers.ZeroPadding1D((1 + registers, 0))(patches)

    kernel, bias = source.patch_embeddings.projection.get_weights()
    positions = source.interpolated_position_embeddings.numpy()[0]
    leading = [source.cls_token.numpy()[0] + positions[:1], *([source.register_tokens.numpy()[0]] if registers else [])]
    biases = np.concatenate([*leading, positions[1:] + bias])
    layer = layers.EinsumDense("ntp,pd->ntd", biases.shape, bias_axes="td", kernel_initializer="zeros")
    return _apply(layer, patches, [kernel.reshape(-1, width), biases])


def _attend(source: Any, rows: Any, length: int) -> Any:
    heads, depth = source.num_heads, source.key_dim

    def by_head(projection: Any) -> Any:
        return ops.transpose(ops.reshape(_project(projection, rows), (-1, length, heads, depth)), (0, 2, 1, 3))

    query, key, value = by_head(source.query_dense), by_head(source.key_dense), by_head(source.value_dense)
    scores = ops.matmul(layers.Rescaling(depth**-0.5)(query), ops.transpose(key, (0, 1, 3, 2)))
    mixed = ops.transpose(ops.matmul(ops.softmax(scores), value), (0, 2, 1, 3))
    return _project(source.output_dense, ops.reshape(mixed, (-1, heads * depth)))


def _project(source: Any, rows: Any, activation: str | None = None) -> Any:
    kernel, bias = kernel_and_bias(source)
    return _apply(layers.Dense(bias.size, activation, kernel_initializer="zeros"), rows, [kernel, bias])


def kernel_and_bias(source: Any) -> tuple[np.ndarray, np.ndarray]:
    """The weights of a dense layer or of an attention's einsum, as a matrix and a vector."""
    kernel, bias = source.get_weights()
    return kernel.reshape(-1, bias.size), bias.ravel()


def rebuilt_norm(source: Any, rows: Any) -> Any:
    return _apply(layers.LayerNormalization(epsilon=source.epsilon), rows, source.get_weights())


def _scale(source: Any, rows: Any) -> Any:
    return layers.Rescaling(source.lambda1.numpy().tolist())(rows)


def _apply(layer: keras.Layer, inputs: Any, weights: list[np.ndarray]) -> Any:
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs
