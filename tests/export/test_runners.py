"""The runners in export/ answer as the library does."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import browser
import keras
import numpy as np
import pytest
import small_models
from PIL import Image

from kerasssl.data.images import read_image
from kerasssl.export import to_int8, to_onnx
from kerasssl.export.runtime import OnnxClassifier

KIT = Path(__file__).parents[2] / "export"
NAMES = ("<img src=x>", "=1+1", "犬, âgé")
pytestmark = pytest.mark.xdist_group("runners")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return small_models.write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def models(tmp_path_factory, photos):
    """A folder of models. The threshold of model.onnx parts the photos into sure and unsure ones."""
    keras.utils.set_random_seed(0)
    folder, network = tmp_path_factory.mktemp("models"), small_models.convnet()
    confidences = np.sort(answers(to_onnx(network, folder / "plain.onnx", NAMES), photos).max(axis=1))
    gap = np.diff(confidences).argmax()
    network.unsure_below = float(confidences[gap : gap + 2].mean())
    to_onnx(network, folder / "model.onnx", NAMES)
    to_onnx(keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]), folder / "vectors.onnx")
    return folder


def answers(model, files):
    classifier = OnnxClassifier(model)
    return np.concatenate([classifier(read_image(file, classifier.image_size)[None]) for file in files])


def labels(model, files):
    threshold = OnnxClassifier(model).unsure_below or 0
    return ["(unsure)" if each.max() < threshold else NAMES[each.argmax()] for each in answers(model, files)]


def classify(*arguments):
    code = """if True:
        import runpy, sys
        sys.modules.update(keras=None, tensorflow=None, kerasssl=None)
        runpy.run_path(sys.argv.pop(1), run_name="__main__")"""
    command = [sys.executable, "-X", "utf8", "-c", code, KIT / "classify.py", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert "Traceback" not in result.stderr
    return result.returncode, list(csv.DictReader(result.stdout.splitlines())), result.stderr


def test_the_python_runner_reads_photos_as_the_library_does(models, photos):
    for options, model in [([], "plain.onnx"), (["--unsure"], "model.onnx")]:
        status, rows, _ = classify(models / "model.onnx", *photos, *options)
        expected = [label.replace("=1", "'=1") for label in labels(models / model, photos)]
        assert status == 0 and [row["label"] for row in rows] == expected
        confidences = [float(row["confidence"]) for row in rows]
        np.testing.assert_allclose(confidences, answers(models / model, photos).max(axis=1), atol=0.01)
    assert 0 < expected.count("(unsure)") < len(photos)


def test_the_python_runner_names_what_it_cannot_use(models, photos, tmp_path):
    Image.new("I;16", (8, 8), 3000).save(deep := tmp_path / "deep.png")
    status, rows, errors = classify(models / "plain.onnx", tmp_path / "lost.png", deep, photos[0], "--unsure-below=1")
    assert status == 1 and "lost.png" in errors and "more than 8 bits" in errors
    assert [row["label"] for row in rows] == ["(unsure)"]
    for model, option, message in [
        ("plain.onnx", "--unsure", "no threshold"),
        ("plain.onnx", "--unsure-below=70", "from 0 to 1"),
        ("vectors.onnx", "--unsure", "not an image classifier"),
        ("lost.onnx", "--unsure", "cannot be loaded"),
    ]:
        status, rows, errors = classify(models / model, photos[0], option)
        assert status and not rows and message in errors


@pytest.fixture
def site(tmp_path):
    browser.require((KIT / "node_modules").is_dir(), "npm install in export/")
    for part in KIT.iterdir():
        if part.suffix != ".onnx":
            (tmp_path / part.name).symlink_to(part)
    with browser.served(tmp_path) as address, browser.page() as page:
        yield page, address


def drop(page, file):
    """Drop a file on the page, and wait for its answer or its problem."""
    page.evaluate(
        """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.querySelector("#drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [file.name, list(file.read_bytes())],
    )
    page.locator("#detail:visible, #problem").filter(has_text=file.name).wait_for()


def check_answer(page, model, file):
    drop(page, file)
    assert page.inner_text("#label") == labels(model, [file])[0]
    shown = {
        row.locator("th").inner_text(): row.locator("meter").evaluate("m => m.value")
        for row in page.locator("tr").all()
    }
    np.testing.assert_allclose(
        [shown[name] for name in NAMES], answers(model, [file])[0], atol=0.015, err_msg=file.name
    )


def test_the_page_labels_dropped_photos_as_the_library_does(site, models, photos, tmp_path):
    (page, address), requests = site, []
    shutil.copy(models / "model.onnx", tmp_path)
    page.on("request", lambda request: requests.append(request))
    page.goto(address)
    for file in photos:
        check_answer(page, models / "model.onnx", file)
    assert "3 classes, and is unsure below" in page.inner_text("#status") and not page.locator("img").count()
    assert all(request.url.startswith(address) and request.method == "GET" for request in requests)

    (text := tmp_path / "<b>text.jpg").write_text("words")
    drop(page, text)
    assert "Cannot use <b>text.jpg" in page.inner_text("#problem") and page.is_hidden("#result")


def test_the_page_takes_a_chosen_model_also_in_int8(site, models, photos, tmp_path):
    page, address = site
    page.goto(address)
    drop(page, photos[0])
    assert "no model yet" in page.inner_text("#problem") and "Drop an .onnx file" in page.inner_text("#status")
    drop(page, models / "vectors.onnx")
    assert "not an image classifier" in page.inner_text("#problem")
    for build in (small_models.convnet, small_models.transformer):
        to_int8(build(), model := tmp_path / f"{build.__name__}.onnx", NAMES, small_models.pictures(64))
        page.set_input_files("input", model)
        page.locator("#status").filter(has_text=model.name).wait_for()
        check_answer(page, model, photos[-1])
