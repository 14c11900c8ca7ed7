"""Compile a part of a TensorFlow step with XLA, which on a CPU is too slow at convolutions to compile all of it."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import keras
import tensorflow as tf

from kerasssl.core.types import Tensor

FEWEST_FUSED = 2**16  # values; on fewer, compiling takes longer than a short run would save


def fusing(data: Tensor) -> Callable[..., Any]:
    """A way to call `function(*tensors, **settings)`, for a pure function that goes over as much as `data`."""
    return compiled if math.prod(size or 1 for size in data.shape) >= FEWEST_FUSED and on_cpu() else _plain


def normal_like(x: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    """Standard normal float32 noise. On a CPU, TensorFlow's own takes several times as long as its uniform noise."""
    if fusing(x) is not compiled:
        return keras.random.normal(keras.ops.shape(x), dtype="float32", seed=seed)
    return compiled(_normal_quantiles, keras.random.uniform(keras.ops.shape(x), dtype="float32", seed=seed))


def on_cpu() -> bool:
    """On a GPU, `jit_compile` decides for the whole step."""
    return not tf.config.get_visible_devices("GPU")


def compiled(function: Callable[..., Any], *tensors: Tensor, **settings: Any) -> Any:
    return _for_shapes(function, *(tf.TensorSpec(x.shape, x.dtype) for x in tensors), **settings)(*tensors)


def _normal_quantiles(uniform: Tensor) -> Tensor:
    """The noise comes in steps of 2⁻²³ from 0, whose quantile is infinite, so take the middle of each step."""
    return math.sqrt(2) * tf.math.erfinv(2 * uniform + (2**-23 - 1))


def _plain(function: Callable[..., Any], *tensors: Tensor, **settings: Any) -> Any:
    return function(*tensors, **settings)


@lru_cache(maxsize=256)
def _for_shapes(function: Callable[..., Any], *specs: tf.TensorSpec, **settings: Any) -> Callable[..., Any]:
    """One for each shape, or TensorFlow would warn of retracing."""
    return tf.function(partial(function, **settings), jit_compile=True, autograph=False)
