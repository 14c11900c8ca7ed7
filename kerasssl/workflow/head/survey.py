"""A first look at a pool: which rows to learn from, and how they lie."""

from functools import cached_property

import numpy as np

from kerasssl.data.pool import UNLABELED, Rows
from kerasssl.errors import InputError
from kerasssl.graph.search import Neighbours
from kerasssl.networks.views import Views
from kerasssl.workflow.head.held_out import rank_in_class
from kerasssl.workflow.head.neighbourhood import Neighbourhood
from kerasssl.workflow.head.space import Space

MAX_ROWS = 12_000  # of each kind, labeled and unlabeled; more no longer move a linear head
ALIKE = 0.04  # the squared distance, in the first view, within which two pictures are near-duplicates
LABELS_ALIKE = 0.1  # the same among labels, where a hidden label's twin would give it away
COMPARED = 10  # neighbours among which a row's near-duplicates are looked for
FOREIGN_LABELS = 0.02  # the share of the labeled rows that may look foreign themselves


class Survey:
    """Some `rows` of the features, with their labels `y`, their `space` and its graphs."""

    def __init__(self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, views: Views, seed: int) -> None:
        self.x, self.y, self.rows, self.seed, self.space = x, y, rows, seed, Space(x, views)

    @classmethod
    def of(cls, features: Rows, y: np.ndarray, views: Views, seed: int) -> "Survey":
        """Of at most `MAX_ROWS` unlabeled rows, and as many labeled ones, which the rarest classes give up last."""
        shuffled = np.random.default_rng(seed).permutation(len(y))
        unlabeled, labeled = shuffled[y[shuffled] == UNLABELED], shuffled[y[shuffled] != UNLABELED]
        labeled = labeled[np.argsort(rank_in_class(y[labeled]), kind="stable")]
        rows = np.sort(np.concatenate([labeled[:MAX_ROWS], unlabeled[:MAX_ROWS]]))
        x = np.asarray(features[rows], "float32")
        if not np.isfinite(x).all():
            raise InputError("Some features are not finite numbers.")
        return cls(x, y[rows], rows, views, seed)

    def without(self, dropped: np.ndarray) -> "Survey":
        """The same, less the rows of a mask."""
        if not dropped.any():
            return self
        return Survey(self.x[~dropped], self.y[~dropped], self.rows[~dropped], self.space.views, self.seed)

    @cached_property
    def graph(self) -> Neighbourhood:
        """Of the first mixture."""
        return Neighbourhood(self.space.mixtures[0].points, self.seed)

    def originals(self, alike: float) -> np.ndarray:
        """For each row, the kept one that it nearly repeats, or else itself. A label goes only with the same label."""
        squared, found = Neighbours(self.space.rows[:, self.space.views.columns[0]], seed=self.seed).of_points(COMPARED)
        y, originals = self.y, np.arange(len(found))
        near = (squared < alike) & ((y == UNLABELED)[:, None] | (y[found] == y[:, None]))
        kept = ~near.any(axis=1)
        for row in sorted(np.flatnonzero(~kept), key=lambda row: y[row] == UNLABELED):
            others = found[row, near[row] & kept[found[row]]]
            originals[row], kept[row] = others[0] if others.size else row, not others.size
        return originals

    def repeats(self, alike: float) -> np.ndarray:
        return self.originals(alike) != np.arange(len(self.y))

    def foreign(self, times: float = 1) -> np.ndarray:
        """Which unlabeled rows are `times` harder to reach from the labels than labeled rows are from each other."""
        labeled = self.y != UNLABELED
        reach = self.graph.reach(np.flatnonzero(labeled))
        return ~labeled & (times * reach < np.quantile(reach[labeled], FOREIGN_LABELS, method="lower"))
