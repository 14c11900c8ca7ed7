"""What a network says of many examples."""

import math
from collections.abc import Callable, Iterator

import keras
import numpy as np
from keras import ops

from kerasssl.core import backend
from kerasssl.data.pool import Rows

BATCH_VALUES = 2**19  # input values in one batch


def outputs_in_batches(
    network: Callable, x: Rows, dtype: str = "float32", positions: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Float32 outputs for all of `x`, or for the rows at `positions`, in this process alone.

    The last batch is filled up, so that one shape is compiled. A caller that asks again and again passes
    `backend.inference(network)`, which is then compiled once.
    """
    run = backend.inference(network) if isinstance(network, keras.Layer) else network
    count = len(x if positions is None else positions)
    length = max(1, min(BATCH_VALUES // math.prod(x.shape[1:]), count))
    for start in range(0, count, length):
        rows = slice(start, start + length)
        batch = x[rows if positions is None else positions[rows]]
        outputs = run(np.take(batch, range(length), axis=0, mode="clip").astype(dtype))
        yield ops.convert_to_numpy(ops.cast(outputs, "float32"))[: len(batch)]
