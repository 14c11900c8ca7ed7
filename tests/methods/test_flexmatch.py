import numpy as np
import pytest
import reference as ref
from hypothesis import given
from hypothesis import strategies as st

import kerasssl
from kerasssl.methods.consistency.flexmatch import _CountedClasses


@pytest.mark.parametrize("warmup", [True, False])
def test_three_steps_follow_algorithm_1(warmup):
    model, latest, rates = ref.prepared(kerasssl.FlexMatch, warmup=warmup), np.full(ref.SIZE, -1), []
    for batch in map(ref.batch, range(3)):
        learnt = np.array([(latest == c).sum() for c in range(ref.CLASSES)])
        beta = learnt / max(learnt.max(), (latest == -1).sum() if warmup else 1)
        guesses = ref.probabilities(model.network, ref.weak(batch["unlabeled"]))
        labels, confidence = guesses.argmax(axis=1), guesses.max(axis=1)
        mask = confidence > 0.95 * (beta / (2 - beta))[labels]
        latest[batch["unlabeled_index"][confidence > 0.95]] = labels[confidence > 0.95]
        expected = mask * ref.cross_entropy(labels, ref.logits(model.network, ref.strong(batch["unlabeled"])))

        logs = ref.run(model.objective, batch)
        assert (logs["unlabeled_loss"], logs["mask_rate"]) == pytest.approx((expected.mean(), mask.mean()), rel=1e-4)
        np.testing.assert_array_equal(model.latest.rows, latest)
        rates.append(mask.mean())
    assert rates[0] == 1 and (warmup or rates[-1] < 1)


@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 2)), min_size=1, max_size=6), max_size=4))
def test_the_counts_follow_the_table_even_if_a_batch_repeats_an_example(writes):
    table = _CountedClasses(size=5, classes=3)
    for index, classes in (np.int32(pairs).T for pairs in writes):
        table.write(index, classes)
    np.testing.assert_array_equal(table.counts, [np.sum(np.array(table.rows) == n) for n in range(3)])
