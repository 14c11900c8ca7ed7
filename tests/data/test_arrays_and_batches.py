import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerasssl import InputError
from kerasssl.data import Pool, from_arrays
from kerasssl.data.batches import Batches
from kerasssl.data.spec import describe

X = np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize(
    "y",
    [
        [1, -1, 0, 1],
        [[1], [-1], [0], [1]],
        [1.0, np.nan, 0.0, 1.0],
        [1, None, 0, 1],
        [[0, 1], [0, 0], [1, 0], [0, 1]],
        [[0, 1], [-1, -1], [1, 0], [0, 1]],
        ["dog", "", "cat", "dog"],
        ["dog", -1, "cat", "dog"],
        [b"dog", b"", b"cat", b"dog"],
        np.array(["dog", np.nan, "cat", "dog"], object),
        ["dog", np.nan, "cat", "dog"],
        ["dog", None, "cat", "dog"],
        np.ma.array([1, 0, 0, 1], mask=[0, 1, 0, 0]),
    ],
)
def test_labels_as_people_write_them(y):
    assert from_arrays(X, y).y.tolist() == [1, -1, 0, 1]


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X, [0, 1], "4 examples but y has 2"),
        (X, [0, 1, -2, 0], "holds -2"),
        (X, [0, 1, 0.5, 0], "holds 0.5"),
        (X, [[1, 1], [0, 1], [1, 0], [0, 1]], "Row 0"),
        ([[1, 2], [3]], [0, 1], "differ in shape"),
        ([["a"], ["b"]], [0, 1], "numbers"),
        (X, [0, 1, np.inf, 0], "holds inf"),
        (X, [[0, 1], [1], [0], [0]], "one class index"),
        (np.where(X == 5, np.nan, X), None, "Example 2 holds NaN"),
        (X * 1e300, None, "Example 0 holds NaN or infinity"),
        (np.ma.masked_equal(X, 5), None, "masked"),
        (np.zeros((0, 2)), [], "at least one"),
    ],
)
def test_bad_arrays_are_named(x, y, cause):
    with pytest.raises(InputError, match=cause):
        from_arrays(x, y)


def test_a_test_set_that_lacks_a_class_keeps_the_models_numbering():
    pool = from_arrays(X, ["dog", "", "emu", "dog"]).with_classes(["cat", "dog", "emu"])
    assert pool.y.tolist() == [1, -1, 2, 1]
    with pytest.raises(InputError, match="no class 'emu'"):
        pool.with_classes(["cat", "dog"])


def test_a_spec_knows_the_range_and_notices_another_order():
    spec = describe(from_arrays(X, [1, -1, 0, 1]), "vectors")
    assert (spec.value_range, spec.label_counts, spec.radius) == ((0, 7), (1, 2), pytest.approx(np.sqrt(10)))
    assert describe(from_arrays(np.uint8(X)), "vectors").value_range == (0, 255)
    assert describe(from_arrays(X[::-1], [1, -1, 0, 1]), "vectors").fingerprint != spec.fingerprint
    with pytest.raises(InputError, match="Example 2 holds NaN"):
        describe(Pool(np.where(X == 5, np.nan, X), np.full(4, -1)), "vectors")
    with pytest.raises(InputError, match="outside value_range"):
        describe(from_arrays(X), "vectors", (0, 1))


@given(st.integers(2, 30), st.integers(1, 8), st.integers(1, 3), st.integers(0, 9))
def test_batches_are_passes_cut_into_shares(size, half, ratio, seed):
    y = np.where(np.arange(size) % 3, -1, np.arange(size))
    batches = Batches(from_arrays(np.arange(size)[:, None], y), 2 * half, 2 * half * ratio)
    batches.seed = seed
    steps = [batches.at(step) for step in range(2 * size)]
    for key, expected in (("unlabeled", np.arange(size)), ("labeled", np.flatnonzero(y >= 0))):
        drawn = np.concatenate([batch[f"{key}_index"] for batch in steps])
        np.testing.assert_array_equal(np.concatenate([batch[key] for batch in steps])[:, 0], drawn)
        for nth in range(2):
            np.testing.assert_array_equal(np.sort(drawn[nth * len(expected) :][: len(expected)]), expected)
    for key, whole in steps[3].items():
        np.testing.assert_array_equal(np.concatenate([batches.at(3, n, 2)[key] for n in range(2)]), whole)
    np.testing.assert_array_equal(steps[3]["labels"], steps[3]["labeled_index"])
