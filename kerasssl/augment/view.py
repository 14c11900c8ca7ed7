"""The base of the library's views."""

from typing import Any, Literal

import keras
from keras import ops

from kerasssl.core.types import Tensor

Flips = Literal["none", "horizontal", "all"]
ValueRange = tuple[float, float]  # the values of black and of white


class View(keras.Layer):
    """A layer that changes each example at random in training, and nothing in inference."""

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.seed, self.noise = seed, keras.random.SeedGenerator(seed)
        self.built = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        keras.saving.register_keras_serializable(cls.__module__.split(".")[0])(cls)

    def change(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, x: Tensor, training: bool = True) -> Tensor:
        return self.change(x) if training else x

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def uniform(self, *shape: Any, low: float = 0.0, high: float = 1.0) -> Tensor:
        return keras.random.uniform(shape, low, high, dtype="float32", seed=self.noise)


class ImageView(View):
    """A view of images of any size, with or without a channel axis.

    Args:
        value_range: The values of black and of white.
        flips: Which mirror images show the same class: `none`, `horizontal`, or `all` for images with no up.
    """

    def __init__(self, value_range: ValueRange = (0, 255), flips: Flips = "none", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.value_range, self.flips = (value_range[0], value_range[1]), flips

    def call(self, x: Tensor, training: bool = True) -> Tensor:
        if not training:
            return x
        return ops.reshape(self.change_as_given(x if len(x.shape) == 4 else x[..., None]), (-1, *x.shape[1:]))

    def change_as_given(self, x: Tensor) -> Tensor:
        """Change (N, H, W, C) images of any type on their own scale, into float32. By default `change` does that."""
        return from_unit(self.change(to_unit(x, self.value_range)), self.value_range)

    def change(self, x: Tensor) -> Tensor:
        """Change (N, H, W, C) images whose values run from 0 to 1."""
        raise NotImplementedError


def to_unit(images: Tensor, value_range: ValueRange) -> Tensor:
    """Float32 images from 0 to 1."""
    low, high = value_range
    return (ops.cast(images, "float32") - low) * (1 / (high - low))


def from_unit(images: Tensor, value_range: ValueRange) -> Tensor:
    low, high = value_range
    return images * (high - low) + low
