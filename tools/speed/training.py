"""What the rows that train share."""

from typing import Any

import numpy as np

from .side import Lap


def few_labels(path: str, per_class: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Training images, and labels with -1 for all but a few. The peers' environment has no `kerasssl.data`."""
    data = np.load(path)
    labels, random = data["y_train"], np.random.default_rng(seed)
    kept = np.concatenate([random.permutation(np.flatnonzero(labels == n))[:per_class] for n in np.unique(labels)])
    y = np.full(len(labels), -1)
    y[kept] = labels[kept]
    return data["x_train"], y


def fit_in_laps(lap: Lap, model: Any, x: np.ndarray, y: np.ndarray | None, batch_size: int) -> None:
    """Plain `compile` and `fit`, with a lap for each step."""
    import keras

    class Laps(keras.callbacks.Callback):
        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            lap()

    model.compile()
    model.fit(x, y, batch_size, steps_per_epoch=1000, verbose=0, callbacks=[Laps()])
