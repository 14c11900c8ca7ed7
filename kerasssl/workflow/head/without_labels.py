"""What the candidates' guesses on the pool say by themselves: whether classes are equal, and how often they err."""

import numpy as np
from scipy.special import softmax
from scipy.stats import cauchy

EQUAL, UNEQUAL = 0.08, 0.4  # how far the logarithm of a class's size typically lies from the median one
ERRORS_SEEN = 0.5  # the share of the errors on which the mixtures disagree
LEAST_ERROR, USUAL_ERROR, USUAL_ROWS = 0.01, 0.15, 30  # the usual error counts as that many rows


def evenness(sizes: np.ndarray) -> np.ndarray:
    """The log-odds that classes with these guessed sizes, along the last axis, are really about equal.

    Cauchy's long tails forgive a pair of classes that were confused, if most of the others are of one size.
    """
    logarithms = np.log(sizes + 1)
    gaps = np.sort(abs(logarithms - np.median(logarithms, axis=-1, keepdims=True)))[..., 1:]  # the first is no news
    return (cauchy.logpdf(gaps, scale=EQUAL) - cauchy.logpdf(gaps, scale=UNEQUAL)).sum(axis=-1)


def fitting_factor(logits: np.ndarray, disagreement: float) -> float:
    """The factor on the pool's `logits` that makes their mean doubt the error that `disagreement` implies.

    Classifiers that were trained apart disagree more where they err more (Jiang et al. 2022, arXiv:2106.13799).
    """
    error = np.average([LEAST_ERROR + disagreement / ERRORS_SEEN, USUAL_ERROR], weights=[len(logits), USUAL_ROWS])
    factors = np.geomspace(0.2, 3, 25)
    confidences = [softmax(factor * logits, axis=1).max(axis=1).mean() for factor in factors]
    return float(np.interp(1 - error, confidences, factors))
