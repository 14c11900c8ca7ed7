"""The strong view of ReMixMatch (Berthelot et al. 2020), which learns how strong it may be."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
from keras import ops

from kerasssl.augment import operations as op
from kerasssl.augment.dealing import deal, hand_size
from kerasssl.augment.geometry import Move, all_of
from kerasssl.augment.rand_augment import Shift
from kerasssl.augment.view import Flips, ValueRange, from_unit, to_unit
from kerasssl.core import backend
from kerasssl.core.types import Tensor

BINS = 17


def _towards(operation: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda images, amount: op.blend(images, operation(images), amount)


# Each operation with the range of its amount. Cutout is the last, and is supplied once its places are drawn.
OPERATIONS: dict[str, tuple[Callable[[Tensor, Tensor], Tensor] | None, float, float]] = {
    "identity": (lambda images, _: images, 0, 0),
    "auto_contrast": (_towards(op.auto_contrast), 0, 1),
    "equalize": (_towards(op.equalize), 0, 1),
    "invert": (_towards(lambda images: 1 - images), 0, 1),
    "smooth": (_towards(op.smoothed), 0, 1),
    "blur": (_towards(lambda images: op.smoothed(op.smoothed(op.smoothed(images)))), 0, 1),
    "brightness": (op.brightness, 0.1, 2),
    "color": (op.color, 0.1, 2),
    "contrast": (op.contrast, 0.1, 2),
    "sharpness": (op.sharpness, 0.1, 2),
    "posterize": (op.posterize, 1, 8.999),
    "solarize": (op.solarize, 0, 1),
    "rescale": (lambda images, kept: op.warp(images, Move(kept=kept)), 0.5, 1),
    "rotate": (op.rotate, -45, 45),
    "shear_x": (op.shear_x, -0.3, 0.3),
    "shear_y": (op.shear_y, -0.3, 0.3),
    "translate_x": (op.translate_x, -0.3, 0.3),
    "translate_y": (op.translate_y, -0.3, 0.3),
    "cutout": (None, 0, 0.5),
}


class CTAugment(Shift):
    """The weak view, then `operations` random operations, at amounts under which the model is still right.

    Each operation's range is cut into bins with a weight m, at first 1. A bin is drawn in proportion to its weight,
    unless that is below `threshold` times the operation's best. `learn` moves the weights; `ReMixMatch` calls it
    at every step. Without it, all amounts stay equally likely.

    The operations, their ranges and the defaults are those of the authors' code. Departures: every range has 17
    bins; rescaling takes the nearest pixel; blur is three passes of smoothing; shifts are fractions of the image.

    Args:
        decay: ρ, the share of a bin's weight that one observation leaves.

    Attributes:
        bin_weights: m, one row for each of `OPERATIONS`.
    """

    def __init__(
        self,
        value_range: ValueRange = (0, 255),
        flips: Flips = "none",
        shift: float = 0.125,
        operations: int = 2,
        threshold: float = 0.8,
        decay: float = 0.99,
        **kwargs: Any,
    ) -> None:
        super().__init__(value_range, flips, shift, **kwargs)
        self.operations, self.threshold, self.decay = operations, threshold, decay
        self.bin_weights = self.add_weight(
            (len(OPERATIONS), BINS), "ones", "float32", trainable=False, aggregation="none", name="bin_weights"
        )

    def change_as_given(self, x: Tensor) -> Tensor:
        weights = self.bin_weights.value + (1 - self.decay)  # no row is ever all zeros
        weights = weights / ops.max(weights, axis=1, keepdims=True)
        return self._distort(x, ops.where(weights >= self.threshold, ops.log(weights), -1e9))[0]

    def learn(self, x: Tensor, match: Callable[[Tensor], Tensor]) -> Tensor:
        """Distort labeled images at uniformly drawn amounts, and set m ← ρ m + (1 − ρ) ω for each bin that was used.

        `match` gives ω, from 0 to 1, for each distorted image; it is also returned. A bin that n images of the
        global batch used takes n such steps towards their mean.
        """
        images, bins = self._distort(ops.reshape(x, (*x.shape[:3], -1)), ops.zeros(self.bin_weights.shape, "float32"))
        matches = ops.stop_gradient(match(ops.reshape(images, x.shape)))
        uses = sum(ops.one_hot(used, len(OPERATIONS) * BINS, dtype="float32") for used in bins)
        counts, sums = (
            ops.reshape(backend.all_sum(ops.sum(values, axis=0)), self.bin_weights.shape)
            for values in (uses, uses * matches[:, None])
        )
        kept = ops.power(self.decay, counts)
        self.bin_weights.assign(kept * self.bin_weights.value + (1 - kept) * sums / ops.maximum(counts, 1.0))
        return matches

    def _distort(self, x: Tensor, logits: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The images, and for each round the bin that each used, as a position in the flattened weights."""
        fused, hand = backend.fusing(x), hand_size(x, len(OPERATIONS))
        x, used = to_unit(super().change_as_given(x), self.value_range), []
        for _ in range(self.operations):
            bins = keras.random.categorical(logits, hand, dtype="int32", seed=self.noise)
            x, bins = fused(_one_operation, x, bins, self.uniform(2, len(OPERATIONS), hand), self.uniform(2, hand))
            used.append(bins)
        return from_unit(x, self.value_range), used


def _one_operation(x: Tensor, bins: Tensor, draws: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    keys, levels = draws[0], (ops.cast(bins, "float32") + draws[1]) / BINS
    cutout = partial(op.cutout, row=centres[0, :, None, None, None], column=centres[1, :, None, None, None])
    operations = [
        partial(_at, operation or cutout, low + (high - low) * levels[n])
        for n, (operation, low, high) in enumerate(OPERATIONS.values())
    ]
    hands, places = deal(x, all_of(x), keys, operations)
    used = ops.reshape(ops.arange(len(OPERATIONS), dtype="int32")[:, None] * BINS + bins, (-1,))
    return ops.take(hands, places, axis=0), ops.take(used, places, axis=0)


def _at(operation: Callable[[Tensor, Tensor], Tensor], amounts: Tensor, images: Tensor) -> Tensor:
    return operation(images, ops.reshape(amounts, (-1, 1, 1, 1)))
