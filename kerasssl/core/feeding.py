"""From what a user passes to `fit`, `evaluate` or `predict`, to a pool that suits the network."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasssl import data
from kerasssl.core.copies import layers_of
from kerasssl.data.arrays import from_arrays
from kerasssl.data.pool import UNLABELED, Pool
from kerasssl.data.spec import Kind, Spec
from kerasssl.errors import InputError


def as_pool(x: Any, y: Any = None) -> Pool:
    if isinstance(x, keras.utils.PyDataset | Iterator | Mapping):
        raise InputError(f"The data must be one array, a Pool or a tf.data.Dataset, not a {type(x).__name__}.")
    if isinstance(x, Pool) or hasattr(x, "element_spec"):
        if y is not None:
            raise InputError("A pool or a dataset carries its own labels; leave y out.")
        return x if isinstance(x, Pool) else data.from_dataset(x)
    return from_arrays(x, y)


def numbered_as(pool: Pool, spec: Spec) -> Pool:
    """A pool with class names, numbered as in training. Classes that had only numbers are named "0", "1" and so on."""
    if not pool.class_names:
        return pool
    return pool.with_classes(spec.class_names or [str(n) for n in range(len(spec.label_counts))])


def check_shape(pool: Pool, spec: Spec, network: keras.Model) -> None:
    """Refuse examples of another size than those of training, unless the network leaves sizes open."""
    shape, declared = pool.x.shape[1:], getattr(network, "input_shape", (None, None))[1:]
    if None not in declared and [side for side in shape if side != 1] != [side for side in spec.shape if side != 1]:
        hint = f" Load them with image_size={spec.shape[:2]}." if pool.files else ""
        raise InputError(f"The examples have shape {shape}, but the model was trained on {spec.shape}.{hint}")


def hold_out(pool: Pool, fraction: float) -> tuple[Pool, Pool]:
    """Hide `fraction` of each class's labels from training: the pool without them, and the pool with only them."""
    held = np.zeros(len(pool), bool)
    for label in np.unique(pool.y[pool.labeled]):
        positions = np.flatnonzero(pool.y == label)
        count = min(round(fraction * len(positions)), len(positions) - 1)
        held[positions[len(positions) - count :]] = True
    if not held.any():
        raise InputError(f"validation_split={fraction} leaves no label for validation.")
    return replace(pool, y=np.where(held, UNLABELED, pool.y)), replace(pool, y=np.where(held, pool.y, UNLABELED))


def kind_of(pool: Pool, network: keras.Model) -> Kind:
    """Whether the examples are images, token ids or other numbers. The network settles what their shape leaves open."""
    rank, integers = len(pool.x.shape), pool.x.dtype.kind in "iu"
    embeds = any(isinstance(layer, keras.layers.Embedding) for layer in layers_of(network))
    if rank == 2 and integers and embeds:
        return "tokens"
    takes_images = len(getattr(network, "input_shape", ())) == 4
    return "images" if rank == 4 or (rank == 3 and (takes_images or pool.x.dtype == np.uint8)) else "vectors"


def outputs_of(network: keras.Model, spec: Spec, classifies: bool) -> int:
    """Build the network, check that it gives one vector an example (logits if it classifies), and return its length."""
    sample = np.linspace(*spec.value_range, 2 * math.prod(spec.shape)).reshape(2, *spec.shape).astype(spec.input_dtype)
    try:
        outputs = network(sample, training=False)
    except (ValueError, TypeError) as error:
        takes = f"; it takes {network.input_shape[1:]}" if hasattr(network, "input_shape") else ""
        hint = " If they are grey images, add a channel axis: x[..., None]." * (not takes and len(spec.shape) == 2)
        raise InputError(f"The network fails on examples of shape {spec.shape}{takes}.{hint}") from error
    if not ops.is_tensor(outputs) or len(outputs.shape) != 2:
        raise InputError("The network must return one tensor, with one vector for each example.")
    outputs = ops.convert_to_numpy(ops.cast(outputs, "float32"))
    if classifies and outputs.shape[1] < 2:
        raise InputError("The network must return one logit for each class, so two for two classes.")
    if classifies and outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=5e-3):
        raise InputError("The network returns probabilities; remove its final softmax, so that it returns logits.")
    return outputs.shape[1]


def check_labels(highest: int, classes: int) -> None:
    if highest >= classes:
        raise InputError(
            f"There is a label {highest}, but the network has {classes} outputs. "
            "Number the classes from 0, and mark unlabeled examples with -1 in a signed array."
        )


class InOrder(keras.utils.PyDataset):
    """The whole pool, or only its labeled examples with their labels and weights, read one batch at a time.

    The last batch is filled up to a multiple of `shares` with copies that weigh 0, so no device gets an empty part.
    """

    def __init__(
        self, pool: Pool, batch_size: int | None, dtype: str, shares: int = 1, with_labels: bool = False
    ) -> None:
        super().__init__()
        self.pool, self.dtype, self.shares, self.with_labels = pool, dtype, shares, with_labels
        self.batch_size = math.ceil((batch_size or 128) / shares) * shares
        self.positions = pool.labeled if with_labels else np.arange(len(pool))
        if not self.positions.size:
            raise InputError("There is no labeled example to evaluate on.")

    def __len__(self) -> int:
        return math.ceil(len(self.positions) / self.batch_size)

    def __getitem__(self, n: int) -> tuple[np.ndarray, ...]:
        own = self.positions[n * self.batch_size : (n + 1) * self.batch_size]
        index = np.pad(own, (0, -len(own) % self.shares), "edge")
        x, weights = self.pool.x[index].astype(self.dtype), (np.arange(len(index)) < len(own)).astype("float32")
        return (x, self.pool.y[index], weights) if self.with_labels else (x,)
