import keras
import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from keras import layers
from scipy.special import expit
from small.generative import LATENT, dense

import kerasssl
from kerasssl.methods.generative import bounds
from kerasssl.networks import generative


@given(st.integers(0, 100))
def test_bounded_values_are_bernoulli(bounded, seed):
    random = np.random.default_rng(seed)
    x, logits = random.uniform(size=(2, 1, 36)), random.normal(0, 3, (2, 3, 36))
    expected = -(x * np.log(expit(logits)) + (1 - x) * np.log(expit(-logits))).sum(axis=-1)
    np.testing.assert_allclose(bounded.surprise(np.float32(logits.reshape(6, 36)), np.float32(x)), expected, rtol=1e-4)


@pytest.fixture(scope="module")
def bounded():
    return tiny.fit(tiny.method("M2", value_range=(-1, 3)), epochs=0)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [((0, 255), 0.3), ((51, 204), 0.3 * 0.6**2 / 0.8), ((102, 153), 0.3 * 0.2**2 / 0.8), ((128, 128), 0)],
)
def test_noise_is_a_share_of_the_value_range_that_falls_with_the_contrast(levels, expected):
    x = np.resize(np.uint8(levels), (tiny.SIZE, *tiny.SHAPE))
    model = tiny.fit(tiny.method("SGAN"), (x, tiny.pool()[1]), epochs=0)
    noise = np.array(model.noisy(keras.ops.zeros((500, *tiny.SHAPE)))) / 255
    assert (noise.mean(), noise.std()) == pytest.approx((0, expected), abs=0.03 * expected + 1e-6)


def test_large_images_need_few_weights_and_few_decodings():
    shape = (224, 224, 3)
    assert generative.generator(32, 0, shape, convolutional=True).count_params() < 1e6
    assert generative.reader(shape, convolutional=True).count_params() < 3e6
    assert (bounds.affordable(10, shape), bounds.affordable(10, (64, 64, 3))) == (3, 10)


@pytest.mark.parametrize(
    ("name", "setting", "build", "message"),
    [
        ("SGAN", "generator", lambda: dense((100,), tiny.SHAPE), f"codes of {LATENT} numbers.*takes \\(100,\\)"),
        ("M2", "decoder", lambda: dense((LATENT,), tiny.SHAPE), f"codes of {LATENT + 3} numbers"),
        ("SGAN", "generator", lambda: dense((LATENT,), (5, 5)), "must return the shape"),
        (
            "M1",
            "decoder",
            lambda: keras.Sequential([dense((LATENT,), tiny.SHAPE), layers.Activation("sigmoid")]),
            "remove",
        ),
        ("M1", "classifier", lambda: keras.Sequential([dense((LATENT,), (3,)), layers.Softmax()]), "remove"),
        ("M2", "encoder", lambda: dense((5,), (4,)), "fails on examples"),
        ("BiGAN", "discriminator", lambda: dense(tiny.SHAPE, (1,)), "vector of features"),
        ("SGAN", "generator", lambda: "small", "must be a keras.Model"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(name, setting, build, message):
    with pytest.raises(kerasssl.InputError, match=message):
        tiny.fit(tiny.method(name, **{setting: build()}), epochs=0)


def test_own_networks_are_trained_and_saved(tmp_path):
    generator, discriminator = dense((LATENT + 3,), tiny.SHAPE[:2]), dense(tiny.SHAPE, (4,))
    before = [tiny.values(each.weights) for each in (generator, discriminator)]
    model = tiny.fit(tiny.method("TripleGAN", generator=generator, discriminator=discriminator), epochs=1)
    assert not any(map(tiny.same, before, (tiny.values(each.weights) for each in (generator, discriminator))))
    model.save(tmp_path / "model.keras")
    assert np.array_equal(keras.saving.load_model(tmp_path / "model.keras").sample(3, seed=0), model.sample(3, seed=0))


@pytest.mark.parametrize("name", ["M2", "CatGAN", "TripleGAN"])
def test_at_weight_zero_the_classifier_learns_from_labels_alone(name):
    def weights(unlabeled_seed):
        model = tiny.method(name, unlabeled_weight=0, views="images")
        model.network.layers[1].trainable = False  # BatchNorm would see the pool
        return tiny.values(tiny.fit(model, tiny.pool(unlabeled_seed), epochs=1).network.weights)

    assert tiny.same(weights(1), weights(2))
