"""Pretrained backbones, loaded through keras-hub: pixels in, one feature vector out."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasssl.core.precision import dtype_policy
from kerasssl.errors import InputError
from kerasssl.hardware import cpu_has_bfloat16
from kerasssl.networks.backbone import Backbone, Joined, in_batches
from kerasssl.networks.dinov2 import rebuilt_tokens
from kerasssl.networks.names import parts_of
from kerasssl.networks.presets import Preset, find_preset
from kerasssl.networks.saved import saved_backbone
from kerasssl.networks.stand_ins import stand_in_photos
from kerasssl.networks.views import Views

INT8_WIDTH = 384  # of DINOv2-small, the one whose accuracy in int8 has been measured
FEATURES_VERSION = 1  # part of the cache key: raise it when the same weights would give other features


def load_backbone(name: str | os.PathLike[str], image_size: int | tuple[int, int] | None = None) -> Backbone:
    """A DINOv2, a ViT, a timm ResNet, the encoder of a run, or several of them side by side.

    Args:
        name: `dinov2-small`, `dinov2-base`, `hf://owner/name`, a folder with the files of such a repository, a run
            folder or a zoo entry. Commas join several, which all work at the image size of the first.
        image_size: One side, or height and width. By default the size that the model's own preprocessing makes.
    """
    first, *others = parts_of(os.fspath(name))
    backbone = _load_one(first, image_size)
    return Joined([backbone, *(_load_one(other, backbone.image_size) for other in others)]) if others else backbone


def _load_one(name: str, image_size: int | tuple[int, int] | None) -> Backbone:
    if saved := saved_backbone(name):
        if image_size is not None and tuple(np.broadcast_to(image_size, 2)) != saved.image_size:
            raise InputError(f"{name} works only at its own image size, {saved.image_size}.")
        return saved
    preset = find_preset(name)
    height, width = map(int, np.broadcast_to(preset.image_size if image_size is None else image_size, 2))
    if preset.family == "vit" and (height, width) != preset.image_size:
        raise InputError(f"{name} works only at its own image size, {preset.image_size[0]}.")
    if preset.family == "dinov2" and (height != width or height % preset.patch):
        raise InputError(f"{name} takes square images whose side is a multiple of {preset.patch}, not {image_size}.")
    if min(height, width) < 1:
        raise InputError(f"The image size must be positive, not {image_size}.")
    return (Dinov2 if preset.family == "dinov2" else HubBackbone)(preset, (height, width))


class HubBackbone(Backbone):
    """A model in the layout of transformers or timm."""

    def __init__(self, preset: Preset, image_size: tuple[int, int]) -> None:
        self.preset = preset
        self.image_size, self.width = image_size, preset.width
        self.precision = _fastest_precision(preset)

    @cached_property
    def key(self) -> str:
        height, width = self.image_size
        return f"{self.preset.family}-{self.preset.digest()[:16]}-{height}x{width}-{self.precision}-v{FEATURES_VERSION}"

    def build(self, precision: str) -> keras.Model:
        pixels = keras.Input((*self.image_size, 3), dtype="float32")
        images = self._normalized(pixels)
        # DINOv2 is rebuilt from a float32 original; the others run as keras-hub makes them.
        source = self._load("float32" if self.preset.family == "dinov2" else precision)
        with dtype_policy(precision):
            return keras.Model(pixels, self._features(source, images))

    def _normalized(self, pixels: Any) -> Any:
        return keras.layers.Rescaling(self.preset.scale, self.preset.offset, dtype="float32")(pixels)

    def _features(self, source: Any, images: Any) -> Any:
        """A ViT's class token, or the mean of a ResNet's last feature map."""
        outputs = ops.cast(source(images), "float32")
        return outputs[:, 0] if self.preset.family == "vit" else ops.mean(outputs, axis=(1, 2))

    def _load(self, precision: str) -> keras.Model:
        import keras_hub  # takes seconds, which a run on cached features need not pay

        try:
            with dtype_policy(precision):
                return keras_hub.models.Backbone.from_preset(str(self.preset.folder), image_shape=(*self.image_size, 3))
        except Exception as error:  # damaged or foreign weights fail in safetensors, keras-hub or Keras
            reason = " ".join(str(error).split())
            raise InputError(f"Cannot load the backbone in {self.preset.folder}: {reason}") from error


class Dinov2(HubBackbone):
    """The class token beside the mean patch token, as in the paper's linear evaluation (arXiv:2304.07193)."""

    def __init__(self, preset: Preset, image_size: tuple[int, int]) -> None:
        super().__init__(preset, image_size)
        self.width = 2 * preset.width

    @cached_property
    def detailed(self) -> Backbone:
        return DetailedDinov2(self.preset, self.image_size)

    def _features(self, source: Any, images: Any) -> Any:
        return ops.concatenate(_summaries(rebuilt_tokens(source, images)[-1], source)[:2], axis=-1)


class DetailedDinov2(HubBackbone):
    """The class token and the patch tokens' mean and spread, after the last block and after two middle ones.

    The last block tells objects apart. The middle ones keep texture, which is what tells land or materials apart.
    """

    def __init__(self, preset: Preset, image_size: tuple[int, int]) -> None:
        super().__init__(preset, image_size)
        self.width = sum(self.views.widths)

    @cached_property
    def key(self) -> str:
        return f"{super().key}-detailed"

    @property
    def views(self) -> Views:
        mixtures = {
            "objects and texture": (0.45, 0.15, 0.15, 0.15, 0.1),
            "objects": (0.75, 0.25, 0.0, 0.0, 0.0),
            "texture": (0.15, 0.05, 0.1, 0.35, 0.35),
        }
        return Views(tuple(self.preset.width * tokens for tokens in (1, 1, 1, 3, 3)), mixtures)

    def _features(self, source: Any, images: Any) -> Any:
        return _details(rebuilt_tokens(source, images), source)

    def _embed(self, images: np.ndarray) -> np.ndarray:
        if self.precision != "int8":
            return super()._embed(images)
        # A core that has a small batch to itself keeps it in its cache, and waits for no other.
        with ThreadPoolExecutor() as streams:
            return in_batches(self._in_int8, images, self.width, self._batch_length // 2, streams.map)

    @cached_property
    def _in_int8(self) -> Callable[[np.ndarray], Any]:
        import tensorflow as tf

        from kerasssl.networks.int8_dinov2 import int8_tokens

        source, sample = self._load("float32"), self._normalized(stand_in_photos(self.image_size, 8))
        with dtype_policy("float32"):
            pixels = keras.Input((*self.image_size, 3))
            model = keras.Model(pixels, _details(int8_tokens(source, self._normalized(pixels), sample), source))
        batch = tf.TensorSpec((self._batch_length // 2, *self.image_size, 3))
        return tf.function(model, autograph=False).get_concrete_function(batch)


def _details(stages: list[Any], source: Any) -> Any:
    blocks = (len(stages), len(stages) // 2, 2 * len(stages) // 3)
    return ops.concatenate([part for n in blocks for part in _summaries(stages[n - 1], source)], axis=-1)


def _summaries(tokens: Any, source: Any) -> list[Any]:
    """The class token, and the mean and the standard deviation of the patch tokens."""
    tokens = ops.cast(tokens, "float32")
    patches = tokens[:, 1 + source.num_register_tokens :]
    return [tokens[:, 0], ops.mean(patches, axis=1), ops.std(patches, axis=1)]


def _fastest_precision(preset: Preset) -> str:
    """Fewer bits pay only under TensorFlow, on a CPU that has the instructions."""
    if keras.backend.backend() != "tensorflow" or not cpu_has_bfloat16():
        return "float32"
    import tensorflow as tf

    if tf.config.get_visible_devices("GPU"):
        return "float32"
    return "int8" if (preset.family, preset.width) == ("dinov2", INT8_WIDTH) else "mixed_bfloat16"
