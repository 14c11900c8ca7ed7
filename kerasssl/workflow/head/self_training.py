"""Linear classifiers of one mixture's components that learn from the unlabeled pool."""

import numpy as np
from sklearn.linear_model import ridge_regression
from sklearn.preprocessing import normalize

from kerasssl.data.pool import UNLABELED
from kerasssl.workflow.head.linear import Linear
from kerasssl.workflow.head.neighbourhood import Neighbourhood

ROUNDS = 16
RIDGE = 3e-4
LABEL_WEIGHT = 0.25  # of all labeled rows together, relative to the number of rows
SHARPNESS = 8.0  # logits for each unit of the regression's output, whose targets are probabilities
FIRST_SPREAD = 1.5  # of the logits that a run starts from
SMOOTHING = 0.6  # the neighbours' share in a row's target
BALANCES = (0.0, 0.4, 0.75, 1.0)  # how hard each run pulls class sizes towards equal


class SelfTrainer:
    """Holds what depends only on the rows, so that several labelings of them are cheap to fit.

    Args:
        x: What the classifiers read.
        graph: The neighbours of those rows.
        other: Another description of the same rows, which gives a second opinion at the start.
    """

    def __init__(self, x: np.ndarray, graph: Neighbourhood, other: np.ndarray) -> None:
        self._graph, self._other = graph, other
        self._settled = [graph.settled(graph.points), graph.settled(other)]
        self._design = np.column_stack([x, np.ones(len(x), "float32")])
        self._gram = self._design.T @ self._design + RIDGE * len(x) * np.eye(x.shape[1] + 1, dtype="float32")

    def fit(self, y: np.ndarray) -> list[Linear]:
        """One classifier for each of `BALANCES`. `y` has a label of every class."""
        labeled = np.flatnonzero(y != UNLABELED)
        known, rows = np.eye(y.max() + 1, dtype="float32")[y[labeled]], self._design[labeled]
        weighted = LABEL_WEIGHT * len(y) / len(labeled) * rows.T
        inverse, pull = np.linalg.inv(self._gram + weighted @ rows), weighted @ known
        smooth, plain = self._first_logits(labeled, known)

        def run(logits: np.ndarray, balance: float) -> tuple[float, Linear]:
            """How much of the graph the result cuts, and the result."""
            for round in range(ROUNDS):
                targets = balanced_softmax(logits, balance)
                targets[labeled] = known
                if round:
                    targets = self._smoothed(targets)
                    targets[labeled] = known
                solution = SHARPNESS * inverse @ (self._design.T @ targets + pull)
                logits = self._design @ solution
            leaks = self._graph.leaks(logits.argmax(axis=1), known.shape[1])
            return np.log(leaks).mean(), Linear(solution[:-1], solution[-1])

        # Smoothing lets an odd label claim a whole cluster. With equal sizes, no start can win by merging classes.
        runs = [[run(start, balance) for start in (smooth, plain)[: 1 + (balance == 1)]] for balance in BALANCES]
        return [min(starts, key=lambda each: each[0])[1] for starts in runs]

    def _first_logits(self, labeled: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two starts: the mean of Poisson learning and of regressions on smoothed rows, and a plain regression."""
        per_class = known / known.mean(axis=0)  # a class with more labels gets no more say
        sources = np.zeros((len(self._design), known.shape[1]), "float32")
        sources[labeled] = per_class - per_class.mean(axis=0)
        opinions = [normalize(self._graph.poisson(sources))]
        for x in (*self._settled, self._other):
            x = x - np.average(x[labeled], axis=0, weights=per_class.sum(axis=1))
            opinions.append(x @ ridge_regression(x[labeled], sources[labeled], alpha=0.3).T)
        *smooth, plain = (FIRST_SPREAD * opinion / (opinion.std() + 1e-12) for opinion in opinions)
        return np.mean(smooth, axis=0), plain

    def _smoothed(self, guesses: np.ndarray) -> np.ndarray:
        """Two steps of label spreading, then squared to take back the sharpness that averaging cost."""
        targets = guesses
        for _ in range(2):
            targets = SMOOTHING * self._graph.average(targets) + (1 - SMOOTHING) * guesses
        return targets**2 / np.einsum("ij,ij->i", targets, targets)[:, None]


def balanced_softmax(logits: np.ndarray, balance: float) -> np.ndarray:
    """Softmax with a factor for each class, found by Sinkhorn's iteration damped by the power `balance`.

    At 0 it is the plain softmax; at 1 all classes get the same total probability.
    """
    by_class = np.ascontiguousarray(logits.T)  # NumPy is slow along short rows
    plain = np.exp(by_class - by_class.max(axis=0)) + 1e-12
    factors = np.ones(len(plain), plain.dtype)
    for _ in range(20 if balance else 0):
        factors = (plain @ (1 / (factors @ plain)) * len(factors) / len(logits)) ** -balance
    return np.ascontiguousarray((plain * factors[:, None] / (factors @ plain)).T)
