"""The head and its labels-only baseline, with what was found on the way."""

from dataclasses import dataclass, field, replace

import keras
import numpy as np

from kerasssl.data.pool import UNLABELED, Rows
from kerasssl.errors import InputError
from kerasssl.networks.views import Views
from kerasssl.workflow.head import voting
from kerasssl.workflow.head.held_out import HeldOut
from kerasssl.workflow.head.survey import ALIKE, LABELS_ALIKE, Survey

MANY_FOREIGN = 0.05  # of the rows; fewer do no harm, and are as likely rare kinds of a known class
CLEARLY = 2  # times harder to reach; with few labels, a twentieth of a clean pool is often just a little harder


@dataclass(frozen=True)
class Head:
    """Two models from features to calibrated logits, of stock Keras layers. Rows count as in `features`.

    Attributes:
        model: Trained on the labels and the pool. It is `labels_only` when there is no pool, or it proved harmful.
        labels_only: Logistic regression that never saw the pool.
        held_out, labels_only_held_out: What each says of the labeled rows while their labels are hidden.
        tried: Every candidate, by whether it used the pool.
        rows: Those that `model` learned from.
        repeats: Unlabeled rows that were left out as near-duplicates.
        foreign: Unlabeled rows that resemble no labeled one.
        points: Some rows, and for each a vector that is near those of rows alike.
    """

    model: keras.Model
    labels_only: keras.Model
    held_out: HeldOut
    labels_only_held_out: HeldOut
    tried: dict[bool, list[voting.Candidate]]
    rows: np.ndarray
    repeats: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    foreign: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    points: tuple[np.ndarray, np.ndarray] | None = None


def fit_head(features: Rows, y: np.ndarray, seed: int = 0, views: Views | None = None) -> Head:
    """Fit on N×D `features` and class indices `y`, where -1 is unlabeled.

    Args:
        seed: Draws the samples and folds.
        views: The backbone's, if its features are of several kinds.
    """
    y = np.asarray(y)
    _check(features, y)
    whole = Survey.of(features, y, views or Views(features.shape[1:]), seed)
    labeled = whole.without(whole.y == UNLABELED)
    twins = labeled.repeats(LABELS_ALIKE)
    twin_rows, labeled = labeled.rows[twins], labeled.without(twins)
    baseline, tried = voting.on_labels(labeled)
    labels_only, baseline_held_out = labeled.space.as_model(baseline.linear), _in_features(baseline.held_out, labeled)
    head = Head(labels_only, labels_only, baseline_held_out, baseline_held_out, {False: tried}, labeled.rows)
    if UNLABELED not in whole.y:
        return head

    whole = whole.without(np.isin(whole.rows, twin_rows))
    originals = whole.originals(ALIKE)
    repeats = (originals != np.arange(len(originals))) & (whole.y == UNLABELED)  # they crowd out real neighbours
    distinct = whole.without(repeats)
    foreign = distinct.foreign()
    survey = distinct.without(foreign) if distinct.foreign(CLEARLY).mean() > MANY_FOREIGN else distinct
    result, tried = voting.with_pool(survey)
    head = replace(
        head, tried=head.tried | {True: tried}, points=(distinct.rows, distinct.graph.settled(distinct.graph.points))
    )
    with_their_repeats = np.isin(whole.rows[originals], distinct.rows[foreign])
    head = replace(head, repeats=whole.rows[repeats], foreign=whole.rows[with_their_repeats])
    if result.held_out.clearly_worse_than(baseline.held_out):
        return head
    model = survey.space.as_model(result.linear)
    return replace(head, model=model, held_out=_in_features(result.held_out, survey), rows=survey.rows)


def _in_features(held_out: HeldOut, survey: Survey) -> HeldOut:
    return replace(held_out, rows=survey.rows[held_out.rows])


def _check(features: Rows, y: np.ndarray) -> None:
    if len(features.shape) != 2 or y.shape != features.shape[:1]:
        raise InputError(f"Expected N×D features and N labels, not shapes {features.shape} and {y.shape}.")
    counts = np.bincount(y[y != UNLABELED])
    if np.count_nonzero(counts) < 2:
        raise InputError("At least two classes need a labeled example.")
    if not counts.all():
        raise InputError(f"Class {counts.argmin()} has no labeled example.")
