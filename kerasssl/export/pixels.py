"""Pillow's resizing and grey conversion as `keras.ops`, so that they travel inside a saved or exported graph.

Pillow weighs pixels in 22-bit fixed point and this in float32, so a value near a tie can round one level away.
The width is resized first, as `kerasssl.data.images.resize` does.
"""

from typing import Any

import numpy as np
from keras import ops


def resize(images: Any, size: tuple[int, int]) -> Any:
    """`Image.resize(..., BICUBIC)` of float N×H×W×3 `images`, whose height and width may be unknown until run time."""
    planes = ops.transpose(images, (0, 3, 1, 2))
    across = _to_levels(ops.matmul(planes, _bicubic_weights(planes[:1, 0, 0, :], size[1])))
    across = ops.transpose(across, (0, 1, 3, 2))
    down = _to_levels(ops.matmul(across, _bicubic_weights(planes[:1, 0, :, 0], size[0])))
    return ops.transpose(down, (0, 3, 2, 1))


def to_grey(images: Any) -> Any:
    """`Image.convert("L")`: ITU-R 601 luma, in Pillow's 16-bit fractions. It has no channel axis."""
    return _to_levels(ops.matmul(images, np.array([[19595], [38470], [7471]], "float32") / 65536)[..., 0])


def _bicubic_weights(line: Any, length: int) -> Any:
    """The L×`length` matrix that resamples a 1×L `line`: Keys' cubic (a = -0.5), widened when it shrinks."""
    ones = ops.transpose(line) * 0.0 + 1.0
    scale = ops.sum(ones, keepdims=True) / length
    sources = ops.cumsum(ones, axis=0) - 0.5
    targets = ops.multiply(scale, np.arange(length, dtype="float32")[None] + 0.5)
    distance = ops.minimum(ops.abs(sources - targets) / ops.maximum(scale, 1.0), 2.0)
    near = (distance * 1.5 - 2.5) * distance * distance + 1.0
    far = ((distance * -0.5 + 2.5) * distance - 4.0) * distance + 2.0
    weights = ops.where(distance < 1.0, near, far)
    return weights / ops.sum(weights, axis=0, keepdims=True)


def _to_levels(values: Any) -> Any:
    return ops.clip(ops.floor(values + 0.5), 0.0, 255.0)
