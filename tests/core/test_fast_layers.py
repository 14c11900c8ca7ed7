"""The fast calls compute what Keras's own do, but for bfloat16's rounding."""

import keras
import numpy as np
import processes
import pytest
import tensorflow as tf
import tiny
from hypothesis import given
from hypothesis import strategies as st
from keras import layers
from scipy import stats

import kerasssl
from kerasssl import hardware
from kerasssl.core import backend
from kerasssl.core.backend import fast_layers, feature_maps, winograd, xla
from kerasssl.core.backend.feature_maps import FeatureMap

needs_bfloat16 = pytest.mark.skipif(not hardware.cpu_has_bfloat16(), reason="this CPU does not multiply bfloat16")
SHAPE = (18, 20, 3)
X = np.random.default_rng(0).normal(size=(96, *SHAPE)).astype("float32")
Y = np.where(np.arange(96) < 48, np.arange(96) % 3, -1)


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(fast_layers, "FEWEST_PRODUCTS", 1)
    monkeypatch.setattr(feature_maps, "FEWEST_COMPILED", 2**17)


class RawSum(keras.Layer):
    """A user's layer in TensorFlow's own operations, which fail on two types or layouts."""

    def call(self, x):
        return x + tf.ones(x.shape[1:]) * tf.range(x.shape[2], dtype="float32")[:, None]


def every_layer():
    keras.utils.set_random_seed(0)
    inputs = keras.Input(SHAPE)
    stem = layers.Conv2D(16, 3, padding="same")(inputs)
    x = layers.LeakyReLU(0.2)(layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same", use_bias=False)(stem)))
    x = layers.MaxPooling2D()(layers.ReLU()(layers.Add()([stem, x])))
    short = layers.Conv2D(16, (3, 2), strides=2, activation="relu")(layers.ZeroPadding2D()(x))
    x = layers.BatchNormalization(trainable=False, moving_mean_initializer="ones")(layers.Conv2D(16, 1)(short))
    x = layers.Activation("relu")(layers.BatchNormalization(scale=False)(layers.Add()([x, RawSum()(short)])))
    x = layers.ReLU(6.0)(layers.Conv2D(16, 3, strides=2, padding="same", activation="tanh")(x))
    return keras.Model(inputs, layers.Dense(3)(layers.Flatten()(x)))


def changes(method=kerasssl.Supervised, **options):
    """What one step does to each weight."""
    model = method(every_layer(), views="none", seed=0, weight_decay=0, average_decay=0)
    model.compile(keras.optimizers.SGD(1.0), **options)
    before = tiny.values(model.network.weights)
    model.fit(X, Y, 32, steps_per_epoch=1, verbose=0)
    return model, [after - first for after, first in zip(tiny.values(model.network.weights), before, strict=True)]


@needs_bfloat16
def test_a_step_in_bfloat16_is_the_float32_step_but_for_rounding(at_any_size):
    (model, found), (_, expected) = changes(), changes(auto_bfloat16=False)
    errors = [
        np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(found, expected, strict=True) if abs(b).max() > 1e-5
    ]
    assert len(errors) > 15 and 1e-3 < max(errors) < 0.15
    assert not any("call" in vars(layer) for layer in model.network.layers)
    np.testing.assert_allclose(model.predict(X, verbose=0), model.predictor(X), atol=1e-4)


def test_the_step_stays_float32_when_asked_and_a_file_remembers_that(at_any_size, tmp_path):
    (model, found), (_, expected) = changes(auto_bfloat16=False), changes(run_eagerly=True)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
    model.save(tmp_path / "model.keras")
    assert not keras.saving.load_model(tmp_path / "model.keras", {"RawSum": RawSum}).auto_bfloat16


def test_small_convolutions_stay_float32():
    assert tiny.same(changes()[1], changes(auto_bfloat16=False)[1])


@needs_bfloat16
def test_a_gradient_by_a_feature_map_or_in_float32_is_the_true_one(at_any_size):
    first, second = layers.Conv2D(16, 3), layers.Conv2D(16, 3)
    network = keras.Sequential([keras.Input((8, 8, 16)), first, second])
    x = np.random.default_rng(0).normal(size=(16, 8, 8, 16)).astype("float32")

    @tf.function(autograph=False)
    def gradients():
        with fast_layers.fast_layers(network, synchronized=False), fast_layers.narrowing("float32"):
            rounded = backend.input_gradient(second, first(x))
            with backend.in_float32():
                return rounded, backend.input_gradient(second, first(x))

    (rounded, exact), expected = gradients(), backend.input_gradient(second, first(x))
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert 1e-4 < np.abs(rounded - expected).max() < 0.05


def convolution_gradients(convolve, x, kernel, by_outputs):
    with tf.GradientTape() as tape:
        tape.watch([x, kernel])
        outputs = convolve(x, kernel)
    return [np.float32(gradient) for gradient in tape.gradient(outputs, [x, kernel], by_outputs)]


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 3))
def test_winograds_gradients_are_the_convolutions(height, width, groups):
    shapes = (groups, height, width, 2, 3), (3, 3, 1, 3, 4), (groups, height, width, 2, 4)
    x, kernel, by_outputs = (tf.random.stateless_normal(shape, (0, n)) for n, shape in enumerate(shapes))
    expected = convolution_gradients(lambda *both: tf.nn.conv3d(*both, [1] * 5, "SAME"), x, kernel, by_outputs)
    for found, exact in zip(winograd.gradients(x, kernel, by_outputs), expected, strict=True):
        np.testing.assert_allclose(found, exact, atol=1e-3)


@needs_bfloat16
@pytest.mark.parametrize("size", [(4, 4), (7, 8)])
def test_in_bfloat16_they_are_off_by_two_percent(size):
    shapes = (96, *size, 128), (3, 3, 128, 136), (96, *size, 136)
    tensors = [tf.random.stateless_normal(shape, (0, n)) for n, shape in enumerate(shapes)]
    expected = convolution_gradients(lambda *both: tf.nn.conv2d(*both, 1, "SAME"), *tensors)
    rounded = (tf.cast(tensor, "bfloat16") for tensor in tensors)
    found = convolution_gradients(lambda x, kernel: FeatureMap(x).convolved(kernel, (1, 1), "SAME").plain, *rounded)
    for gradient, exact in zip(found, expected, strict=True):
        assert 0.005 < np.linalg.norm(gradient - exact) / np.linalg.norm(exact) < 0.025


def test_much_noise_at_once_is_normal_and_finite():
    noise = np.array(backend.normal_like(tf.zeros((4, xla.FEWEST_FUSED)), keras.random.SeedGenerator(0)))
    assert stats.kstest(noise.ravel(), "norm").statistic < 0.004
    ends = xla.compiled(xla._normal_quantiles, tf.constant([0, 1 - 2**-23]))
    np.testing.assert_allclose(ends, stats.norm.ppf([2**-24, 1 - 2**-24]), rtol=0.01)


@pytest.mark.parametrize("lanes", [1, 2, 3, 6])
def test_lanes_hold_the_same_pixel_of_several_examples(lanes):
    features = FeatureMap(tf.constant(X[:6])).in_lanes(2).in_lanes(lanes)
    np.testing.assert_array_equal(features.values[0, 4, 5 * lanes : 6 * lanes], X[:lanes, 4, 5])
    np.testing.assert_array_equal(features.plain, X[:6])


@pytest.mark.parametrize(
    ("flags", "environment", "expected"),
    [
        ("avx2 avx512_bf16", {}, True),
        ("avx2 avx512f", {}, False),
        ("amx_bf16", {"ONEDNN_MAX_CPU_ISA": "avx512_core_bf16"}, True),
        ("avx512_bf16", {"ONEDNN_MAX_CPU_ISA": "AVX2"}, False),
        ("avx512_bf16", {"DNNL_MAX_CPU_ISA": "AVX512_CORE_VNNI"}, False),
        ("avx512_bf16", {"TF_ENABLE_ONEDNN_OPTS": "0"}, False),
    ],
)
def test_bfloat16_needs_the_instructions_and_leave_to_use_them(flags, environment, expected, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(hardware.os, "environ", environment)
    assert hardware.cpu_has_bfloat16.__wrapped__() == expected


IN_A_SET_UP = """
import sys, tensorflow as tf
if sys.argv[1] == "replicas":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
import keras, numpy as np, kerasssl
from kerasssl.core.backend import feature_maps
feature_maps.FEWEST_COMPILED = 2**18
y = np.arange(256) % 2
x = np.uint8(np.random.default_rng(0).uniform(0, 100, (256, 32, 32, 3)) + 150 * np.eye(3)[y, None, None])
with strategy.scope():
    keras.utils.set_random_seed(0)
    model = kerasssl.Supervised(kerasssl.networks.convnet((32, 32, 3), 2))
    model.compile(steps_per_execution=2)
losses = model.fit(x, y, 128, epochs=2, steps_per_epoch=6, verbose=0).history["supervised_loss"]
assert losses[1] < losses[0] < np.log(2), losses  # falling, and below chance
"""


@pytest.mark.slow
@pytest.mark.parametrize(("set_up", "workers"), [("replicas", 1), ("workers", 2)])
def test_compiled_views_and_fast_layers_train_on_several_devices(set_up, workers):
    """The contract's networks and images are too small to reach either."""
    processes.finish(processes.start("-c", IN_A_SET_UP, set_up, workers=workers))
