"""Faster calls for Keras's stock image layers, while a method trains under TensorFlow. No network is rebuilt.

BatchNorm goes through the fused kernel. On a CPU that multiplies bfloat16, the layers of a traced step also hand each
other a `FeatureMap`: it rides on a tensor of the usual type and layout, which is computed only if something else
reads it. So the user's own layers, and the methods, see no difference but for the rounding.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from kerasssl.core.backend.feature_maps import FeatureMap
from kerasssl.core.copies import layers_of
from kerasssl.core.embedding import is_recorded, recording
from kerasssl.core.types import Tensor

# A float32 convolution begins to compute in bfloat16 only if
FEWEST_PRODUCTS = 2**26  # it is dear enough for that to pay, in one pass over the global batch,
FEWEST_CHANNELS = 16  # and it reads features, and not raw pixels, whose small differences may matter.

_NARROWED: ContextVar[Sequence[str]] = ContextVar("narrowed", default=())  # each replica traces in its own thread


@contextmanager
def narrowing(*dtypes: str) -> Iterator[None]:
    """In this block, fast layers that compute in one of these types use a `FeatureMap`."""
    token = _NARROWED.set(dtypes)
    try:
        yield
    finally:
        _NARROWED.reset(token)


@contextmanager
def fast_layers(model: keras.Model, synchronized: bool) -> Iterator[None]:
    """Give the model's layers their fast calls, and make BatchNorm global or not, until the block ends."""
    calls = [(layer, vars(layer).get("call")) for layer in layers_of(model) if type(layer) in _CALLS]
    norms = [(layer, layer.synchronized) for layer, _ in calls if type(layer) is layers.BatchNormalization]
    for layer, _ in norms:
        layer.synchronized = synchronized
    for layer, call in calls:
        fast = partial(_call, layer)
        vars(layer)["call"] = partial(recording, fast) if is_recorded(layer) else call or fast
    try:
        yield
    finally:
        for layer, before in norms:
            layer.synchronized = before
        for layer, call in calls:
            del vars(layer)["call"]
            vars(layer).update({"call": call} if call else {})


def _call(layer: keras.Layer, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Each of `_CALLS` returns None for what it leaves to the layer's own call."""
    outputs = _CALLS[type(layer)](layer, inputs, *args, **kwargs)
    return type(layer).call(layer, inputs, *args, **kwargs) if outputs is None else outputs


def _map_of(layer: keras.Layer, x: Tensor, begin: bool = False) -> FeatureMap | None:
    """The map that rides on `x`, if the layer may use it. With `begin`, float32 features start one."""
    if layer.compute_dtype not in _NARROWED.get() or getattr(layer, "data_format", "channels_last") != "channels_last":
        return None
    if hasattr(x, "_feature_map"):
        return x._feature_map
    fits = isinstance(x, tf.Tensor) and x.shape.rank == 4 and x.shape.is_fully_defined()
    if fits and (x.dtype == "bfloat16" or (begin and x.shape[-1] >= FEWEST_CHANNELS)):
        return FeatureMap(tf.cast(x, "bfloat16"))
    return None


def _carrying(layer: keras.Layer, features: FeatureMap) -> Tensor:
    outputs = tf.cast(features.plain, layer.compute_dtype)
    outputs._feature_map = features
    return outputs


def _convolution(layer: layers.Conv2D, inputs: Tensor) -> Tensor | None:
    pixels = math.prod(size or 0 for size in inputs.shape[:3]) * tf.distribute.get_strategy().num_replicas_in_sync
    dear = pixels // math.prod(layer.strides) * math.prod(layer.kernel.shape) >= FEWEST_PRODUCTS
    plain = layer.groups == 1 and set(layer.dilation_rate) == {1}
    if not (plain and (features := _map_of(layer, inputs, begin=dear))):
        return None
    features = features.convolved(ops.cast(layer.kernel, "bfloat16"), tuple(layer.strides), layer.padding.upper())
    if layer.use_bias:
        features = features.holding(tf.nn.bias_add(features.values, ops.cast(layer.bias, "bfloat16")))
    return _activation(layer, _carrying(layer, features))


def _activation(layer: keras.Layer, inputs: Tensor) -> Tensor:
    outputs = _rectified(layer, inputs, 0.0) if layer.activation is keras.activations.relu else None
    return layer.activation(inputs) if outputs is None else outputs


def _relu(layer: keras.Layer, inputs: Tensor) -> Tensor | None:
    plain = getattr(layer, "max_value", None) is None and not getattr(layer, "threshold", 0)
    return _rectified(layer, inputs, layer.negative_slope) if plain else None


def _rectified(layer: keras.Layer, inputs: Tensor, slope: float) -> Tensor | None:
    features = _map_of(layer, inputs)
    return features and _carrying(layer, features.rectified(float(slope)))


def _add(layer: layers.Add, inputs: Sequence[Tensor]) -> Tensor | None:
    if len(inputs) != 2 or inputs[0].shape != inputs[1].shape or not any(_map_of(layer, x) for x in inputs):
        return None
    first, second = (_map_of(layer, x, begin=True) for x in inputs)
    if not (first and second) or any(hasattr(x, "_keras_mask") for x in inputs):
        return None
    return _carrying(layer, first.plus(second) if first.lanes > 1 else second.plus(first))


def _in_plain_layout(layer: keras.Layer, inputs: Tensor) -> Tensor | None:
    features = _map_of(layer, inputs)
    return features and _carrying(layer, FeatureMap(type(layer).call(layer, features.plain)))


def _batch_norm(
    layer: layers.BatchNormalization, inputs: Tensor, training: Any = None, mask: Any = None
) -> Tensor | None:
    plain = inputs.shape.rank == 4 and layer.axis in (-1, 3) and mask is None and not layer.renorm
    if not (plain and layer.dtype == "float32" and isinstance(training, bool | None)):
        return None
    features, learns = _map_of(layer, inputs), bool(training and layer.trainable)
    if layer.synchronized if learns else not features:
        return None
    outputs, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=features.values if features else tf.cast(inputs, layer.compute_dtype),
        scale=layer.gamma.value if layer.scale else tf.ones(inputs.shape[-1]),
        offset=layer.beta.value if layer.center else tf.zeros(inputs.shape[-1]),
        mean=[] if learns else layer.moving_mean.value,
        variance=[] if learns else layer.moving_variance.value,
        epsilon=layer.epsilon,
        is_training=learns,
    )
    if learns:
        count = math.prod(inputs.shape[:3]) if features else tf.cast(tf.size(inputs) // inputs.shape[-1], "float32")
        variance *= (count - 1) / count  # the kernel applies Bessel's correction; Keras does not
        for moving, value in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + value * (1 - layer.momentum))
    return _carrying(layer, features.holding(outputs)) if features else outputs


_CALLS: dict[type, Callable[..., Tensor | None]] = {
    layers.Activation: _activation,
    layers.Add: _add,
    layers.BatchNormalization: _batch_norm,
    layers.Conv2D: _convolution,
    layers.LeakyReLU: _relu,
    layers.MaxPooling2D: _in_plain_layout,
    layers.ReLU: _relu,
    layers.ZeroPadding2D: _in_plain_layout,
}
