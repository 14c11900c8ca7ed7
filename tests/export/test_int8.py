import json
import shutil

import keras
import numpy as np
import onnx
import pytest
import small_models
import tiny
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import layers
from PIL import Image
from scipy.special import softmax
from small_models import SIZE, pictures

from kerasssl.cli import main
from kerasssl.errors import InputError
from kerasssl.export import image_classifier, int8, to_int8, to_onnx
from kerasssl.export.agreement import Agreement
from kerasssl.export.runtime import OnnxClassifier, open_session
from kerasssl.workflow import runs


def nodes_of(path):
    nodes = list(onnx.load(path).graph.node)
    return nodes + [inner for node in nodes for attribute in node.attribute for inner in attribute.g.node]


def kinds_of(path):
    return [node.op_type for node in nodes_of(path)]


@pytest.mark.parametrize(
    ("build", "count", "operation", "times"),
    [
        (small_models.convnet, 100, "QuantizeLinear", 4),
        (small_models.convnet, 0, "QuantizeLinear", 0),
        (small_models.transformer, 100, "MatMulInteger", 2),
        (small_models.transformer, 5, "MatMulInteger", 2),
    ],
)
def test_int8_is_small_standard_close_to_keras_and_blind_to_the_batch(build, count, operation, times, tmp_path):
    network, path, images = build(), tmp_path / "int8.onnx", pictures(37)
    network.unsure_below = 0.6
    agreement = to_int8(network, path, "abc", pictures(count) if count else None)
    assert (agreement.count, agreement.real) == {100: (84, True), 5: (5, True), 0: (32, False)}[count]
    assert agreement.same > 0.95 and 0.999 < agreement.cosine < 1 and f"{agreement.same:.1%}" in str(agreement)

    onnx.checker.check_model(proto := onnx.load(path), full_check=True)
    assert kinds_of(path).count(operation) == times and {node.domain for node in nodes_of(path)} == {""}
    assert path.stat().st_size < 0.6 * to_onnx(network, tmp_path / "float.onnx").stat().st_size
    assert Agreement(**json.loads({each.key: each.value for each in proto.metadata_props}["int8"])) == agreement

    classifier = OnnxClassifier(path)
    assert (classifier.class_names, classifier.unsure_below) == (("a", "b", "c"), 0.6)
    np.testing.assert_allclose(classifier(images), softmax(network(images.astype("float32")), axis=1), atol=0.03)
    np.testing.assert_allclose(classifier(images[3:4])[0], classifier(images)[3], atol=1e-5)
    assert classifier(pictures(2, (31, 20))).shape == (2, 3)

    # Without VNNI, a CPU adds two neighbours' products in 16 bits.
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(int) for tensor in proto.graph.initializer}
    for node in nodes_of(path):
        if node.op_type == "MatMulInteger":
            assert 255 * np.abs(weights[node.input[1]][::2] + weights[node.input[1]][1::2]).max() < 2**15
        elif node.op_type == "DequantizeLinear" and np.ndim(weights.get(node.input[0])) == 4:
            assert 255 * 2 * np.abs(weights[node.input[0]]).max() < 2**15


def test_the_first_block_stays_in_floats_unless_real_inputs_show_that_it_need_not(tmp_path):
    def products(rows, sample):
        """Every token is small, but for the first `rows` of them."""
        sample = sample * np.where(np.arange(8) < rows, 1, 1e-3)[:, None]
        agreement = to_int8(network, tmp_path / "model.onnx", sample=sample)
        assert agreement.cosine > 0.99
        return kinds_of(tmp_path / "model.onnx").count("MatMulInteger")

    block = [layers.Dense(32, use_bias=False, kernel_initializer="orthogonal") for _ in range(1 + int8.BLOCK)]
    rest = [layers.UnitNormalization(), layers.Dense(32), layers.Flatten()]
    network, sample = (
        keras.Sequential([keras.Input((8, 32)), *block, *rest]),
        np.random.default_rng(0).normal(size=(40, 8, 32)),
    )
    network.classifies = False
    assert (products(8, sample), products(1, sample), products(8, sample[:5])) == (int8.BLOCK + 1, 1, 1)


@given(arrays("float32", st.tuples(st.integers(2, 9), st.just(3)), elements=st.floats(-64, 64, width=32)))
def test_no_pair_of_rounded_weights_can_saturate(kernel):
    levels = np.rint(kernel / (int8.dense_steps(kernel) + int8.TINY))
    assert np.abs(levels).max() <= 127 and np.abs(levels[:-1:2] + levels[1::2]).max() <= 128


def test_a_model_that_int8_breaks_is_not_written(tmp_path):
    """Its class hangs on a small weight beside a huge one."""
    network = keras.Sequential([keras.Input((2,)), layers.Dense(2, use_bias=False)])
    network.set_weights([np.array([[1000, 1000], [3, -3]])])
    earlier = to_onnx(network, tmp_path / "model.onnx").read_bytes()
    with pytest.raises(InputError, match=r"int8 breaks.*100 real inputs: the same class for [45]\d"):
        to_int8(network, tmp_path / "model.onnx", sample=np.random.default_rng(0).normal(size=(116, 2)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize(
    ("agreement", "broken"),
    [
        (Agreement(200, True, 0.99, 0.96, 0.005), False),
        (Agreement(200, True, 0.99, 0.85, 0.0), True),
        (Agreement(4, True, 0.99, 0.75, 0.0), False),
        (Agreement(32, False, 0.99, 0.85, 0.0), False),
        (Agreement(200, True, 0.99, 0.96, 0.03), True),
        (Agreement(200, True, 0.9), True),
        (Agreement(200, True, float("nan")), True),
    ],
)
def test_what_counts_as_broken(agreement, broken):
    assert agreement.is_broken == broken


def test_an_encoder_takes_its_sample_as_it_was_trained_on_it(tmp_path):
    x, y = tiny.pool()
    method = tiny.fit(tiny.method("SimCLR"), (2 * x - 1, y), epochs=1)
    agreement = to_int8(method, tmp_path / "floats.onnx", sample=2 * x - 1)
    assert agreement.same is None and agreement.cosine > 0.99
    assert agreement == to_int8(method, tmp_path / "bytes.onnx", sample=np.rint(x * 255).astype("uint8"))
    assert [output.name for output in open_session(tmp_path / "bytes.onnx").get_outputs()] == ["embedding"]


def test_a_sample_that_does_not_fit_is_refused(tmp_path):
    served = image_classifier(small_models.convnet())
    for sample, message in [(pictures(4) / 255, "not 0 to 255"), (np.zeros((4, 5)), "grey or RGB"), ([], "empty")]:
        with pytest.raises(InputError, match=message):
            to_int8(served, tmp_path / "model.onnx", sample=sample)


def test_the_command_checks_on_the_images_of_the_run_or_of_the_user(tmp_path, monkeypatch, capsys):
    def export(arguments):
        with pytest.raises(SystemExit) as ended:
            main(["export", *arguments.split(), "--out", "int8.onnx"])
        return ended.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    for folder in ("run", "pool", "other", "empty", "damaged"):
        (tmp_path / folder).mkdir()
    for number, picture in enumerate(pictures(60, (20, 30))):
        Image.fromarray(picture).save(f"{'pool' if number < 48 else 'other'}/{number}.png")
    for folder in ("pool", "damaged"):
        (tmp_path / folder / "cut.png").write_text("cut")
    (tmp_path / "labels.csv").write_text("file,label\nother/50.png,a\nother/51.png,b\n")
    image_classifier(small_models.convnet()).save("run/model.keras")
    settings = {"labeled": str(tmp_path / "labels.csv"), "unlabeled": str(tmp_path / "pool"), "test": "other"}
    runs.finish(tmp_path / "run", {"class_names": list("abc"), "unsure_below": 0.7, "settings": settings})

    for arguments, message in [
        ("run --int8 --format savedmodel", "goes with --format onnx"),
        ("run --images pool", "goes with --int8"),
        ("run --int8 --images empty", "no images in empty"),
        ("run --int8 --images damaged", "could be read"),
        ("cora-gcn --int8", "models of images"),
        ("mnist-ud --int8", "Did you mean mnist-uda"),
    ]:
        status, output = export(arguments)
        assert status == 1 and message in output and not (tmp_path / "int8.onnx").exists()

    status, output = export("run --int8")
    assert status == 0 and "Agreement with the float model on 34 real inputs" in output
    classifier = OnnxClassifier("int8.onnx")
    assert (classifier.class_names, classifier.unsure_below, classifier.image_size) == (("a", "b", "c"), 0.7, SIZE)
    assert "on 12 real inputs" in export("mnist-uda --int8 --images other")[1]
    shutil.rmtree("pool")
    (tmp_path / "labels.csv").unlink()
    status, output = export("run --int8")
    assert status == 0 and "stand-in inputs" in output and "give --images" in output
