"""All that differs between TensorFlow and JAX. Everything else is written in `keras.ops`."""

from typing import TYPE_CHECKING

import keras
from keras import ops

from kerasssl.core.types import Tensor
from kerasssl.errors import InputError

if TYPE_CHECKING or keras.backend.backend() == "tensorflow":
    from kerasssl.core.backend import on_tensorflow as native
elif keras.backend.backend() == "jax":
    from kerasssl.core.backend import on_jax as native
else:
    raise InputError(f"kerasssl runs with KERAS_BACKEND=tensorflow or jax, not {keras.backend.backend()}.")

Model = native.Model
all_sum, replica, replicas = native.all_sum, native.replica, native.replicas
gradients, input_gradient = native.gradients, native.input_gradient
fusing, in_float32, normal_like = native.fusing, native.in_float32, native.normal_like
call_in_training, inference, write_rows = native.call_in_training, native.inference, native.write_rows


def all_mean(values: Tensor) -> Tensor:
    """The mean over the first axis of the global batch."""
    return all_sum(ops.mean(values, axis=0)) / replicas()


def all_rows(values: Tensor) -> Tensor:
    """The rows of every replica, in the order of the global batch. Gradients flow back to each row's replica."""
    if replicas() == 1:
        return values
    # TensorFlow's own all_gather fails across workers, so each replica fills its slot of a sum.
    slots = [ops.where(ops.equal(replica(), slot), values, ops.zeros_like(values)) for slot in range(replicas())]
    return all_sum(ops.concatenate(slots))


def own_positions(values: Tensor) -> Tensor:
    """Where this replica's rows stand in `all_rows(values)`."""
    return ops.arange(values.shape[0], dtype="int32") + replica() * values.shape[0]
