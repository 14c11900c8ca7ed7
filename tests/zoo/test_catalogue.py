"""The entries that ship with the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import processes
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import kerasssl
from kerasssl import InputError, zoo
from kerasssl.workflow.zoo.verify import verify
from kerasssl.zoo.describing import model_card
from kerasssl.zoo.places import CATALOGUE

ROOT = Path(__file__).parents[2]
CARDS = {name: zoo.info(name) for name in zoo.names()}


def digits(count=200):
    """scikit-learn's digits, which no entry has seen, laid out as MNIST's are."""
    data = load_digits()
    grown = [Image.fromarray((image * 255 / 16).astype("uint8")).resize((16, 20)) for image in data.images[:count]]
    return np.pad(np.stack(grown), [(0, 0), (4, 4), (6, 6)]), data.target[:count]


def test_the_zoo_covers_every_family_within_its_size():
    assert len(CARDS) >= 15 and sum(card.bytes for card in CARDS.values()) < 30e6
    families = {"consistency", "pseudo-labels", "self-supervised", "generative", "graph", "head"}
    assert {card.family for card in CARDS.values()} == families
    assert {recipe.parent.name for recipe in CATALOGUE.glob("*/recipe.json")} == CARDS.keys()


@pytest.mark.parametrize("name", CARDS)
def test_a_card_is_complete_and_was_made_from_its_recipe(name):
    entry = zoo.find(name)
    card, recipe = entry.card, json.loads((entry.path / "recipe.json").read_bytes())
    assert card.name == name and recipe == {"summary": card.summary, **card.recipe}
    assert all([card.paper, card.hardware, card.licence, card.accuracy, card.labels_only_accuracy, card.class_names])
    assert all(card.data.model_dump().values())
    assert (entry.path / "README.md").read_text("utf-8") == model_card(card)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * bool(c.backbone)) for n, c in CARDS.items()]
)
def test_an_entry_gives_its_reference_output(name):
    assert verify(name) == "hashes and reference output match"


def test_the_table_in_the_manual_is_that_of_the_cards():
    (table,) = processes.finish(processes.start(ROOT / "tools/zoo_table.py"))
    assert table in (ROOT / "docs/zoo.md").read_text("utf-8"), "Run: python tools/zoo_table.py --write"


def test_a_classifier_reads_digits_from_another_source():
    x, y = digits()
    model = zoo.load("MNIST-UDA")
    assert type(model) is keras.src.models.Functional and model.class_names == tuple("0123456789")
    assert np.mean(model.predict(x, verbose=0).argmax(axis=1) == y) > 0.7


def test_the_generator_draws_what_a_classifier_recognises():
    generator, classes = zoo.load("mnist-m2", part="generator"), np.arange(100) % 10
    codes = np.random.default_rng(0).normal(size=(100, generator.input_shape[1] - 10))
    images = generator(np.hstack([codes, np.eye(10)[classes]]))
    assert np.mean(np.argmax(zoo.load("mnist-uda")(images), axis=1) == classes) > 0.7


@pytest.mark.parametrize("name", ["mnist-uda", "fashion-deepcluster"])
def test_new_classes_keep_the_features_and_learn_in_plain_keras(name):
    x, y = digits(60)
    model, original = zoo.load(name, classes=["even", "odd"]), zoo.load(name)
    assert model.class_names == ("even", "odd") and model.unsure_below is None
    kept = model.get_weights()[:-2]
    assert len(kept) == len(original.weights) - 2 * (name == "mnist-uda")
    assert all(map(np.array_equal, kept, original.get_weights()))
    model.compile(
        keras.optimizers.Adam(3e-3), keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["acc"]
    )
    assert model.fit(x, y % 2, 20, epochs=8, verbose=0).history["acc"][-1] > 0.85


def test_an_encoder_exports_its_embedding_and_its_probe_classifies(tmp_path):
    image, encoder = np.full((1, 32, 32, 3), (30, 60, 70), "uint8"), zoo.load("eurosat-simclr")
    session = onnxruntime.InferenceSession(kerasssl.export.to_onnx(encoder, tmp_path / "encoder.onnx"))
    (embedding,) = session.run(None, {"image": image})
    np.testing.assert_allclose(embedding, encoder(image), atol=1e-3)
    probe = zoo.load("eurosat-simclr", part="probe")
    assert probe.class_names[np.argmax(probe(image))] in ("Forest", "SeaLake")


def test_a_graph_network_predicts_trains_on_and_exports(tmp_path):
    random, model = np.random.default_rng(0), zoo.load("cora-gat")
    graph = [random.random((40, 1433)) < 0.02, np.column_stack([np.arange(30) % 10, np.arange(10, 40)])]
    y, known = random.integers(7, size=40), np.arange(40) < 10
    model.compile(keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    for _ in range(25):
        model.train_on_batch(graph, y, sample_weight=known.astype("float32"))
    assert np.mean(model.predict(graph).argmax(axis=1)[known] == y[known]) > 0.7
    session = onnxruntime.InferenceSession(kerasssl.export.to_onnx(model, tmp_path / "gat.onnx"))
    (exported,) = session.run(["probabilities"], {"features": graph[0].astype("float32"), "edges": graph[1]})
    np.testing.assert_allclose(exported, keras.ops.softmax(model.predict(graph)), atol=1e-4)
    assert "Neural_Networks" in session.get_modelmeta().custom_metadata_map["class_names"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mnist-udo", {}, "Did you mean mnist-uda"),
        (ROOT / "docs", {}, "has no card.json"),
        ("mnist-uda", {"part": "probe"}, "has no part 'probe'; it has network"),
        ("mnist-uda", {"classes": 1}, "from 2 up"),
        ("mnist-uda", {"classes": "cat"}, "from 2 up"),
        ("mnist-uda", {"classes": ["a", "b", "a"]}, "different names"),
        ("mnist-m2", {"classes": 2, "part": "generator"}, "leave out part"),
        ("cora-gcn", {"classes": 2}, "network of graphs"),
    ],
)
def test_what_cannot_be_loaded_says_why(name, options, message):
    with pytest.raises(InputError, match=message):
        zoo.load(name, **options)


def test_the_users_own_run_or_entry_comes_before_a_bundled_name(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mnist-uda").mkdir()
    assert zoo.info("mnist-uda") == CARDS["mnist-uda"]
    Path("mnist-uda/run.json").touch()
    assert not zoo.holds("mnist-uda")
    own = zoo.info(entry.path)
    entry.path.rename("cora-gcn")
    assert zoo.info("cora-gcn") == own


@pytest.mark.slow
def test_the_wheel_holds_the_zoo_under_the_one_import_name(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("kerasssl", "zoo"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True)
    shutil.rmtree(source)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "kerasssl"}
    code = "from kerasssl import zoo; print(*(zoo.find(name).path for name in zoo.names()), sep='\\n')"
    environment = os.environ | {"PYTHONPATH": str(site)}
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert found.splitlines() == [str(site / "kerasssl/zoo/catalogue" / name) for name in CARDS]
    assert (site / "kerasssl/zoo/catalogue/eurosat-test.txt").is_file()


@pytest.mark.slow
def test_image_entries_load_under_jax(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    (output,) = processes.finish(processes.start("-m", "kerasssl", "zoo", "verify", "mnist-m2", "eurosat-simclr"))
    assert output.count("reference output match") == 2
