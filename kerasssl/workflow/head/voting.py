"""The candidates for the head, and their vote. No test data has a part in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from kerasssl.data.pool import UNLABELED
from kerasssl.progress import track
from kerasssl.workflow.head.held_out import HeldOut, hold_out
from kerasssl.workflow.head.linear import Linear, logistic_regression
from kerasssl.workflow.head.neighbourhood import Neighbourhood
from kerasssl.workflow.head.self_training import BALANCES, SHARPNESS, SelfTrainer
from kerasssl.workflow.head.space import Mixture
from kerasssl.workflow.head.survey import Survey
from kerasssl.workflow.head.without_labels import evenness, fitting_factor

# The logarithm of a candidate's vote is the sum of these, each times what it names.
LIKELIHOOD = 0.3  # of the held-out labels
LEAKS = -20.0  # the mean logarithm of the share of a class's edges that lead to other classes, in all graphs
BALANCE, MOST_BALANCE = 2.0, 14.0  # forcing sizes cuts more edges even where it is right; `evenness` is added
FIRST_MIXTURE = 1.0
FIRST_VIEW = 4.0  # its share in the mixture; all that labels alone have to go by, beside their likelihood

LABEL_WORTH = 5  # unlabeled rows, in the blend of self-training with logistic regression
EVENING = 0.4  # of the logarithm of a class's size, taken off its logit
SURE_ODDS = 30  # of self-training's clearest cases, where nothing else is known


@dataclass(frozen=True)
class Candidate:
    """A classifier of a space's directions, how it did on held-out labels, and its `share` of the vote."""

    name: str
    linear: Linear
    held_out: HeldOut
    share: float = 1.0


def on_labels(survey: Survey) -> tuple[Candidate, list[Candidate]]:
    """Logistic regression on each mixture, for a survey of labeled rows: the vote's result, and the candidates."""

    def fit(mixture: Mixture, y: np.ndarray) -> list[Linear]:
        return [logistic_regression(mixture.points, y)]

    candidates = [_tried(survey, m, [m.name], partial(fit, m))[0] for m in survey.space.mixtures]
    first_views = np.array([shares[0] for shares in survey.space.views.mixtures.values()])
    result, voters = _vote(candidates, FIRST_VIEW * first_views, prior=1.0, trust=1.0)
    return _calibrated(result, prior=1.0), voters


def with_pool(survey: Survey) -> tuple[Candidate, list[Candidate]]:
    """Self-training on each mixture and at each balance: the vote's result, and the candidates.

    Class sizes are unknown. A run that assumes them too equal, or reads the wrong features, has to draw borders
    through clusters, which cuts more of the graphs and costs it its vote. Merging two classes cuts less,
    so equal sizes get more credit when the runs that hardly pull find most classes equal too.
    """
    mixtures = survey.space.mixtures
    graphs = [survey.graph, *(Neighbourhood(mixture.points, survey.seed) for mixture in mixtures[1:])]

    def fit(mixture: Mixture, trainer: SelfTrainer, y: np.ndarray) -> list[Linear]:
        worth = LABEL_WORTH * np.sum(y != UNLABELED)
        share = float(worth / (worth + np.sum(y == UNLABELED)))
        supervised = share * logistic_regression(mixture.points, y)
        return [_evened(supervised + (1 - share) * linear, mixture.points) for linear in trainer.fit(y)]

    candidates = []
    for mixture, graph in track(list(zip(mixtures, graphs, strict=True)), "Self-training"):
        names = [f"{mixture.name}, sizes pulled {balance:.0%} towards equal" for balance in BALANCES]
        trainer = SelfTrainer(mixture.points, graph, survey.space.first_view)
        candidates += _tried(survey, mixture, names, partial(fit, mixture, trainer))

    guesses = np.array([each.linear(survey.space.rows).argmax(axis=1) for each in candidates])
    prior = np.log(SURE_ODDS * survey.y.max()) / SHARPNESS
    result, voters = _vote(candidates, _merits(guesses, graphs, survey.y.max() + 1), prior, trust=LIKELIHOOD)
    if len(mixtures) > 1 and (unlabeled := survey.y == UNLABELED).any():
        logits = result.linear(survey.space.rows)[unlabeled]
        differing = np.mean(guesses[:, unlabeled] != logits.argmax(axis=1), axis=1).reshape(len(mixtures), -1)
        by_balance = np.reshape([voter.share for voter in voters], differing.shape).sum(axis=0)
        prior = fitting_factor(logits, differing.mean(axis=0) @ by_balance)
    return _calibrated(result, prior), voters


def _merits(guesses: np.ndarray, graphs: Sequence[Neighbourhood], classes: int) -> np.ndarray:
    """From each candidate's class for each row. Candidates go by mixture, and then by balance."""
    shape = (len(graphs), len(BALANCES))
    leaks = np.reshape([np.log([graph.leaks(each, classes) for graph in graphs]).mean() for each in guesses], shape)
    sizes = np.reshape([np.bincount(each, minlength=classes) for each in guesses], (*shape, classes))
    pull = np.clip(BALANCE + np.median(evenness(sizes[:, np.less(BALANCES, 0.5)])), 0, MOST_BALANCE)
    merits = LEAKS * leaks + pull * np.array(BALANCES)
    merits[0] += FIRST_MIXTURE
    return merits.ravel()


def _evened(linear: Linear, x: np.ndarray) -> Linear:
    """Self-training learns the pool's class sizes. Give some of that back to the rare classes."""
    sizes = np.bincount(linear(x).argmax(axis=1), minlength=len(linear.bias)) + 1
    return Linear(linear.kernel, linear.bias - EVENING * np.log(sizes / sizes.mean()).astype("float32"))


def _tried(
    survey: Survey, mixture: Mixture, names: Sequence[str], fit: Callable[[np.ndarray], Sequence[Linear]]
) -> list[Candidate]:
    found = zip(names, fit(survey.y), hold_out(fit, mixture.points, survey.y, survey.seed), strict=True)
    return [Candidate(name, mixture.on_directions(linear), held_out) for name, linear, held_out in found]


def _vote(
    candidates: Sequence[Candidate], merits: np.ndarray, prior: float, trust: float
) -> tuple[Candidate, list[Candidate]]:
    """The mean of the candidates' logits, which is linear again, and each candidate with its share."""
    shares = softmax(merits + trust * np.array([each.held_out.calibration(prior)[1] for each in candidates]))
    voters = [replace(each, share=float(share)) for each, share in zip(candidates, shares, strict=True)]
    first, *others = (voter.share * voter.linear for voter in voters)
    held_out = replace(voters[0].held_out, logits=np.tensordot(shares, [voter.held_out.logits for voter in voters], 1))
    return Candidate("the vote", sum(others, first), held_out), voters


def _calibrated(candidate: Candidate, prior: float) -> Candidate:
    factor, _ = candidate.held_out.calibration(prior)
    held_out = replace(candidate.held_out, logits=factor * candidate.held_out.logits)
    return replace(candidate, linear=factor * candidate.linear, held_out=held_out)
