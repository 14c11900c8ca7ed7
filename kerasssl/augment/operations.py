"""Image operations, as in Pillow. Each takes (N, H, W, C) images from 0 to 1, and one amount an image, (N, 1, 1, 1)."""

import math

import numpy as np
from keras import ops

from kerasssl.augment.geometry import Move, all_of, numbered, patch, pixels_at, sources
from kerasssl.core.types import Tensor

GREY = 0.5  # fills what an operation uncovers
SAMPLED = 56  # pixels on a side that suffice for an image's statistics


def blend(start: Tensor, images: Tensor, factor: Tensor) -> Tensor:
    return ops.clip(start + factor * (images - start), 0.0, 1.0)


def luminance(images: Tensor) -> Tensor:
    """One channel: the ITU-R 601 luma of RGB, or the mean of any other number of channels."""
    if images.shape[-1] != 3:
        return ops.mean(images, axis=-1, keepdims=True)
    return 0.299 * images[..., :1] + 0.587 * images[..., 1:2] + 0.114 * images[..., 2:]


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return ops.clip(images * factor, 0.0, 1.0)


def color(images: Tensor, factor: Tensor) -> Tensor:
    return blend(luminance(images), images, factor)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return blend(luminance(ops.mean(_sample(images), axis=(1, 2), keepdims=True)), images, factor)


def hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotate RGB colours about the grey axis."""
    if images.shape[-1] != 3:
        return images
    grey, angle = _mix_channels(images, [[1 / 3]] * 3), turns * (2 * math.pi)
    across = _mix_channels(images, [[0, 1, -1], [-1, 0, 1], [1, -1, 0]]) * (ops.sin(angle) / math.sqrt(3))
    return ops.clip(grey + (images - grey) * ops.cos(angle) + across, 0.0, 1.0)


def smoothed(images: Tensor) -> Tensor:
    """Pillow's SMOOTH filter: a 3×3 box in which the centre counts five times. The border stays as it is."""
    height, width, channels = images.shape[1:]
    rows = ops.reshape(images, (-1, height, width * channels))  # a CPU is slow on a last axis of three
    padded = ops.pad(rows, [(0, 0), (1, 1), (channels, channels)])
    box = sum(padded[:, y : y + height, x * channels : (x + width) * channels] for y in range(3) for x in range(3))
    share = np.zeros((height, width * channels), "float32")
    share[1:-1, channels:-channels] = 1 / 13
    return ops.reshape(rows + (box - 9 * rows) * share, (-1, height, width, channels))


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    return blend(smoothed(images), images, factor)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return ops.where(images < threshold, images, 1 - images)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = ops.power(2.0, 8 - ops.floor(bits))
    return ops.floor(ops.round(images * 255) / step) * (step / 255)


def auto_contrast(images: Tensor) -> Tensor:
    """Stretch each channel to the full range."""
    sample = _sample(images)
    low, high = ops.min(sample, axis=(1, 2), keepdims=True), ops.max(sample, axis=(1, 2), keepdims=True)
    low, span = ops.where(high > low, low, 0.0), ops.where(high > low, high - low, 1.0)
    return ops.clip((images - low) * (1 / ops.maximum(span, 1e-6)), 0.0, 1.0)


def equalize(images: Tensor) -> Tensor:
    """Flatten each channel's histogram of 256 levels."""
    count, channels = ops.shape(images)[0], images.shape[-1]
    first_bins = ops.reshape(ops.arange(count * channels, dtype="int32") * 256, (-1, 1, 1, channels))

    def bins(pixels: Tensor) -> Tensor:
        return first_bins + ops.cast(ops.clip(pixels, 0.0, 1.0) * 255 + 0.5, "int32")

    flat = ops.reshape(bins(_sample(images)), (-1,))
    counts = ops.reshape(ops.segment_sum(ops.ones_like(flat, "float32"), flat, count * channels * 256), (-1, 256))
    darker = ops.cumsum(counts, axis=1) - counts
    below_brightest = ops.max(ops.where(counts > 0, darker, 0.0), axis=1, keepdims=True)
    levels = ops.minimum(darker / ops.maximum(below_brightest, 1.0), 1.0)
    levels = ops.where(below_brightest > 0, levels, ops.arange(256, dtype="float32") / 255)
    return ops.take(ops.reshape(levels, (-1,)), bins(images), axis=0)


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    return warp(images, Move(degrees=degrees))


def shear_x(images: Tensor, slope: Tensor) -> Tensor:
    return warp(images, Move(slope_x=slope))


def shear_y(images: Tensor, slope: Tensor) -> Tensor:
    return warp(images, Move(slope_y=slope))


def translate_x(images: Tensor, fraction: Tensor) -> Tensor:
    return warp(images, Move(across=fraction))


def translate_y(images: Tensor, fraction: Tensor) -> Tensor:
    return warp(images, Move(down=fraction))


def warp(images: Tensor, move: Move) -> Tensor:
    """Each pixel is filled from the one nearest to its source."""
    size = images.shape[1:3]
    source, inside = sources(size, [move])
    return ops.where(inside, pixels_at(images, numbered(source, size, all_of(images))), GREY)


def cutout(images: Tensor, side: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """Grey out a patch. Its side and the place of its centre are fractions of the image."""
    return ops.where(patch(images.shape[1:3], side, row, column), GREY, images)


def _sample(images: Tensor) -> Tensor:
    """An even grid of pixels: all of a small image, and at least `SAMPLED` on a side of a large one."""
    return images[:, :: max(images.shape[1] // SAMPLED, 1), :: max(images.shape[2] // SAMPLED, 1)]


def _mix_channels(images: Tensor, matrix: list[list[float]]) -> Tensor:
    mixed = ops.matmul(ops.reshape(images, (-1, 3)), ops.convert_to_tensor(matrix, "float32"))
    return ops.reshape(mixed, (-1, *images.shape[1:3], len(matrix[0])))
