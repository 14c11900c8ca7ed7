"""What every method in the registry must do. `test_set_ups.py` holds the part about devices and backends."""

from typing import Literal, get_args, get_origin

import keras
import numpy as np
import onnxruntime
import pytest
import tiny

import kerasssl
from kerasssl.core import backend
from kerasssl.core.copies import layers_of
from kerasssl.core.settings import Fraction
from kerasssl.core.state import Average
from kerasssl.registry import METHODS

pytestmark = pytest.mark.parametrize("name", METHODS)


def trained(name, data=None, **settings):
    return tiny.values(tiny.fit(tiny.method(name, **settings), data).trainable_weights)


def test_only_the_baseline_ignores_unlabeled_data(name):
    assert tiny.same(trained(name), trained(name)), "a run must be repeatable for this test to mean anything"
    assert tiny.same(trained(name), trained(name, tiny.pool(2, name))) == (name == "Supervised")


def test_unlabeled_data_reaches_the_loss_and_not_only_batch_norm(name):
    def weights(unlabeled_seed, seed):
        model = tiny.method(name, views="images", seed=seed)
        model.network.layers[1].trainable = False  # puts BatchNorm in inference mode
        return tiny.values(tiny.fit(model, tiny.pool(unlabeled_seed, name)).trainable_weights)

    # In so few steps, a method that adopts only trusted guesses may by chance adopt none.
    assert all(tiny.same(weights(1, seed), weights(2, seed)) for seed in range(4)) == (name == "Supervised")


def test_teachers_get_no_gradient(name, monkeypatch):
    model, gradients, leaks = tiny.method(name), backend.gradients, []

    def also_by_teachers(function, variables):
        teachers = [w for layer in layers_of(model) if isinstance(layer, Average) for w in layer.trainable_weights]
        assert not {id(w) for w in teachers} & {id(w) for w in variables}
        others = [w for w in model.trainable_weights if id(w) not in map(id, variables)] if teaching else []
        found, logs = gradients(function, [*variables, *teachers, *others])
        leaks.extend(np.abs(gradient).max() for gradient in found[len(variables) :])
        return found[: len(variables)], logs

    teaching = "teacher" in model.players
    monkeypatch.setattr(backend, "gradients", also_by_teachers)
    tiny.fit(model)
    assert max(leaks, default=0) == 0


def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path):
    unbroken = tiny.fit(tiny.method(name), epochs=4)
    tiny.fit(tiny.method(name), epochs=4, callbacks=[tiny.StopAfter(2), kerasssl.Checkpoint(tmp_path)])
    resumed = tiny.fit(tiny.method(name), epochs=4, callbacks=[kerasssl.Checkpoint(tmp_path)])
    assert resumed.history.epoch == [2, 3]
    assert tiny.same(tiny.state(resumed), tiny.state(unbroken))


def test_a_keras_file_keeps_the_state_and_goes_on_alike(name, tmp_path):
    model = tiny.fit(tiny.method(name), epochs=3, callbacks=[tiny.StopAfter(2)])
    model.save(tmp_path / "method.keras")
    loaded = keras.saving.load_model(tmp_path / "method.keras")
    assert tiny.same(tiny.state(loaded), tiny.state(model))
    for each in (model, loaded):
        tiny.fit(each, epochs=3, initial_epoch=2)
    assert tiny.same(tiny.state(loaded), tiny.state(model))


def test_the_onnx_export_matches_the_predictor(name, tmp_path):
    x, y = tiny.pool(name=name)
    pixels = np.uint8(np.round(x * 255))
    model = tiny.fit(tiny.method(name), (np.float32(pixels / 255), y), compile={})
    assert all(type(layer).__module__.startswith("keras.") for layer in layers_of(model.predictor))
    kerasssl.export.to_onnx(model, tmp_path / "model.onnx")
    expected = model.predictor(np.float32(pixels / 255))
    output, expected = ("probabilities", keras.ops.softmax(expected)) if model.classifies else ("embedding", expected)
    rgb = pixels.repeat(3 // pixels.shape[-1], -1)
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run([output], {"image": rgb})
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_registry_describes_it(name):
    cls, entry = getattr(kerasssl, name), METHODS[name]
    assert cls.classifies == (entry.takes != "encoder")
    assert len(cls.kinds) == {"images": 1, "continuous": 2, "any": 3}[entry.inputs]
    assert cls.__doc__ and cls.__doc__ != cls.__mro__[1].__doc__
    assert len(cls.__mro__) <= len(kerasssl.Rounds.__mro__) + 1 + issubclass(cls, kerasssl.Rounds)


@pytest.mark.slow
def test_it_trains_on_each_kind_of_data_that_it_claims(name):
    _, y = tiny.pool()
    tokens = np.random.default_rng(0).integers(1, 9, (tiny.SIZE, 7))
    for kind, x, first in [
        ("vectors", np.float32(tokens), keras.layers.Dense(4)),
        ("tokens", tokens, keras.layers.Embedding(9, 4)),
    ]:
        layers = [keras.Input((7,)), first, keras.layers.Flatten(), keras.layers.Dense(6), keras.layers.Dense(3)]
        model = getattr(kerasssl, name)(keras.Sequential(layers))
        if kind in model.kinds:
            assert np.isfinite(tiny.fit(model, (x, y)).predict(x, verbose=0)).all() and model.spec.kind == kind
        else:
            with pytest.raises(kerasssl.InputError, match=f"not on {kind}"):
                tiny.fit(model, (x, y))


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "jit_compile"), [("mixed_bfloat16", True), ("mixed_float16", False)])
def test_it_trains_in_16_bits(name, policy, jit_compile):
    keras.config.set_dtype_policy(policy)
    try:
        model = tiny.method(name)
        before = tiny.values(model.network.trainable_weights)
        tiny.fit(model, steps_per_epoch=8, compile={"jit_compile": jit_compile, "steps_per_execution": 4})
    finally:
        keras.config.set_dtype_policy("float32")
    assert np.isfinite(model.history.history["loss"]).all()
    assert not tiny.same(before, tiny.values(model.network.trainable_weights))


class Shrink(keras.Layer):
    def objective(self, method, batch):
        return {"shrink_loss": keras.ops.sum(keras.ops.square(method.network.trainable_weights[0]))}


def other_values(key, kind, default):
    if key in (special := {"views": "none", "seed": 1, "terms": [Shrink()]}):
        return [special[key]]
    if keras.Model in get_args(kind):
        return [tiny.network()]
    if get_origin(kind) is Literal or kind is bool:
        return [option for option in get_args(kind) or (True, False) if option != default]
    if isinstance(default, tuple):
        return [tuple(value / 2 if isinstance(value, float) else value + 1 for value in default)]
    if isinstance(default, int):
        return [default + 1, 2]
    return [default / 10, 0.9 if kind is Fraction else default * 10] if default else [0.5]


@pytest.mark.slow
def test_every_setting_changes_the_result(name):
    cls, known = getattr(kerasssl, name), {}
    kinds, small = cls.setting_types(), tiny.of_family(name, "settings")
    del kinds["value_range"]  # a fact of the data, which a weak view does not need; tests/core checks its use

    def result(**settings):
        return tiny.values(tiny.fit(tiny.method(name, **settings), epochs=3).predictor.weights)

    def matters(key, context):
        if (label := str(context)) not in known:
            known[label] = result(**context)
        default = small.get(key, getattr(cls, key))
        changes = tiny.of_family(name, "other_values").get(key) or other_values(key, kinds[key], default)
        return any(not tiny.same(known[label], result(**context | {key: value})) for value in changes)

    # A setting may need a variant switched on, or the views of images, to have any effect.
    switches = [key for key, kind in kinds.items() if kind is bool or get_origin(kind) is Literal]
    contexts = [{}, {"views": "images"}]
    contexts += [{key: value} for key in switches for value in other_values(key, kinds[key], getattr(cls, key))]
    contexts += [{"views": "images", "seed": seed} for seed in range(1, 5)]  # or a guess that happens to be trusted
    assert [key for key in kinds if not any(matters(key, context) for context in contexts)] == []
