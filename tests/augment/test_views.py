import operator

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

import kerasssl
from kerasssl.augment import CropAndJitter, MaskTokens, Perturb, RandAugment, Shift
from kerasssl.augment import operations as op
from kerasssl.augment.dealing import deal
from kerasssl.augment.geometry import Move, sources
from kerasssl.core.backend.xla import FEWEST_FUSED

PIXELS = np.random.default_rng(0).triangular(30, 60, 220, (2, 80, 96, 3)).astype("uint8")
GREY = (128, 128, 128)


def sheared(image, slope):
    return image.transform(image.size, Image.AFFINE, (1, slope, -slope * image.height / 2, 0, 1, 0), fillcolor=GREY)


@pytest.mark.parametrize(
    ("ours", "amount", "pillows", "levels"),
    [
        (op.brightness, 0.4, lambda image: ImageEnhance.Brightness(image).enhance(0.4), 1),
        (op.color, 0.4, lambda image: ImageEnhance.Color(image).enhance(0.4), 1.5),
        (op.contrast, 0.4, lambda image: ImageEnhance.Contrast(image).enhance(0.4), 1.5),
        (op.sharpness, 0.4, lambda image: ImageEnhance.Sharpness(image).enhance(0.4), 1.5),
        (op.posterize, 4.7, lambda image: ImageOps.posterize(image, 4), 0.01),
        (op.solarize, 0.5, lambda image: ImageOps.solarize(image, 128), 0.01),
        (lambda x, _: op.auto_contrast(x), 0, ImageOps.autocontrast, 1),
        (lambda x, _: op.equalize(x), 0, ImageOps.equalize, 9),  # Pillow rounds its step down to whole pixels
        (op.rotate, 20, lambda image: image.rotate(20, fillcolor=GREY), 0.5),
        (op.shear_x, 0.23, lambda image: sheared(image, 0.23), 0.5),
        (op.translate_y, 0.1, lambda image: image.rotate(0, translate=(0, -8), fillcolor=GREY), 0.5),
    ],
)
def test_operations_agree_with_pillow(ours, amount, pillows, levels):
    found = np.array(ours(tf.constant(PIXELS / 255, "float32"), tf.fill((2, 1, 1, 1), float(amount)))) * 255
    expected = np.stack([pillows(Image.fromarray(image)) for image in PIXELS])
    assert np.quantile(np.abs(found - expected)[:, 1:-1, 1:-1], 0.995) <= levels


@settings(max_examples=8)
@given(
    st.sampled_from([Shift, RandAugment, CropAndJitter]),
    st.tuples(st.integers(1, 20), st.integers(1, 70), st.integers(1, 70)),
    st.sampled_from([(), (1,), (3,), (4,)]),
    st.sampled_from([(0, 255), (-1, 1)]),
)
def test_image_views_keep_shape_and_range(view, size, channels, value_range):
    x = np.random.default_rng(0).uniform(*value_range, size + channels).astype("float32")
    found = np.array(view(value_range, "all", seed=0)(x))
    assert found.shape == x.shape
    assert value_range[0] - 1e-3 <= found.min() and found.max() <= value_range[1] + 1e-3


@pytest.mark.parametrize("view", [RandAugment, CropAndJitter])
def test_each_image_gets_its_own_draw_at_any_batch_size(view):
    x, layer = np.repeat(np.float32(PIXELS[:1, :64, :64]), 30, axis=0), view(seed=0)
    found = tf.function(layer, input_signature=[tf.TensorSpec((None, 64, 64, 3))])(x).numpy()
    assert len(np.unique(found, axis=0)) == 30
    np.testing.assert_array_equal(layer(x, training=False), x)


@pytest.mark.parametrize(
    ("ours", "pillows"), [(op.auto_contrast, ImageOps.autocontrast), (op.equalize, ImageOps.equalize)]
)
def test_a_sample_of_a_large_image_gives_nearly_its_statistics(ours, pillows):
    image = Image.fromarray(PIXELS[0, :20, :20]).resize((224, 224))
    found = np.array(ours(tf.constant(np.array(image)[None] / 255, "float32")))[0] * 255
    assert np.abs(found - pillows(image)).mean() < 4


@given(st.lists(st.tuples(st.sampled_from([0.0, 90.0, -90.0]), st.integers(-3, 3), st.integers(-3, 3)), max_size=3))
def test_moves_made_as_one_equal_moves_made_in_turn(amounts):
    moves = [Move(degrees, across=across / 8, down=down / 8) for degrees, across, down in amounts]
    image = expected = np.arange(1, 65, dtype="float32").reshape(1, 8, 8, 1)
    for move in moves:
        expected = op.warp(expected, move)
    (rows, columns), inside = sources((8, 8), moves)
    np.testing.assert_array_equal(np.where(inside, image[0, np.int32(rows), np.int32(columns), 0], op.GREY), expected)


@pytest.mark.parametrize("value_range", [(0, 255), (-255, 510)])
def test_rand_augment_without_operations_is_the_weak_view(value_range):
    found = RandAugment(value_range, "all", operations=0, cutout=0, seed=0)(PIXELS[:, :9, :14])
    np.testing.assert_array_equal(found, Shift(value_range, "all", seed=0)(PIXELS[:, :9, :14]))


def test_rand_augment_gives_each_image_one_of_its_fourteen_operations():
    x = np.float32(np.tile(PIXELS[:1, :12, :12], (140, 1, 1, 1))) / 255
    found = np.array(RandAugment((0, 1), shift=0, operations=1, cutout=0, seed=0)(x))
    unchanged, only_old_values = (found == x).all(axis=(1, 2, 3)), np.isin(found, [*x[0].flat, 0.5]).all(axis=(1, 2, 3))
    assert 10 <= unchanged.sum() < 35, "the identity, and small moves"
    assert 60 <= only_old_values.sum() < 72, "those, larger moves, and a few that posterize or solarize nothing"


def test_compiled_views_equal_plain_ones(monkeypatch):
    x = np.tile(PIXELS[:, :30, :30], (14, 1, 1, 1))
    assert x.size > FEWEST_FUSED
    compiled = np.array(RandAugment(flips="all", seed=0)(x))
    monkeypatch.setattr(kerasssl.core.backend, "fusing", lambda _: operator.call)
    assert np.mean(np.abs(compiled - RandAugment(flips="all", seed=0)(x)) > 2) < 0.002  # rounding may differ


def test_dealing_is_uniform_and_keeps_the_order_even_of_a_small_batch():
    view, x = Shift(seed=0), tf.reshape(tf.range(3.0), (3, 1, 1, 1))
    operations = [lambda x, n=n: x + 10 * n for n in range(5)]
    once = tf.function(lambda: tf.gather(*deal(x, tf.range(3), view.uniform(5, 1), operations))[:, 0, 0, 0])
    found = np.int32([once() for _ in range(1000)])
    assert (found % 10 == [0, 1, 2]).all()
    for image in found.T:
        np.testing.assert_allclose(np.bincount(image // 10), 200, atol=45)


@pytest.mark.parametrize(("flips", "corners"), [("none", 1), ("horizontal", 2), ("all", 4)])
def test_images_are_flipped_only_when_asked(flips, corners):
    x = np.zeros((64, 16, 16), "float32")
    x[:, 4, 4] = 255
    _, rows, columns = np.nonzero(Shift(flips=flips, seed=0)(x))
    assert len(set(zip(rows > 7, columns > 7, strict=True))) == corners
    assert set(np.minimum(rows, 15 - rows)) == {2, 3, 4, 5, 6}


def test_vectors_are_perturbed_on_each_features_own_scale():
    x = np.float32(np.random.default_rng(0).normal(size=(4000, 2)) * [1, 1000])
    np.testing.assert_allclose(np.std(Perturb(0.2, seed=0)(x) - x, axis=0), [0.2, 200], rtol=0.1)
    assert np.mean(np.array(Perturb(0, mask=0.3, seed=0)(x)) != x) == pytest.approx(0.3, abs=0.02)
    assert np.mean(np.array(MaskTokens(0.3, token=7, seed=0)(np.ones((400, 20), "int32"))) == 7) == pytest.approx(
        0.3, abs=0.02
    )


def test_masking_never_leaves_only_padding():
    assert np.array(MaskTokens(0.9, seed=0)(np.tile([5, 0, 0], (50, 1)))).any(axis=1).all()


def keras_cv_views():
    keras_cv = pytest.importorskip("keras_cv")
    return {"strong": [keras_cv.layers.RandAugment((0, 1)), keras_cv.layers.RandomCutout(0.5, 0.5)]}


@pytest.mark.parametrize(
    "views",
    [lambda: {"weak": keras.layers.RandomFlip(), "strong": keras.layers.RandomRotation(0.2)}, keras_cv_views],
    ids=["keras", "keras-cv"],
)
def test_other_libraries_layers_work_as_views(views, tmp_path):
    x, y = tiny.pool()
    x = x.repeat(3, axis=-1)
    model = kerasssl.FixMatch(kerasssl.networks.mlp(x.shape[1:], 3, (4,)), views=views())
    tiny.fit(model, (x, y), compile={}).save(tmp_path / "model.keras")
    assert np.isfinite(model.history.history["loss"]).all()
    assert not np.allclose(keras.saving.load_model(tmp_path / "model.keras").strong(x), x)
