import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from kerasssl.errors import InputError
from kerasssl.networks.views import Views
from kerasssl.workflow.head import fit_head, neighbourhood, space, survey
from kerasssl.workflow.head.choosing import most_useful
from kerasssl.workflow.head.held_out import HeldOut, hold_out
from kerasssl.workflow.head.linear import Linear
from kerasssl.workflow.head.self_training import balanced_softmax
from kerasssl.workflow.head.without_labels import evenness, fitting_factor


def few_labels(truth, per_class, seed=0):
    y, random = np.full(len(truth), -1), np.random.default_rng(seed)
    for label in np.unique(truth):
        y[random.permutation(np.flatnonzero(truth == label))[:per_class]] = label
    return y


def blobs(sizes, noise, width=32, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.eye(width)[truth] + np.random.default_rng(seed).normal(0, noise, (len(truth), width)), truth


def logits(model, x):
    return keras.ops.convert_to_numpy(model(np.asarray(x, "float32")))


def accuracy(model, x, truth):
    return np.mean(logits(model, x).argmax(axis=1) == truth)


def test_the_pool_helps_on_unseen_digits_and_confidence_follows_accuracy():
    x, truth = load_digits(return_X_y=True)
    head = fit_head(x[::2], few_labels(truth[::2], 3))
    score = accuracy(head.model, x[1::2], truth[1::2])
    assert score > accuracy(head.labels_only, x[1::2], truth[1::2]) + 0.03
    assert softmax(logits(head.model, x[1::2]), axis=1).max(axis=1).mean() == pytest.approx(score, abs=0.12)
    assert head.held_out.right.mean() == pytest.approx(score, abs=0.15)


def test_unequal_classes_are_not_forced_to_equal_sizes():
    x, truth = blobs([600, 150, 30], noise=0.22)
    head = fit_head(x, few_labels(truth, 4))
    assert np.bincount(logits(head.model, x).argmax(axis=1)) == pytest.approx([600, 150, 30], abs=12)


def test_labels_only_is_logistic_regression_and_ignores_the_pool():
    x, truth = blobs([40, 40, 40], noise=0.4)
    y = few_labels(truth, 4)
    known = y >= 0
    directions = space.Space(np.float32(x[known]), Views((32,))).directions(x)
    expected = LogisticRegression(C=100).fit(directions[known], y[known]).predict(directions)
    baseline = logits(fit_head(x, y).labels_only, x)
    assert (baseline.argmax(axis=1) == expected).all()
    np.testing.assert_allclose(logits(fit_head(x[known], y[known]).model, x), baseline, atol=1e-4)


def test_a_misleading_pool_is_dropped():
    """The classes cut through every cluster."""
    x, _ = blobs([400] * 6, noise=0.05, width=6)
    x = np.hstack([np.repeat(x, 8, axis=1), np.random.default_rng(1).normal(size=(len(x), 1))])
    x[:, :-1] += np.random.default_rng(2).normal(0, 0.3, (len(x), 48))
    truth = (x[:, -1] > 0).astype(int)
    head = fit_head(x, few_labels(truth, 50))
    assert head.model is head.labels_only and accuracy(head.model, x, truth) > 0.85


def test_a_pool_of_nothing_known_does_no_harm():
    """It is so far from the labeled rows that, seen from its centre, they all lie in one direction."""
    x, truth = blobs([12, 12], noise=0.05)
    foreign, _ = blobs([200, 200], noise=0.05, seed=1)
    head = fit_head(np.concatenate([x, foreign[:, ::-1] * 1e4]), np.concatenate([truth, np.full(400, -1)]))
    assert accuracy(head.model, *blobs([50, 50], noise=0.05, seed=2)) == 1


@settings(max_examples=20)
@given(st.integers(2, 5), st.integers(1, 3), st.integers(0, 9), st.integers(1, 6), st.integers(1, 20))
def test_tiny_pools_with_duplicates_give_finite_logits(classes, per_class, unlabeled, width, distinct):
    y = np.concatenate([np.repeat(np.arange(classes), per_class), np.full(unlabeled, -1)])
    x = np.random.default_rng(0).normal(size=(distinct, width))[np.arange(len(y)) % distinct]
    head = fit_head(x, y)
    for model in (head.model, head.labels_only):
        assert logits(model, x).shape == (len(y), classes)
        assert np.isfinite(logits(model, x)).all()


def test_one_label_of_each_of_two_classes_is_enough():
    x, truth = blobs([100, 100], noise=0.2)
    assert accuracy(fit_head(x, few_labels(truth, 1)).model, x, truth) > 0.98


def test_a_large_pool_is_sampled_by_the_seed_and_keeps_a_rare_label(monkeypatch):
    monkeypatch.setattr(survey, "MAX_ROWS", 100)
    x, truth = blobs([100_000, 100_000, 1], noise=0.1, width=4)
    y = few_labels(truth, 5000)
    first, again, other = (logits(fit_head(x, y, seed).model, x) for seed in (1, 1, 2))
    assert first.shape[1] == 3 and np.mean(first.argmax(axis=1) == truth) > 0.99
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.eye(3), [0, 0, -1], "two classes"),
        (np.eye(3), [-1, -1, -1], "two classes"),
        (np.eye(3), [0, 2, -1], "Class 1 has no"),
        (np.eye(3), [0, 1], "N labels"),
        (np.full((3, 3), np.nan), [0, 1, -1], "finite"),
    ],
)
def test_unusable_input_is_named(x, y, message):
    with pytest.raises(InputError, match=message):
        fit_head(x, y)


@given(st.integers(2, 6), st.integers(0, 100))
def test_balance_runs_from_plain_softmax_to_equal_classes(classes, seed):
    scores = np.random.default_rng(seed).normal(size=(50, classes)) + np.arange(classes)
    np.testing.assert_allclose(balanced_softmax(scores, 0), softmax(scores, axis=1), atol=1e-9)
    np.testing.assert_allclose(balanced_softmax(scores, 1).mean(axis=0), 1 / classes, atol=1e-4)


def test_the_graph_agrees_with_dense_algebra():
    graph = neighbourhood.Neighbourhood(np.random.default_rng(0).normal(size=(30, 5)))
    squared = np.square(graph.points[:, None] - graph.points).sum(axis=-1)
    reach = np.sort(squared, axis=1)[:, [neighbourhood.NEIGHBOURS]]
    weights = np.where((squared > 0) & (squared <= reach), np.exp(-4 * squared / reach), 0)
    weights = (weights + weights.T) / 2
    labels, sources = np.arange(30) % 2, np.eye(30)[:, [0]] - np.eye(30)[:, [1]]
    expected = [(weights[labels == c][:, labels != c].sum() + 1) / (weights[labels == c].sum() + 1) for c in range(3)]
    np.testing.assert_allclose(graph.leaks(labels, 3), expected, rtol=1e-4)
    np.testing.assert_allclose((np.diag(weights.sum(axis=1)) - weights) @ graph.poisson(sources), sources, atol=0.02)


@pytest.mark.parametrize("telling", [0, 1])
def test_the_vote_goes_to_the_view_that_tells_the_classes_apart(telling):
    x, truth = blobs([80, 80, 80], noise=0.2)
    misleading = np.random.default_rng(1).permutation(x)  # as clustered, but by something else
    views = Views((32, 32), {"first": (1, 0), "second": (0, 1)})
    features = np.hstack([x, misleading][:: 1 - 2 * telling])
    head = fit_head(features, few_labels(truth, 4), views=views)
    assert accuracy(head.model, features, truth) > 0.97 and accuracy(head.labels_only, features, truth) > 0.9
    assert sum(each.share for each in head.tried[True] if each.name.startswith(("first", "second")[telling])) > 0.9


def test_foreign_rows_and_near_duplicates_are_found_and_left_out():
    x, truth = blobs([100, 100, 100], noise=0.1)
    y = np.concatenate([few_labels(truth[:200], 5), np.full(200, -1)])
    head = fit_head(np.concatenate([x, x[[0]] + np.random.default_rng(0).normal(0, 1e-3, (100, 32))]), y)
    assert set(range(200, 300)) <= set(head.foreign) and len(head.foreign) < 130
    assert set(head.repeats) <= {0, *range(300, 400)} and len(head.repeats) > 90
    assert not {*head.foreign, *head.repeats} & set(head.rows)


def test_a_wrong_label_is_outvoted_and_shows_when_held_out():
    x, truth = blobs([100, 100, 100], noise=0.15)
    y = few_labels(truth, 5)
    y[wrong := np.argmax(y == 0)] = 1
    head = fit_head(x, y)
    assert accuracy(head.model, x, truth) > 0.98
    assert head.held_out.rows[~head.held_out.right].tolist() == [wrong]


def test_suggestions_cover_a_rare_class_and_go_on_to_one_without_labels():
    x, truth = blobs([400, 300, 100, 15], noise=0.12)
    assert set(truth[most_useful(x, np.full(len(x), -1), 6, Views((32,)), 0)]) == {0, 1, 2, 3}
    y = np.where(truth < 3, few_labels(truth, 3), -1)
    assert 3 in truth[most_useful(x, y, 3, Views((32,)), 0)]


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(0, 3), st.integers(1, 12), st.data())
def test_as_many_distinct_unlabeled_rows_are_suggested_as_were_asked_for(unlabeled, classes, distinct, data):
    y, count = np.concatenate([np.arange(classes), np.full(unlabeled, -1)]), data.draw(st.integers(1, unlabeled))
    x = np.random.default_rng(0).normal(size=(distinct, 4))[np.arange(len(y)) % distinct]
    chosen = most_useful(x, y, count, Views((4,)), 0)
    assert len(set(chosen)) == count and (y[chosen] == -1).all()


def test_held_out_labels_are_never_seen():
    y = np.array([0, 0, 0, 1, 1, 2, -1])

    def memorise(fewer):
        assert set(fewer) == {-1, 0, 1, 2}
        return [Linear(np.outer(fewer >= 0, np.ones(3)), np.zeros(3)), Linear(np.eye(3)[y], np.zeros(3))]

    trial, oracle = hold_out(memorise, np.eye(7), y, seed=0)
    assert sorted(trial.truth) == [0, 0, 0, 1, 1] and not trial.logits.any() and oracle.right.all()


def test_calibration_recovers_a_known_temperature():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 3))
    truth = (2.5 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert HeldOut(truth, truth, scores).calibration(prior=1)[0] == pytest.approx(2.5, rel=0.1)
    assert HeldOut(truth[:0], truth[:0], scores[:0]).calibration(prior=0.7)[0] == pytest.approx(0.7)


def test_sizes_count_as_equal_despite_one_confused_pair_but_not_with_few_classes():
    confused = [309, 285, 181, 390, 300, 296, 311, 302, 290, 315]
    assert evenness(np.array([[300] * 10, confused])).min() > 5
    assert evenness(np.array([1000, 1000, 100])) < 2 and evenness(np.geomspace(500, 25, 10)) < -5


@given(st.floats(0.03, 0.2), st.integers(0, 100))
def test_mean_doubt_is_about_twice_the_disagreement(disagreement, seed):
    scores = 6 * np.random.default_rng(seed).normal(size=(2000, 5))
    doubt = 1 - softmax(fitting_factor(scores, disagreement) * scores, axis=1).max(axis=1).mean()
    assert doubt == pytest.approx(0.01 + 2 * disagreement, abs=0.005)


@pytest.mark.parametrize(("noise", "least", "most"), [(0.15, 0.95, 1), (0.45, 0.3, 0.8)])
def test_with_one_label_a_class_confidence_falls_when_the_views_disagree(noise, least, most):
    (first, truth), (second, _) = (blobs([100] * 4, noise, seed=seed) for seed in (0, 1))
    x, views = np.hstack([first, second]), Views((32, 32), {"both": (0.5, 0.5), "first": (1, 0), "second": (0, 1)})
    head = fit_head(x, few_labels(truth, 1), views=views)
    assert least < softmax(logits(head.model, x), axis=1).max(axis=1).mean() < most


def test_slowly_drifting_frames_are_thinned_and_not_all_merged():
    frames = np.cumsum(np.random.default_rng(0).normal(size=(1000, 64)), axis=0)
    found = survey.Survey.of(frames, np.full(1000, -1), Views((64,)), 0)
    originals = found.originals(survey.ALIKE)
    assert 50 < len(set(originals)) < 500 and (originals[originals] == originals).all()
    assert np.square(found.space.rows - found.space.rows[originals]).sum(axis=1).max() < survey.ALIKE * 1.001


def test_bursts_among_the_labels_count_once():
    x, truth = blobs([100, 100, 100], noise=0.45)
    y = few_labels(truth, 4)
    burst = np.repeat(np.flatnonzero(y >= 0), 3)
    shots = x[burst] + np.random.default_rng(0).normal(0, 0.01, (len(burst), 32))
    plain, bursting = fit_head(x, y), fit_head(np.concatenate([x, shots]), np.concatenate([y, y[burst]]))
    assert bursting.held_out.right.tolist() == plain.held_out.right.tolist()
    assert bursting.foreign.tolist() == plain.foreign.tolist()


def test_rows_that_were_left_without_a_label_are_not_suggested_again():
    x, truth = blobs([100, 100, 100], noise=0.15)
    y = np.where(truth < 2, few_labels(truth, 3), -1)
    first = most_useful(x, y, 4, Views((32,)), 0)
    assert not set(first) & set(most_useful(x, y, 4, Views((32,)), 0, asked=first))
