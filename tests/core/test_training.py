"""A method as a Keras user meets it."""

import inspect

import keras
import numpy as np
import processes
import pytest
import reference as ref
import tensorflow as tf
import tiny
from keras import layers, ops

import kerasssl
from kerasssl import FixMatch, InputError, Supervised


def test_unlabeled_data_helps():
    """Two long clusters lie side by side, and the two labels alone suggest a boundary across both."""
    random = np.random.default_rng(0)
    classes = np.arange(400) % 2
    x = np.float32(np.c_[random.uniform(-1, 1, 400), classes - 0.5 + random.normal(0, 0.03, 400)])
    x[:2, 0] = -1, 1

    def accuracy(weight):
        keras.utils.set_random_seed(0)
        network = keras.Sequential([keras.Input((2,)), layers.Dense(32, "relu"), layers.Dense(2)])
        model = kerasssl.VAT(network, unlabeled_weight=weight, epsilon=0.4)
        model.compile(keras.optimizers.Adam(0.01), steps_per_execution=100)
        model.fit(x, np.where(np.arange(400) < 2, classes, -1), steps_per_epoch=600, verbose=0)
        return model.evaluate(x, classes, verbose=0, return_dict=True)["accuracy"]

    assert accuracy(0) < 0.9 < 0.99 < accuracy(1)


def test_a_step_is_gradient_descent_with_l2_on_kernels_only():
    x, y = ref.pool()
    network = ref.linear()
    kernel, bias = network.get_weights()
    errors = (ref.probabilities(network, x[:12]) - np.eye(3)[y[:12]]) / 12
    model = Supervised(network, views="none", weight_decay=0.5)
    model.compile(keras.optimizers.SGD(0.1))
    model.fit(x, y, batch_size=12, steps_per_epoch=1, verbose=0)
    np.testing.assert_allclose(network.get_weights()[0], kernel - 0.1 * (x[:12].T @ errors + 0.5 * kernel), atol=1e-5)
    np.testing.assert_allclose(network.get_weights()[1], bias - 0.1 * errors.sum(axis=0), atol=1e-5)


def test_an_epoch_is_a_pass_over_the_pool_and_schedules_span_the_run():
    model, seen = tiny.method("FixMatch", unlabeled_ratio=2), []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(float(model.progress)))
    for _ in range(2):
        tiny.fit(model, steps_per_epoch=None, callbacks=[watch])
    assert int(model.clock.step.numpy()) == 4 * tiny.SIZE // 8
    assert seen == [0.5, 1, 0.5, 1]


def test_guessing_leaves_the_running_statistics_alone():
    model, x = tiny.fit(tiny.method("FixMatch")), tiny.pool()[0]
    before = tiny.values(model.network.weights)
    model.guess(x)
    assert tiny.same(before, tiny.values(model.network.weights))
    model.forward(x)
    assert not tiny.same(before, tiny.values(model.network.weights))


def test_keras_callbacks_and_metrics_work(tmp_path):
    x, y = tiny.pool()
    model = tiny.method("MetaPseudoLabels")
    model.compile(
        loss="sparse_categorical_crossentropy", metrics=[keras.metrics.SparseTopKCategoricalAccuracy(2, "top2")]
    )
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.EarlyStopping("val_loss", min_delta=100, patience=1, restore_best_weights=True),
    ]
    tiny.fit(model, epochs=5, validation_data=(x, y), callbacks=callbacks)
    assert {"top2", "val_top2", "val_loss", "mask_rate"} < set(model.history.history)
    assert float(model.optimizer["teacher"].learning_rate) == pytest.approx(0.03 / 4)
    assert tiny.same(model.get_weights(), keras.saving.load_model(tmp_path / "1.keras").get_weights())


def test_evaluate_and_predict_use_the_predictor_on_labeled_examples():
    x, y = tiny.pool()
    model = tiny.fit(tiny.method("FixMatch"), epochs=4)
    logits = np.array(model.predictor(x))
    np.testing.assert_allclose(model.predict(x, batch_size=7, verbose=0), logits, atol=1e-5)
    expected = {"loss": ref.cross_entropy(y[:9], logits[:9]).mean(), "accuracy": (logits.argmax(1) == y)[:9].mean()}
    assert model.evaluate(x, y, batch_size=4, verbose=0, return_dict=True) == pytest.approx(expected, rel=1e-4)


def test_a_dataset_names_and_one_hot_labels_train_like_arrays():
    x, y = tiny.pool()
    expected = tiny.state(tiny.fit(tiny.method("FixMatch")))
    names, one_hot = np.array(["a", "b", "c", ""])[y], np.eye(4)[y][:, :3]
    for data in ([tf.data.Dataset.from_tensor_slices((x, y)).batch(5)], (x, one_hot), (np.float64(x), names)):
        model = tiny.fit(tiny.method("FixMatch"), data)
        assert tiny.same(tiny.state(model), expected)
    only_c = model.evaluate(x[y == 2], names[y == 2], verbose=0)
    assert only_c == model.evaluate(x[y == 2], y[y == 2], verbose=0)


def test_validation_split_hides_labels_of_each_class():
    model = tiny.fit(tiny.method("FixMatch"), validation_split=0.34)
    assert model.spec.label_counts == (2, 2, 2) and "val_accuracy" in model.history.history


class Subclassed(keras.Model):
    def __init__(self, width=4, **kwargs):
        super().__init__(**kwargs)
        self.hidden, self.pool = layers.Conv2D(width, 3, kernel_regularizer="l2"), layers.Flatten()
        self.norm, self.last = layers.BatchNormalization(), layers.Dense(3)

    def call(self, x):
        return self.last(self.pool(self.norm(self.hidden(x))))


def with_lambda_and_nested_model():
    return keras.Sequential([keras.Input(tiny.SHAPE), layers.Lambda(lambda x: ops.tanh(x)), tiny.network()])


@pytest.mark.parametrize(
    "build", [Subclassed, with_lambda_and_nested_model, lambda: keras.Sequential([layers.Flatten(), layers.Dense(3)])]
)
def test_any_keras_model_can_be_the_network(build, tmp_path):
    x, y = tiny.pool()
    model = tiny.fit(FixMatch(build(), weight_decay=0), (np.uint8(x * 255), y))
    assert ("penalty_loss" in model.history.history) == (build is Subclassed)
    model.save_weights(tmp_path / "model.weights.h5")
    other = FixMatch(build())
    other.load_weights(tmp_path / "model.weights.h5")
    np.testing.assert_array_equal(other.predictor(x), model.predictor(x))


def adapted(layer, x, *rest):
    layer.adapt(x)
    return keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype), layer, *rest, layers.Dense(3)])


def cube(x):
    return x**3


class Centring(keras.Model):
    """It has no config: arguments without defaults, a layer passed in, a list that grows late, and its own weight."""

    def __init__(self, first, centre):
        super().__init__()
        self.blocks, self.last, self.centre = [], layers.Dense(3), centre
        self.blocks += [first, layers.Dense(3)]

    def build(self, shape):
        self.gain = self.add_weight(shape[1:], "random_normal")

    def call(self, x):
        x = (x - self.centre) / 128 * self.gain
        for block in self.blocks:
            x = block(x)
        return self.last(x)


class Wired(keras.Model):
    def __init__(self, classes):
        inputs = keras.Input((4,))
        super().__init__(inputs, layers.Dense(classes)(inputs / 255))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: adapted(layers.Normalization(), np.float32(x)),
        lambda x: adapted(layers.IntegerLookup(), np.int32(x), layers.Embedding(257, 2), layers.Flatten()),
        lambda x: keras.Sequential([layers.Rescaling(1 / 255), layers.Dense(3, cube)]),
        lambda x: Centring(layers.Dense(3, "tanh"), 128),
        lambda x: Wired(3),
    ],
    ids=["normalization", "lookup", "own activation", "subclass", "functional subclass"],
)
def test_the_predictor_computes_what_the_network_does_on_the_arrays_of_fit(build):
    x, y = np.random.default_rng(0).integers(0, 256, (tiny.SIZE, 4), "uint8"), tiny.pool()[1]
    model = tiny.fit(FixMatch(build(x)), (x, y), epochs=1, steps_per_epoch=1)  # after one step the average is a copy
    np.testing.assert_allclose(model.predictor(x), model.network(x.astype(model.spec.input_dtype)), atol=1e-5)
    assert not {id(weight) for weight in model.predictor.weights} & {id(weight) for weight in model.network.weights}


def test_a_layer_with_state_outside_its_config_is_refused_and_a_retry_too():
    class Offset(keras.Layer):
        amount = 0

        def call(self, x):
            return x + self.amount

        def get_config(self):
            return {}

    model = FixMatch(keras.Sequential([keras.Input(tiny.SHAPE), tiny.network(), Offset()]))
    model.network.layers[-1].amount = 5
    for _ in range(2):
        with pytest.raises(InputError, match="other outputs"):
            tiny.fit(model)


def test_predicting_before_training_does_not_pin_the_untrained_network():
    model, x = tiny.method("FixMatch"), tiny.pool()[0]
    model.compile()
    model.predict(x, verbose=0)
    np.testing.assert_allclose(tiny.fit(model, epochs=6).predict(x, verbose=0), model.predictor(x), atol=1e-5)


def test_a_short_second_run_reaches_the_predictor():
    model = tiny.fit(tiny.method("Supervised"), epochs=1, steps_per_epoch=200, compile={})
    tiny.fit(model, epochs=1, steps_per_epoch=1)
    np.testing.assert_allclose(model.predictor.get_weights()[0], model.network.get_weights()[0], atol=1e-6)


def test_numbers_as_names_are_those_numbers():
    x, y = np.eye(12, dtype="float32"), np.arange(12)
    model = Supervised(keras.Sequential([keras.Input((12,)), layers.Dense(12, kernel_initializer="identity")]))
    tiny.fit(model, (x, y), epochs=1)
    assert model.evaluate(x, y.astype(str), verbose=0, return_dict=True)["accuracy"] == 1


def test_a_subclassed_network_trains_through_its_embedding():
    model = tiny.fit(kerasssl.SimMatch(Subclassed(), views="none"))
    assert np.abs(model.network.norm.moving_mean.numpy()).min() > 0


def test_a_saved_method_opens_after_a_bare_import(tmp_path):
    tiny.fit(tiny.method("FlexMatch", threshold=0.5)).save(tmp_path / "model.keras")
    code = "import sys, kerasssl; assert 'keras' not in sys.modules; import keras; "
    code += "print('threshold', keras.saving.load_model(sys.argv[1]).threshold)"
    assert "threshold 0.5" in processes.finish(processes.start("-c", code, tmp_path / "model.keras"))[0]


def test_settings_show_in_the_signature():
    assert inspect.signature(FixMatch).parameters["threshold"].default == 0.95
    assert "unlabeled_ratio" not in inspect.signature(Supervised).parameters


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: FixMatch(tiny.network(), treshold=0.5), "Did you mean threshold"),
        (lambda: FixMatch(tiny.network(), threshold=95), "from 0 to 1"),
        (lambda: FixMatch(tiny.network(), unlabeled_ratio=1.5), "whole number"),
        (lambda: FixMatch(tiny.network), "takes a keras.Model"),
        (lambda: FixMatch(tiny.network()).compile(loss="mse"), "own loss"),
        (lambda: tiny.method("MetaPseudoLabels").compile({"student": "sgd"}), "student, teacher"),
        (lambda: tiny.fit(tiny.method("FixMatch", views="photo")), "no preset"),
        (lambda: tiny.fit(tiny.method("FixMatch"), class_weight={0: 2}), "class_weight"),
        (lambda: tiny.fit(FixMatch(tiny.network(outputs=2))), "label 2, but the network has 2 outputs"),
        (lambda: tiny.fit(FixMatch(keras.Sequential([tiny.network(), layers.Softmax()]))), "final softmax"),
        (lambda: tiny.fit(FixMatch(ref.linear())), r"shape \(6, 6, 1\); it takes \(5,\)"),
        (lambda: tiny.fit(tiny.method("FixMatch"), (tiny.pool()[0], np.minimum(tiny.pool()[1], 0))), "two classes"),
        (lambda: tiny.fit(tiny.fit(tiny.method("FlexMatch")), tiny.pool(2)), "same examples"),
        (
            lambda: tiny.fit(tiny.method("FixMatch"), validation_data=(tiny.pool()[0][:, :5], tiny.pool()[1])),
            "trained on",
        ),
        (lambda: tiny.fit(tiny.method("FixMatch"), validation_data=(*tiny.pool(), np.ones(24))), "sample_weight"),
        (lambda: tiny.fit(tiny.method("FixMatch"), [iter([])]), "one array, a Pool"),
        (lambda: tiny.method("FixMatch").train_on_batch(*tiny.pool()), "whole pool"),
        (lambda: tiny.method("SimCLR").evaluate(*tiny.pool()), "encoder"),
    ],
)
def test_mistakes_are_named_before_training(action, cause):
    with pytest.raises(InputError, match=cause):
        action()


def test_the_value_range_reaches_the_strong_view():
    def trained(**settings):
        return tiny.fit(tiny.method("Supervised", views="images", **settings))

    wider = trained(value_range=(-1, 2))
    assert wider.spec.value_range == wider.strong.steps[0].value_range == (-1, 2)
    found, own = (np.concatenate([w.ravel() for w in model.network.get_weights()]) for model in (wider, trained()))
    assert np.abs(found - own).max() > 1e-4
