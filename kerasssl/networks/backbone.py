"""What every pretrained backbone offers: pixels in, one feature vector out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasssl.core.precision import dtype_policy
from kerasssl.errors import InputError
from kerasssl.networks.views import Views

BATCH_PIXELS = 8 * 224 * 224
BATCH_IMAGES = (8, 128)  # the fewest and the most


class Backbone:
    """A pretrained network at one image size. Weights are loaded when `model` or `embed` first needs them.

    Attributes:
        width: The number of features.
        split: The column at which those of a second backbone begin, if there is one.
    """

    image_size: tuple[int, int]
    width: int
    split: int | None = None
    precision = "float32"  # of `embed`

    @cached_property
    def key(self) -> str:
        """Equal for two backbones only if `embed` gives the same features."""
        raise NotImplementedError

    def build(self, precision: str) -> keras.Model:
        """A new network with the pretrained weights, in that dtype policy."""
        raise NotImplementedError

    @property
    def detailed(self) -> "Backbone":
        """The same network, with all the features that it can give. This one's come first among them."""
        return self

    @property
    def views(self) -> Views:
        return Views((self.width,))

    @property
    def parts(self) -> Sequence["Backbone"]:
        """The backbones whose features are computed and cached for this one."""
        return [self.detailed]

    def join(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """This backbone's features, from those of its `parts`."""
        return features[0][..., : self.width]

    @cached_property
    def model(self) -> keras.Model:
        """A trainable float32 network from pixels (0 to 255, at `image_size`) to features."""
        return self.build("float32")

    def embed(self, images: np.ndarray) -> np.ndarray:
        """The float32 features of uint8 RGB `images` at `image_size`. Fine-tuning `model` does not change them."""
        if images.shape[1:] != (*self.image_size, 3):
            raise InputError(f"The backbone takes images of shape {(*self.image_size, 3)}, not {images.shape[1:]}.")
        return self.join([part._embed(images) for part in self.parts])

    def _embed(self, images: np.ndarray) -> np.ndarray:
        return in_batches(self._frozen.predict_on_batch, images, self.width, self._batch_length)

    @property
    def _batch_length(self) -> int:
        return int(np.clip(BATCH_PIXELS // np.prod(self.image_size), *BATCH_IMAGES))

    @cached_property
    def _frozen(self) -> keras.Model:
        return self.build(self.precision)


def in_batches(
    predict: Callable[[np.ndarray], Any], images: np.ndarray, width: int, length: int, mapping: Callable[..., Any] = map
) -> np.ndarray:
    """Features, from batches of that length. `mapping` may run several at once."""

    def features(start: int) -> np.ndarray:
        batch = np.asarray(images[start : start + length], "float32")
        # One batch shape is traced once, and makes an image's features independent of its company.
        full = np.pad(batch, [(0, length - len(batch)), (0, 0), (0, 0), (0, 0)])
        return np.asarray(predict(full), "float32")[: len(batch)]

    rows, starts = np.empty((len(images), width), "float32"), range(0, len(images), length)
    for start, part in zip(starts, mapping(features, starts), strict=True):
        rows[start : start + length] = part
    return rows


class Joined(Backbone):
    """Several backbones of one image size. Their features stand side by side, each scaled to length 1 if `scaled`."""

    def __init__(self, members: Sequence[Backbone], scaled: bool = True) -> None:
        self.members, self.scaled = members, scaled
        self.image_size, self.width = members[0].image_size, sum(member.width for member in members)
        self.split = members[0].width

    @cached_property
    def key(self) -> str:
        return "+".join(member.key for member in self.members)

    @cached_property
    def detailed(self) -> Backbone:
        return Joined([member.detailed for member in self.members], scaled=False)

    @property
    def views(self) -> Views:
        return Views.side_by_side([member.views for member in self.members])

    @property
    def parts(self) -> Sequence[Backbone]:
        return [member.detailed for member in self.members]

    def join(self, features: Sequence[np.ndarray]) -> np.ndarray:
        own = [member.join([part]) for member, part in zip(self.members, features, strict=True)]
        return np.concatenate([keras.utils.normalize(part) if self.scaled else part for part in own], axis=-1)

    def build(self, precision: str) -> keras.Model:
        networks = [member.build(precision) for member in self.members]
        with dtype_policy("float32"):
            pixels = keras.Input((*self.image_size, 3))
            features = [network(pixels) for network in networks]
            features = [keras.layers.UnitNormalization()(part) for part in features] if self.scaled else features
            return keras.Model(pixels, ops.concatenate(features, axis=-1))
