"""Arrays as people have them, in a pool smaller than a batch: each trains, or is refused before the first step."""

import keras
import numpy as np
import pytest

import kerasssl

X, Y = np.random.default_rng(0).integers(0, 256, (6, 4, 4, 1), "uint8"), np.array([0, 1, -1, -1, 2, -1])
WITH_NAN = np.where(np.arange(6)[:, None, None, None] == 4, np.nan, X)


def trained(x, y, **options):
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input((4, 4, 1)),
        keras.layers.Rescaling(1 / 255),
        keras.layers.Conv2D(3, 4),
        keras.layers.Flatten(),
    ]
    model = kerasssl.PseudoLabel(keras.Sequential(layers), value_range=(0, 255))
    model.compile(run_eagerly=True)
    model.fit(x, y, batch_size=8, verbose=0, **options)
    return model.predict(x, verbose=0)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X[..., 0], Y),
        (X.astype("float64"), Y.astype("float64")),
        (np.asfortranarray(X), np.eye(3)[Y] * (Y >= 0)[:, None]),
        (X.tolist(), ["ant", "bee", "", None, "cat", np.nan]),
    ],
    ids=["no channel axis", "float64", "one-hot", "lists and names"],
)
def test_another_form_of_the_same_data_trains_the_same_model(x, y):
    np.testing.assert_allclose(trained(x, y), trained(X, Y), atol=1e-5)


@pytest.mark.parametrize(
    ("x", "y", "validation", "cause"),
    [
        (X, np.where(Y < 0, -1, 5 * Y), None, "label 10, but the network has 3 outputs"),
        (X, Y[:3], None, "6 examples but y has 3"),
        (WITH_NAN, Y, None, "Example 4 holds NaN"),
        (X, Y, (WITH_NAN, Y), "Example 4 holds NaN"),
    ],
)
def test_what_cannot_train_is_refused_before_it_starts(x, y, validation, cause):
    watch = keras.callbacks.LambdaCallback(on_train_begin=lambda logs: pytest.fail("Training began."))
    with pytest.raises(kerasssl.InputError, match=cause):
        trained(x, y, validation_data=validation, callbacks=[watch])
