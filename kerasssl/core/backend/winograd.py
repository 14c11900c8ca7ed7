"""The gradients of a 3×3 convolution of a small map, with a quarter of the products (Lavin and Gray 2016).

With F(4×4, 3×3), a tile of the output is A [(G k) ⊙ (B x)], and its gradients follow by transposing. In bfloat16 they
are off by about 2% of their length, which a batch's own noise drowns. The output would be too, and would tip ReLUs
over, so it is not computed this way.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import tensorflow as tf

from kerasssl.core.types import Tensor

POINTS = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])  # beside infinity; the paper's ±1 and ±2 double the rounding error
TILE = 4
SIDES = {4, 7, 8}  # that tiles cover well; on larger maps the transforms cost what they save
FEWEST_CHANNELS = 128  # and so they do on fewer channels


def pays_off(size: Sequence[int], kernel_shape: Sequence[int]) -> bool:
    """For a convolution that keeps the map's size."""
    return tuple(kernel_shape[:2]) == (3, 3) and set(size) <= SIDES and min(kernel_shape[2:]) >= FEWEST_CHANNELS


def gradients(x: Tensor, kernel: Tensor, by_outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients by `x`, which is (groups, H, W, lanes, C), and by `kernel`, from that by the outputs."""
    groups, height, width, *_ = x.shape
    a, g, b = (tf.constant(matrix, x.dtype) for matrix in _transforms(height, width))

    def spread(transform: Tensor, maps: Tensor) -> Tensor:
        pixels = tf.transpose(tf.reshape(maps, (groups, height * width, -1)), (1, 0, 2))
        return tf.reshape(transform @ tf.reshape(pixels, (height * width, -1)), (g.shape[0], -1, maps.shape[-1]))

    by_products = spread(a, by_outputs)
    weights = tf.reshape(g @ tf.reshape(kernel, (9, -1)), (g.shape[0], *kernel.shape[-2:]))
    by_tiles = tf.reshape(tf.matmul(by_products, weights, transpose_b=True), (b.shape[0], -1))
    by_pixels = tf.reshape(tf.transpose(b) @ by_tiles, (height * width, groups, -1))
    by_weights = tf.reshape(tf.matmul(spread(b, x), by_products, transpose_a=True), (g.shape[0], -1))
    return tf.reshape(tf.transpose(by_pixels, (1, 0, 2)), x.shape), tf.reshape(
        tf.transpose(g) @ by_weights, kernel.shape
    )


@cache
def _transforms(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Aᵀ, G and B for all tiles at once. A row is a pair of points and then a tile; a column is a pixel."""
    (a_down, g, b_down), (a_across, _, b_across) = _along(height), _along(width)

    def both(down: np.ndarray, across: np.ndarray) -> np.ndarray:
        return np.einsum("pty,qux->pqtuyx", down, across).reshape(-1, height * width)

    return both(a_down, a_across), np.kron(g, g), both(b_down, b_across)


def _along(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Toom-Cook along one axis: Aᵀ and G evaluate polynomials at the points, and B is the transposed interpolation."""

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])

    def tiled(matrix: np.ndarray, border: int) -> np.ndarray:
        starts = range(-border, length - border, TILE)
        return np.stack([matrix @ np.eye(matrix.shape[1], length, start) for start in starts], axis=1)

    b = np.linalg.inv(powers(TILE + 2)).T
    scale = np.vstack([b[:-1, -2:-1], [1]])  # makes each row's polynomial monic, and so its numbers short
    return tiled(powers(TILE), 0), powers(3) * scale, tiled(b / scale, 1)
