"""One drawn operation for each image of a batch, at the cost of one operation an image."""

from collections.abc import Callable, Sequence

from keras import ops

from kerasssl.core.types import Tensor


def hand_size(images: Tensor, hands: int) -> Tensor:
    return (ops.shape(images)[0] + hands - 1) // hands


def deal(
    images: Tensor, places: Tensor, keys: Tensor, operations: Sequence[Callable[[Tensor], Tensor]]
) -> tuple[Tensor, Tensor]:
    """Shuffle the images at `places` into equal hands, so that every shape is fixed, and change each hand in its way.

    `keys` are random numbers, a row of `hand_size` for each operation. Returns the hands laid end to end, and each
    image's place in them.
    """
    count = ops.shape(places)[0]
    order = ops.cast(ops.argsort(ops.reshape(keys, (-1,))), "int32")
    dealt = ops.take(places, ops.minimum(order, count - 1), axis=0)  # spare places hold a copy
    hands = ops.unstack(ops.reshape(dealt, (len(operations), -1)), len(operations))
    changed = [operation(ops.take(images, hand, axis=0)) for operation, hand in zip(operations, hands, strict=True)]
    return ops.concatenate(changed), ops.cast(ops.argsort(order)[:count], "int32")
