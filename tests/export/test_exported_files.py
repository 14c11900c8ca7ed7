import json
import subprocess
import sys

import keras
import numpy as np
import onnx
import presets
import pytest
import tensorflow as tf
import tiny
from hypothesis import example, given
from hypothesis import strategies as st
from keras import layers
from PIL import Image
from scipy.special import erfc, softmax
from test_manual import run_snippets

from kerasssl import Supervised
from kerasssl.data.images import resize
from kerasssl.errors import InputError
from kerasssl.export import chain, conversion, image_classifier, to_int8, to_onnx, to_saved_model
from kerasssl.export.runtime import OnnxClassifier, open_session
from kerasssl.networks.pretrained import load_backbone
from kerasssl.networks.stand_ins import stand_in_photos

NAMES = ("cat", "chien, âgé", "犬")


def photos(height, width, count=2):
    return np.random.default_rng(1).integers(0, 256, (count, height, width, 3), "uint8")


def as_in_training(images, size, mode="RGB"):
    resized = (Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC) for image in images)
    return np.array([image.convert(mode) for image in resized], "float32")


def run(path, **inputs):
    session = open_session(path)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)


def small_network():
    return keras.Sequential([keras.Input((4,)), layers.Dense(3)])


def on_backbone(backbone):
    return chain(backbone.model, keras.Sequential([keras.Input(backbone.model.output.shape[1:]), layers.Dense(3)]))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A DINOv2 classifier, and a folder where it was saved, reloaded and exported."""
    folder = tmp_path_factory.mktemp("exported")
    presets.transformer(folder / "preset")
    network = on_backbone(load_backbone(folder / "preset"))
    image_classifier(network, NAMES).save(folder / "model.keras")
    to_onnx(keras.saving.load_model(folder / "model.keras"), folder / "model.onnx", NAMES)
    return network, folder


@pytest.mark.parametrize(("height", "width", "count"), [(12, 12, 1), (5, 31, 3), (200, 150, 2)])
def test_onnx_takes_any_size_and_resizes_as_training_did(exported, height, width, count):
    network, folder = exported
    classifier, images = OnnxClassifier(folder / "model.onnx"), photos(height, width, count)
    assert (classifier.class_names, classifier.image_size) == (NAMES, (12, 12))
    expected = softmax(network(as_in_training(images, (12, 12))), axis=1)
    np.testing.assert_allclose(classifier(images), expected, atol=2e-3)
    assert classifier(images[:0]).shape == (0, 3)


def test_the_graph_is_valid_and_its_layer_norms_are_fused(exported):
    proto = onnx.load(exported[1] / "model.onnx")
    onnx.checker.check_model(proto, full_check=True)
    assert [value.name for value in proto.graph.input] == ["image"]
    assert [value.name for value in proto.graph.output] == ["probabilities", "embedding"]
    kinds = [node.op_type for node in proto.graph.node]
    assert kinds.count("LayerNormalization") == 2 * presets.DEPTH + 1
    assert kinds.count("Mul") == 1 + 2 * presets.DEPTH  # the pixels' scale and GELU's two: no other scale is left
    assert {node.domain for node in proto.graph.node} == {""}


@pytest.fixture(scope="module")
def resizing(tmp_path_factory):
    """A model whose embedding is the resized image."""
    network = keras.Sequential([keras.Input((9, 14, 3)), layers.Flatten(), layers.Dense(2)])
    return open_session(to_onnx(network, tmp_path_factory.mktemp("resizing") / "model.onnx"))


@given(st.integers(1, 60), st.integers(1, 60))
@example(9, 14)
@example(9, 40)
@example(40, 14)
@example(1000, 750)
def test_onnx_resizes_as_the_library_does(resizing, height, width):
    images = photos(height, width)
    expected = np.array([resize(Image.fromarray(image), (9, 14)).ravel() for image in images])
    error = np.abs(resizing.run(["embedding"], {"image": images})[0] - expected)
    assert error.max() <= 2 and np.mean(error > 0) < 0.05  # ties round either way, twice


def test_the_keras_file_and_the_saved_model_load_without_kerasssl(exported):
    network, folder = exported
    to_saved_model(network, folder / "serving", NAMES)
    code = """if True:
        import json, sys, keras, numpy, tensorflow as tf
        image = numpy.full((1, 30, 7, 3), 90, "uint8")
        loaded = tf.saved_model.load(sys.argv[1] + "/serving")
        outputs = loaded.signatures["serving_default"](image=image), keras.saving.load_model(sys.argv[2])(image)
        assert not {"kerasssl", "keras_hub"} & set(sys.modules)
        print(json.dumps([each["probabilities"].numpy().tolist() for each in outputs]))"""
    result = python("-c", code, folder, folder / "model.keras")
    assert result.returncode == 0, result.stderr
    expected = softmax(network(np.full((1, 12, 12, 3), 90, "float32")), axis=1)
    np.testing.assert_allclose(json.loads(result.stdout), [expected, expected], atol=1e-5)
    metadata = json.loads((folder / "serving/assets.extra/kerasssl.json").read_bytes())
    assert metadata == {"class_names": list(NAMES), "image_size": [12, 12]}


def test_the_runtime_works_without_tensorflow(exported):
    code = """if True:
        import sys, numpy
        sys.modules.update(keras=None, tensorflow=None)
        from kerasssl.export.runtime import OnnxClassifier
        print(OnnxClassifier(sys.argv[1])(numpy.zeros((3, 5, 5, 3), "uint8")).shape)"""
    assert python("-c", code, exported[1] / "model.onnx").stdout.strip() == "(3, 3)"


def test_the_runtime_refuses_other_files_and_float_images(exported, tmp_path):
    to_onnx(small_network(), tmp_path / "vectors.onnx")
    (tmp_path / "text.onnx").write_text("words")
    for name, message in [("lost", "no model file"), ("text", "not an ONNX"), ("vectors", "not an image classifier")]:
        with pytest.raises(InputError, match=message):
            OnnxClassifier(tmp_path / f"{name}.onnx")
    with pytest.raises(InputError, match="uint8"):
        OnnxClassifier(exported[1] / "model.onnx")(photos(12, 12) / 255)


@pytest.mark.parametrize(("name", "shape"), [("Supervised", (6, 6)), ("SimCLR", (6, 6, 1))])
def test_a_method_exports_its_predictor_with_its_grey_and_its_value_range(tmp_path, name, shape):
    x, y = tiny.pool()
    method = tiny.fit(tiny.method(name), (2 * x.reshape(-1, *shape) - 1, y), epochs=1)
    images = photos(9, 14)
    outputs = run(to_onnx(method, tmp_path / "model.onnx"), image=images)
    expected = method.predictor(as_in_training(images, (6, 6), "L")[..., None] / 127.5 - 1)
    if method.classifies:
        np.testing.assert_allclose(outputs["probabilities"], softmax(expected, axis=1), atol=1e-3)
        assert outputs["embedding"].shape == (2, 8)
    else:
        assert list(outputs) == ["embedding"]
        np.testing.assert_allclose(outputs["embedding"], expected, atol=1e-3)


class Attentive(keras.Model):
    def __init__(self):
        super().__init__()
        self.embed, self.attend = layers.Embedding(9, 8), layers.MultiHeadAttention(2, 4)
        self.norm, self.hidden, self.last = layers.LayerNormalization(), layers.Dense(5, "gelu"), layers.Dense(3)

    def call(self, tokens):
        x = self.embed(tokens)
        return self.last(keras.ops.mean(self.hidden(self.norm(x + self.attend(x, x))), axis=1))


def test_a_subclassed_token_model_needs_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "LARGE", 20)
    network, tokens = Attentive(), np.random.default_rng(0).integers(0, 9, (5, 7), "int32")
    with pytest.raises(InputError, match="sample"):
        to_onnx(network, tmp_path / "model.onnx")
    outputs = run(to_onnx(network, tmp_path / "model.onnx", sample=tokens), input=tokens)
    loaded = tf.saved_model.load(str(to_saved_model(network, tmp_path / "serving", sample=tokens)))
    for probabilities in (outputs["probabilities"], loaded.serve(tokens)["probabilities"]):
        np.testing.assert_allclose(probabilities, softmax(network(tokens), axis=1), atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [layers.LSTM(4, activation="gelu")],
        lambda: [layers.SeparableConv1D(4, 3), layers.BatchNormalization(), layers.Dropout(0.5), layers.Flatten()],
        lambda: [layers.LayerNormalization(axis=1, gamma_initializer="random_normal"), layers.Flatten()],
    ],
    ids=["gelu in a loop", "convolution", "layer norm over time"],
)
def test_signal_networks_export_with_large_weights_kept_aside(tmp_path, monkeypatch, make):
    monkeypatch.setattr(conversion, "LARGE", 1)
    network = keras.Sequential([keras.Input((5, 5)), *make(), layers.Dense(3)])
    x = np.random.default_rng(1).normal(size=(4, 5, 5)).astype("float32")
    outputs = run(to_onnx(network, tmp_path / "model.onnx"), input=x)
    np.testing.assert_allclose(outputs["probabilities"], softmax(network(x), axis=1), atol=1e-5)


def test_a_constant_tensor_kept_by_a_layer_is_stored(tmp_path):
    """keras-hub's ViT keeps its position indices this way."""
    offsets = tf.range(500.0)
    network = keras.Sequential([keras.Input((500,)), layers.Lambda(lambda x: x + offsets), layers.Dense(3)])
    outputs = run(to_onnx(network, tmp_path / "model.onnx"), input=np.zeros((1, 500), "float32"))
    np.testing.assert_array_equal(outputs["embedding"][0], offsets)


def test_erfc_outside_gelu(tmp_path):
    network = keras.Sequential([keras.Input((4,)), layers.Lambda(tf.math.erfc), layers.Dense(3)])
    x = np.array([[-2, -0.3, 0, 1.5]], "float32")
    np.testing.assert_allclose(run(to_onnx(network, tmp_path / "m.onnx"), input=x)["embedding"], erfc(x), atol=1e-6)


def test_mixed_precision_exports_as_float32_and_is_left_as_it_was(tmp_path):
    network = keras.Sequential([keras.Input((4,)), layers.Dense(3, "softmax", dtype="mixed_bfloat16")])
    x = np.random.default_rng(1).normal(size=(2, 4)).astype("float32")
    outputs = run(to_onnx(network, tmp_path / "model.onnx"), input=x)
    np.testing.assert_allclose(outputs["probabilities"], softmax(x @ network.get_weights()[0], axis=1), atol=1e-6)
    assert network.layers[0].compute_dtype == "bfloat16"


def test_a_mixed_precision_image_classifier_keeps_its_preprocessing_and_names(tmp_path):
    last = layers.Dense(3, dtype="mixed_float16")
    network = keras.Sequential([keras.Input((2, 3, 1)), layers.Flatten(), last])
    classifier = OnnxClassifier(to_onnx(image_classifier(network, NAMES, value_range=(0, 1)), tmp_path / "model.onnx"))
    grey = as_in_training(photos(2, 3), (2, 3), "L").reshape(2, 6) / 255
    np.testing.assert_allclose(classifier(photos(2, 3)), softmax(grey @ last.get_weights()[0], axis=1), atol=1e-6)
    assert classifier.class_names == NAMES


def test_float_pixels_of_unknown_scale_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="value_range"):
        to_onnx(tiny.network(), tmp_path / "model.onnx", sample=tiny.pool()[0])


@pytest.mark.parametrize(
    ("function", "write", "message"),
    [
        (lambda x: x + tf.random.normal(tf.shape(x)), to_onnx, "off Keras"),
        (lambda x: x + tf.random.normal(tf.shape(x)), to_saved_model, "off Keras"),
        (tf.math.digamma, to_onnx, "Digamma"),
        (lambda x: x * np.nan, to_onnx, "not finite"),
    ],
)
def test_a_failed_export_leaves_the_earlier_one(tmp_path, function, write, message):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    path = write(small_network(), tmp_path / "model.onnx")
    before = contents()
    with pytest.raises(InputError, match=message):
        write(keras.Sequential([keras.Input((4,)), layers.Lambda(function), layers.Dense(3)]), path)
    assert contents() == before


def test_only_an_earlier_export_is_replaced(tmp_path):
    to_saved_model(small_network(), tmp_path / "serving", "abc")
    to_saved_model(small_network(), tmp_path / "serving", "xyz")
    assert json.loads((tmp_path / "serving/assets.extra/kerasssl.json").read_bytes())["class_names"] == list("xyz")
    notes = tmp_path / "serving/notes.txt"
    notes.write_text("mine")
    for write in (to_onnx, to_saved_model):
        for path in (tmp_path, notes.parent, notes):
            with pytest.raises(InputError, match="exists"):
                write(small_network(), path)
    assert notes.read_text() == "mine" and list(tmp_path.iterdir()) == [notes.parent]


def test_under_jax_the_error_says_to_use_tensorflow(tmp_path):
    code = """if True:
        import os, sys
        os.environ["KERAS_BACKEND"], sys.modules["tensorflow"] = "jax", None
        import keras, kerasssl
        kerasssl.export.to_onnx(keras.Sequential(), sys.argv[1])"""
    last_line = python("-c", code, tmp_path / "model.onnx").stderr.splitlines()[-1]
    assert "InputError" in last_line and "KERAS_BACKEND=tensorflow" in last_line


def test_a_vit_backbone_exports(tmp_path):
    presets.transformer(tmp_path, "vit")
    backbone, images = load_backbone(tmp_path), photos(12, 12)
    outputs = run(to_onnx(on_backbone(backbone), tmp_path / "model.onnx"), image=images)
    np.testing.assert_allclose(outputs["embedding"], backbone.model(images.astype("float32")), atol=1e-4)


def test_the_export_page_runs(exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    backbone, images = load_backbone(exported[1] / "preset"), photos(12, 12)
    head = keras.Sequential([keras.Input((backbone.width,)), layers.Dense(2)])
    model = keras.Sequential([keras.Input((12, 12, 3)), layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(2)])
    names = run_snippets("docs/export.md", model=model, images=images, backbone=backbone, head=head)
    assert names["classifier"].class_names == ("cat", "dog") and (tmp_path / "small.onnx").exists()
    np.testing.assert_allclose(names["probabilities"], softmax(model(images.astype("float32")), axis=1), atol=1e-5)


@pytest.mark.slow
def test_the_real_dinov2_embeds_and_exports_closely_also_on_plain_backgrounds(tmp_path):
    images = np.full((3, 224, 224, 3), 255, "uint8")
    images[0], images[1:, 70:170, 40:140] = 0, stand_in_photos((100, 100), 7)[[3, 6]]
    images[0, 60:160, 100:120] = 255
    names = run_snippets("docs/backbones.md", images=images)
    to_int8(on_backbone(names["backbone"]), tmp_path / "int8.onnx", sample=images)
    expected = keras.utils.normalize(np.asarray(names["backbone"].model(images.astype("float32"))))
    for found, least in [(names["features"], 0.995), (run(tmp_path / "int8.onnx", image=images)["embedding"], 0.97)]:
        assert (keras.utils.normalize(found) * expected).sum(axis=1).min() > least


@pytest.mark.slow
def test_the_real_dinov2_downloads_embeds_and_exports(tmp_path):
    backbone = load_backbone("dinov2-small")
    images = np.asarray(Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50).convert("RGB"))[None]
    served = run(to_onnx(on_backbone(backbone), tmp_path / "model.onnx", NAMES), image=images)["embedding"][0]
    embedded = backbone.embed(as_in_training(images, (224, 224)).astype("uint8"))[0]
    assert served.shape == (768,)
    assert served @ embedded / np.linalg.norm(served) / np.linalg.norm(embedded) > 0.998


@pytest.mark.parametrize(
    ("channels", "low", "high", "takes"), [(3, 0.2, 0.6, "image"), (3, -2.1, 2.6, "input"), (4, 0, 1, "input")]
)
def test_float_images_are_exported_on_their_usual_scale_or_as_they_are(channels, low, high, takes, tmp_path):
    pixels = np.random.default_rng(0).uniform(255 * low, 255 * high, (8, 5, 5, channels)).round()
    x = np.float32(pixels / 255)
    steps = [keras.Input(x.shape[1:]), layers.Conv2D(channels, 3, groups=channels), layers.Flatten()]
    model = Supervised(keras.Sequential([*steps, layers.Dense(2)]))
    model.compile()
    model.fit(x, np.arange(8) % 2, epochs=0, verbose=0)
    session = open_session(to_onnx(model, tmp_path / "model.onnx"))
    (found,) = session.run(["probabilities"], {takes: np.uint8(pixels) if takes == "image" else x})
    np.testing.assert_allclose(found, keras.ops.softmax(model.predictor(x)), atol=1e-4)
