"""Where each pixel of a moved image comes from. Positions broadcast to (N, H, W, 1), and amounts to (N, 1, 1, 1)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from kerasssl.core.types import Tensor

Size = Sequence[int]  # height and width
Positions = tuple[Tensor, Tensor]  # rows and columns


class Move(NamedTuple):
    """An affine change about the image's centre. `across`, `down` and `kept` are fractions of the image's side."""

    degrees: Tensor = 0.0
    slope_x: Tensor = 0.0
    slope_y: Tensor = 0.0
    across: Tensor = 0.0
    down: Tensor = 0.0
    kept: Tensor = 1.0


def grid(size: Size) -> Positions:
    """Each pixel's own position."""
    rows, columns = (ops.arange(length, dtype="float32") for length in size)
    return ops.reshape(rows, (1, -1, 1, 1)), ops.reshape(columns, (1, 1, -1, 1))


def sources(size: Size, moves: Sequence[Move]) -> tuple[Positions, Tensor]:
    """The nearest position that each pixel had before the moves, and whether it stayed in the image throughout."""
    (height, width), (rows, columns) = size, grid(size)
    y, x, inside = rows - (height - 1) / 2, columns - (width - 1) / 2, True
    for move in reversed(moves):
        angle = move.degrees * (math.pi / 180)
        cos, sin = move.kept * ops.cos(angle), move.kept * ops.sin(angle)
        x, y = (
            (cos * x + move.across * width) + (move.slope_x - sin) * y,
            (cos * y + move.down * height) + (move.slope_y + sin) * x,
        )
        inside = ops.logical_and(inside, ops.logical_and(ops.abs(y) < height / 2, ops.abs(x) < width / 2))
    rows, columns = ops.clip(y + height / 2, 0, height - 1), ops.clip(x + width / 2, 0, width - 1)
    return (ops.floor(rows), ops.floor(columns)), inside


def patch(size: Size, side: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """Which pixels lie in a square. Its side and the place of its centre are fractions of the image."""
    rows, columns = grid(size)
    down, across = ops.abs((rows + 0.5) / size[0] - row), ops.abs((columns + 0.5) / size[1] - column)
    return ops.logical_and(down < side / 2, across < side / 2)


def all_of(images: Tensor) -> Tensor:
    """Each image's own place in the batch."""
    return ops.arange(ops.shape(images)[0], dtype="int32")


def numbered(positions: Positions, size: Size, places: Tensor) -> Tensor:
    """Whole positions in the images at `places` of a batch, as numbers among all pixels of that batch."""
    rows, columns = (ops.cast(axis, "int32") for axis in positions)
    return (places[:, None, None, None] * size[0] + rows) * size[1] + columns


def pixels_at(images: Tensor, numbers: Tensor) -> Tensor:
    return ops.take(ops.reshape(images, (-1, images.shape[-1])), numbers[..., 0], axis=0)
