"""Callbacks that tell how well the classes of some labeled examples can be read from an encoder's embeddings."""

import warnings
from typing import Any, ClassVar

import keras
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from kerasssl.core import backend, feeding
from kerasssl.core.embedding import with_embedding
from kerasssl.core.outputs import outputs_in_batches
from kerasssl.core.settings import Count, Positive, checked
from kerasssl.data.pool import Pool
from kerasssl.errors import InputError

FOLDS = 5
MOST_NEIGHBOURS = 20
BLOCK = 2**23  # similarities held at once


class Probe(keras.callbacks.Callback):
    """Puts an accuracy in the logs of the first epoch, of every `every`-th after it, and of the last.

    It reads the `predictor` of a self-supervised method, or the embedding of a classifier's, and changes no weight.

    Args:
        x, y: The examples that it learns from, as for `fit`. Those without a label are left out.
        validation_data: The examples that it is scored on: `(x, y)` or a pool. Without them, each of the first
            is scored by a probe that has not seen it.
    """

    log: ClassVar[str]

    def __init__(self, x: Any, y: Any = None, validation_data: Any = None, every: int = 1) -> None:
        super().__init__()
        self.every, self.train, self.test = checked("every", every, Count), feeding.as_pool(x, y), None
        if len(np.unique(self.train.y[self.train.labeled])) < 2:
            raise InputError(f"{type(self).__name__} needs labels of at least two classes.")
        if validation_data is not None:
            test = feeding.as_pool(
                *(validation_data if isinstance(validation_data, tuple | list) else [validation_data])
            )
            self.test = (
                test.with_classes(self.train.class_names) if test.class_names and self.train.class_names else test
            )
            if not self.test.labeled.size or self.test.x.shape[1:] != self.train.x.shape[1:]:
                raise InputError(f"validation_data needs labels, and examples of shape {self.train.x.shape[1:]}.")
        elif np.bincount(self.train.y[self.train.labeled]).max() < 2:
            raise InputError(f"With one label a class, {type(self).__name__} needs validation_data.")

    def accuracy(self, x: np.ndarray, y: np.ndarray, test: tuple[np.ndarray, np.ndarray] | None = None) -> float:
        """The accuracy on embeddings that are already computed."""
        raise NotImplementedError

    def score(self, encoder: keras.Model) -> float:
        """The accuracy of any encoder, or of a method's, outside `fit`."""
        return self._scored(backend.inference(_encoder_of(encoder)))

    def on_train_begin(self, logs: Any = None) -> None:
        if spec := getattr(self.model, "spec", None):
            feeding.check_shape(self.train, spec, self.model.network)
        self._embed = backend.inference(_encoder_of(self.model))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.model.stop_training or epoch % self.every == 0 or epoch + 1 == self.params["epochs"]:
            logs[self.log] = self._scored(self._embed)

    def _scored(self, embed: Any) -> float:
        def embedded(pool: Pool) -> tuple[np.ndarray, np.ndarray]:
            rows = outputs_in_batches(embed, pool.x, positions=pool.labeled)
            return np.concatenate(list(rows)), pool.y[pool.labeled]

        return self.accuracy(*embedded(self.train), embedded(self.test) if self.test else None)


class KNNProbe(Probe):
    """Logs `knn_accuracy`: the nearest labeled examples by cosine vote, each with exp(cos / τ) (Wu et al. 2018).

    Without `validation_data`, each example is left out in turn. See `Probe` for the first arguments.

    Args:
        neighbours: How many vote. By default 20, or the median number of labels a class if that is less.
        temperature: τ.
    """

    log = "knn_accuracy"

    def __init__(self, *args: Any, neighbours: int | None = None, temperature: float = 0.07, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.neighbours = None if neighbours is None else checked("neighbours", neighbours, Count)
        self.temperature = checked("temperature", temperature, Positive)

    def accuracy(self, x: np.ndarray, y: np.ndarray, test: tuple[np.ndarray, np.ndarray] | None = None) -> float:
        queries, truth = test or (x, y)
        x, queries, (classes, y, sizes) = normalize(x), normalize(queries), np.unique(y, False, True, True)
        k = min(self.neighbours or min(MOST_NEIGHBOURS, int(np.median(sizes))), len(x) - (test is None))
        votes = np.zeros((len(queries), len(classes)))
        for rows in np.array_split(np.arange(len(queries)), 1 + len(queries) * len(x) // BLOCK):
            cosines = queries[rows] @ x.T
            if test is None:
                cosines[np.arange(len(rows)), rows] = -np.inf
            nearest = np.argpartition(-cosines, k - 1, axis=1)[:, :k]
            near = np.take_along_axis(cosines, nearest, axis=1)
            np.add.at(
                votes, (rows[:, None], y[nearest]), np.exp((near - near.max(1, keepdims=True)) / self.temperature)
            )
        return float(np.mean(classes[votes.argmax(axis=1)] == truth))


class LinearProbe(Probe):
    """Logs `linear_accuracy`: logistic regression on standardised embeddings, fitted anew each time.

    Without `validation_data`, it is cross-validated over five folds. See `Probe` for the first arguments.

    Args:
        penalty: The factor of ½‖w‖² beside the sum of the examples' losses.
    """

    log = "linear_accuracy"

    def __init__(self, *args: Any, penalty: float = 3.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.penalty = checked("penalty", penalty, Positive)

    def accuracy(self, x: np.ndarray, y: np.ndarray, test: tuple[np.ndarray, np.ndarray] | None = None) -> float:
        if test:
            return float(np.mean(self._guesses(x, y, test[0]) == test[1]))
        folds = np.argsort(np.argsort(y, kind="stable")) % FOLDS  # each class is dealt out over the folds
        right = [self._guesses(x[folds != n], y[folds != n], x[folds == n]) == y[folds == n] for n in np.unique(folds)]
        return float(np.mean(np.concatenate(right)))

    def _guesses(self, x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
        if y.min() == y.max():
            return np.full(len(queries), y[0])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            regression = LogisticRegression(C=1 / self.penalty, max_iter=300)
            return make_pipeline(StandardScaler(), regression).fit(x, y).predict(queries)


def _encoder_of(model: keras.Model) -> keras.Model:
    if not getattr(model, "classifies", False):
        return getattr(model, "predictor", model)
    if not model.spec:
        raise InputError(f"Fit the {type(model).__name__} before probing it.")
    inputs = keras.Input(model.spec.shape, dtype=model.spec.input_dtype)
    return keras.Model(inputs, with_embedding(model.predictor, inputs)[1])
