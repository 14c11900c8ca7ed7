"""The weak and the strong view of FixMatch (Sohn et al. 2020, section 2.3 and appendix E).

The layers draw the noise, and pure functions do the rest, so that `backend.fusing` can compile them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from keras import ops

from kerasssl.augment import geometry
from kerasssl.augment import operations as op
from kerasssl.augment.dealing import deal, hand_size
from kerasssl.augment.geometry import Move, Positions, Size
from kerasssl.augment.view import Flips, ImageView, ValueRange, from_unit, to_unit
from kerasssl.core import backend
from kerasssl.core.types import Tensor

# The operations that move no pixel, each with the range of its amount.
RECOLOURINGS: list[tuple[Callable[[Tensor, Tensor], Tensor], float, float]] = [
    (lambda images, _: op.auto_contrast(images), 0, 0),
    (lambda images, _: op.equalize(images), 0, 0),
    (op.brightness, 0.05, 0.95),
    (op.color, 0.05, 0.95),
    (op.contrast, 0.05, 0.95),
    (op.sharpness, 0.05, 0.95),
    (op.posterize, 4, 9),
    (op.solarize, 0, 1),
]
MOVES = {"degrees": 30, "slope_x": 0.3, "slope_y": 0.3, "across": 0.3, "down": 0.3}  # the most, either way
CHOICES = len(RECOLOURINGS) + len(MOVES) + 1  # the last is the identity


class Shift(ImageView):
    """The weak view: move each image by up to `shift` of its size, mirroring the border in, and flip it if allowed."""

    def __init__(
        self, value_range: ValueRange = (0, 255), flips: Flips = "none", shift: float = 0.125, **kwargs: Any
    ) -> None:
        super().__init__(value_range, flips, **kwargs)
        self.shift = shift

    def change_as_given(self, x: Tensor) -> Tensor:
        return backend.fusing(x)(_shifted_images, x, self.shifts(x))

    def shifts(self, x: Tensor) -> Tensor:
        """For the rows and then the columns of each image: by how many pixels they move, and 1 if they flip."""
        most = [min(int(self.shift * length), length - 1) for length in x.shape[1:3]]
        choices = [[2 * most[0] + 1, 1 + (self.flips == "all")], [2 * most[1] + 1, 1 + (self.flips != "none")]]
        drawn = ops.floor(self.uniform(ops.shape(x)[0], 2, 2) * ops.convert_to_tensor(choices, "float32"))
        return drawn - ops.convert_to_tensor([[most[0], 0], [most[1], 0]], "float32")


class RandAugment(Shift):
    """The strong view: the weak one, `operations` random operations at random amounts, and Cutout.

    All of it is drawn for each image, unlike in `keras.layers.RandAugment`. Rotation and shear turn about the
    centre. The side of the Cutout patch is drawn between 0 and `cutout` of the image.

    Departures, for speed: an image's colours change first and all its moves follow as one, so what they uncover
    stays grey. From 112 pixels up, an even sample of the pixels gives histograms and means. As in Pillow, images
    from 0 to 255 are rounded to whole values.
    """

    def __init__(
        self,
        value_range: ValueRange = (0, 255),
        flips: Flips = "none",
        shift: float = 0.125,
        operations: int = 2,
        cutout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(value_range, flips, shift, **kwargs)
        self.operations, self.cutout = operations, cutout

    def change_as_given(self, x: Tensor) -> Tensor:
        # Compiled as one, the last two stages would work out each pixel's source again for every channel.
        fused, places, moves, size = backend.fusing(x), geometry.all_of(x), [], tuple(x.shape[1:3])
        shifts, patches = self.shifts(x), self.uniform(3, ops.shape(x)[0], 1, 1, 1)
        rounds = [self.uniform(2, CHOICES, hand_size(x, CHOICES)) for _ in range(self.operations)]
        x = fused(_compact, x, value_range=self.value_range)
        for draws in rounds:
            x, places, move = fused(_one_operation, x, places, draws, value_range=self.value_range)
            moves.append(move)
        numbers = fused(_sources, places, shifts, patches, *moves, size=size, cutout=self.cutout)
        return fused(_pixels_or_grey, x, numbers, value_range=self.value_range)


def _shifted(positions: Positions, size: Size, shifts: Tensor) -> Positions:
    """Where the weak view takes these pixels from."""

    def along(axis: int) -> Tensor:
        pixels, flipped = (shifts[:, axis, n, None, None, None] for n in (0, 1))
        from_far_end = ops.abs(size[axis] - 1 - ops.abs(positions[axis] + pixels))
        return ops.where(flipped > 0, from_far_end, size[axis] - 1 - from_far_end)

    return along(0), along(1)


def _shifted_images(x: Tensor, shifts: Tensor) -> Tensor:
    size = x.shape[1:3]
    numbers = geometry.numbered(_shifted(geometry.grid(size), size, shifts), size, geometry.all_of(x))
    return ops.cast(geometry.pixels_at(x, numbers), "float32")


def _compact(x: Tensor, value_range: ValueRange) -> Tensor:
    """Bytes where they suffice. The time goes into moving images, and bytes are a quarter as much to move."""
    if value_range != (0, 255):
        return ops.cast(x, "float32")
    return x if x.dtype == "uint8" else ops.cast(ops.clip(ops.cast(x, "float32") + 0.5, 0, 255), "uint8")


def _one_operation(x: Tensor, places: Tensor, draws: Tensor, value_range: ValueRange) -> tuple[Tensor, Tensor, Tensor]:
    """Recolour the images that draw such an operation, and note the amounts of `MOVES` for the others."""
    keys, levels = ops.unstack(draws, 2)

    def recoloured(n: int, hand: Tensor) -> Tensor:
        operation, low, high = RECOLOURINGS[n]
        amounts = low + (high - low) * levels[n, :, None, None, None]
        return _compact(from_unit(operation(to_unit(hand, value_range), amounts), value_range), value_range)

    hands = [partial(recoloured, n) if n < len(RECOLOURINGS) else lambda hand: hand for n in range(CHOICES)]
    x, places = deal(x, places, keys, hands)
    chosen = ops.one_hot(places // ops.shape(keys)[1], CHOICES, dtype="float32")[:, len(RECOLOURINGS) : -1]
    level = 2 * ops.take(ops.reshape(levels, (-1, 1)), places, axis=0) - 1
    return x, places, chosen * level * ops.convert_to_tensor(list(MOVES.values()), "float32")


def _sources(places: Tensor, shifts: Tensor, patches: Tensor, *amounts: Tensor, size: Size, cutout: float) -> Tensor:
    """The number of the pixel that ends up at each position, or -1 for grey."""
    moves = [Move(**{name: each[:, n, None, None, None] for n, name in enumerate(MOVES)}) for each in amounts]
    positions, inside = geometry.sources(size, moves)
    seen = ops.logical_and(inside, ops.logical_not(geometry.patch(size, patches[0] * cutout, patches[1], patches[2])))
    return ops.where(seen, geometry.numbered(_shifted(positions, size, shifts), size, places), -1)


def _pixels_or_grey(x: Tensor, numbers: Tensor, value_range: ValueRange) -> Tensor:
    pixels = ops.cast(geometry.pixels_at(x, ops.maximum(numbers, 0)), "float32")
    grey = ops.cast(numbers < 0, "float32")  # `where` would branch at each pixel
    return (1 - grey) * pixels + grey * from_unit(op.GREY, value_range)
