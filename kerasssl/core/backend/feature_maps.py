"""Feature maps in bfloat16, laid out as oneDNN's CPU kernels are fastest on them."""

import math
from functools import cached_property
from typing import Any

import tensorflow as tf

from kerasssl.core.backend import winograd
from kerasssl.core.backend.xla import compiled
from kerasssl.core.types import Tensor

WIDEST_INTERLEAVED = 8  # pixels in a row of a convolution's output
MOST_LANES, FEWEST_LANES = 64, 16
FEWEST_COMPILED = 2**21  # values, from which XLA's faster pass repays its launch and its compiling


class FeatureMap:
    """(N, H, W, C) values, held as (N / lanes, H, W × lanes, C): each pixel of `lanes` examples side by side.

    The kernels work through one row at a time, so a small map's short rows leave them half idle. With lanes, a row is
    long, and no product with the zeros of the padding is made. Whatever treats all pixels alike works in any layout.
    """

    def __init__(self, values: Tensor, lanes: int = 1) -> None:
        self.values, self.lanes = values, lanes
        groups, height, row, channels = values.shape
        self.shape = (groups * lanes, height, row // lanes, channels)

    @cached_property
    def plain(self) -> Tensor:
        """The values as (N, H, W, C)."""
        if self.lanes == 1:
            return self.values
        _, height, width, channels = self.shape
        pixels = tf.reshape(self.values, (-1, height * width, self.lanes, channels))
        return tf.reshape(tf.transpose(pixels, (0, 2, 1, 3)), self.shape)

    def in_lanes(self, lanes: int) -> "FeatureMap":
        if lanes in (1, self.lanes):
            return self if lanes == self.lanes else FeatureMap(self.plain)
        _, height, width, channels = self.shape
        pixels = tf.transpose(tf.reshape(self.plain, (-1, lanes, height * width, channels)), (0, 2, 1, 3))
        return FeatureMap(tf.reshape(pixels, (-1, height, width * lanes, channels)), lanes)

    def holding(self, values: Tensor) -> "FeatureMap":
        """Other values in the same layout."""
        return FeatureMap(values, self.lanes)

    def convolved(self, kernel: Tensor, strides: tuple[int, int], padding: str) -> "FeatureMap":
        count, height, width, channels = self.shape
        lanes = max(n for n in range(1, MOST_LANES + 1) if count % n == 0)
        if width > WIDEST_INTERLEAVED * strides[1] or lanes < FEWEST_LANES:
            return FeatureMap(tf.nn.conv2d(self.plain, kernel, strides, padding))

        def convolve(volumes: Tensor, kernel: Tensor) -> Tensor:
            return tf.nn.conv3d(volumes, tf.expand_dims(kernel, 2), (1, *strides, 1, 1), padding)

        @tf.custom_gradient
        def with_fewer_products(volumes: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
            return convolve(volumes, kernel), lambda gradient: winograd.gradients(volumes, kernel, gradient)

        fewer = strides == (1, 1) and padding == "SAME" and winograd.pays_off((height, width), kernel.shape)
        volumes = tf.reshape(self.in_lanes(lanes).values, (-1, height, width, lanes, channels))
        outputs = (with_fewer_products if fewer else convolve)(volumes, kernel)
        return FeatureMap(tf.reshape(outputs, (*outputs.shape[:2], -1, outputs.shape[-1])), lanes)

    def rectified(self, slope: float) -> "FeatureMap":
        """A ReLU, leaky if `slope` is above 0."""

        @tf.custom_gradient
        def rectify(x: Tensor) -> tuple[Tensor, Any]:
            y = compiled(_leak, x, x, slope=slope) if slope else tf.nn.relu(x)  # which joins a BatchNorm before it
            return y, lambda gradient: compiled(_leak, gradient, y, slope=slope)

        if self._is_large():
            return self.holding(rectify(self.values))
        return self.holding(tf.nn.leaky_relu(self.values, slope) if slope else tf.nn.relu(self.values))

    def plus(self, other: "FeatureMap") -> "FeatureMap":
        @tf.custom_gradient
        def add(first: Tensor, second: Tensor) -> tuple[Tensor, Any]:
            return compiled(tf.add, first, second), lambda gradient: (gradient, gradient)

        return self.holding((add if self._is_large() else tf.add)(self.values, other.in_lanes(self.lanes).values))

    def _is_large(self) -> bool:
        return math.prod(self.shape) >= FEWEST_COMPILED


def _leak(values: Tensor, signs: Tensor, slope: float) -> Tensor:
    return tf.where(signs > 0, values, tf.cast(slope * tf.cast(values, "float32"), values.dtype))
