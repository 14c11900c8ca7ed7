"""Compile a part of a TensorFlow step with XLA, which on a CPU is too slow at convolutions to compile all of it."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import tensorflow as tf

from kerasssl.core.types import Tensor

FEWEST_FUSED = 2**16  # values; on fewer, compiling takes longer than a short run would save


def fusing(data: Tensor) -> Callable[..., Any]:
    """A way to call `function(*tensors, **settings)`, for a pure function that goes over as much as `data`."""
    return compiled if math.prod(size or 1 for size in data.shape) >= FEWEST_FUSED and on_cpu() else _plain


def on_cpu() -> bool:
    """On a GPU, `jit_compile` decides for the whole step."""
    return not tf.config.get_visible_devices("GPU")


def compiled(function: Callable[..., Any], *tensors: Tensor, **settings: Any) -> Any:
    return _for_shapes(function, *(tf.TensorSpec(x.shape, x.dtype) for x in tensors), **settings)(*tensors)


def _plain(function: Callable[..., Any], *tensors: Tensor, **settings: Any) -> Any:
    return function(*tensors, **settings)


@lru_cache(maxsize=256)
def _for_shapes(function: Callable[..., Any], *specs: tf.TensorSpec, **settings: Any) -> Callable[..., Any]:
    """One for each shape, or TensorFlow would warn of retracing."""
    return tf.function(partial(function, **settings), jit_compile=True, autograph=False)
