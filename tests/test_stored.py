"""What earlier releases saved still opens, whole. The files in `stored/` are never made again.

Each release's own code wrote them. In the runs, the networks are narrowed, paths are shortened and the report is left
out. `NAME.npz` holds what that release answered: for a run, on the pool in `photos/`.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import presets
import pytest
import tiny

import kerasssl
from kerasssl.cli import main
from kerasssl.data.images import read_image
from kerasssl.data.tables import read_labels
from kerasssl.workflow import runs

STORED = Path(__file__).with_name("stored")
RUNS = sorted(path.parent for path in STORED.glob("*/*/run.json"))
CLASSIFIERS = [run for run in RUNS if (run / "predictions.csv").exists()]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def pool_of(run, size=None):
    return np.stack([read_image(file, size) for file in sorted(run.parent.glob("photos/pool/*"))])


def assert_stored_answers(run, outputs):
    for name, expected in np.load(run.with_suffix(".npz")).items():
        np.testing.assert_allclose(outputs[name], expected, atol=0.02)  # runtimes round a resized pixel differently


@pytest.mark.filterwarnings("error:Skipping")
@each(sorted(STORED.glob("*/*.keras")))
def test_a_saved_method_has_its_weights_and_optimizer_and_trains_on(path):
    model, expected = keras.saving.load_model(path), np.load(path.with_suffix(".npz"))
    np.testing.assert_allclose(model.predictor(tiny.pool()[0]), expected["outputs"], atol=1e-5)
    state = np.concatenate([np.ravel(value) for value in tiny.values(model.optimizer.variables)])
    np.testing.assert_array_equal(state, expected["optimizer"])
    assert np.isfinite(tiny.fit(model, epochs=3, initial_epoch=2).history.history["loss"]).all()


@each(CLASSIFIERS)
def test_a_run_predicts_and_evaluates_as_it_did(path, tmp_path, capsys):
    photos, run = path.parent / "photos", kerasssl.Run(path)
    expected = np.load(path.with_suffix(".npz"))["probabilities"]
    _, labels, confidences = zip(*run.predict(photos / "pool"), strict=True)
    assert labels == ("007", "light") * 4
    np.testing.assert_allclose(confidences, expected.max(axis=1), atol=5e-3)
    assert command("predict", path, photos / "pool", "--out", tmp_path / "answers.csv") == 0
    assert tuple(read_labels(tmp_path / "answers.csv").values()) == labels
    capsys.readouterr()
    assert command("evaluate", path, photos / "labeled", "--json") == 0
    assert json.loads(capsys.readouterr().out)["confusion"] == [[2, 0], [0, 2]]


@each(RUNS)
def test_a_run_loads_and_exports_as_it_did(path, tmp_path):
    assert_stored_answers(path, kerasssl.Run(path).load_model()(pool_of(path)))
    assert command("export", path, "--out", tmp_path / "again.onnx") == 0
    for file in (path / "model.onnx", tmp_path / "again.onnx"):
        session = onnxruntime.InferenceSession(file)
        names = [output.name for output in session.get_outputs()]
        assert_stored_answers(path, dict(zip(names, session.run(names, {"image": pool_of(path)}), strict=True)))


@each(RUNS)
def test_a_run_is_the_backbone_that_it_was(path):
    backbone = kerasssl.networks.load_backbone(path)
    expected = np.load(path.with_suffix(".npz"))["embedding"]
    np.testing.assert_allclose(backbone.embed(pool_of(path, backbone.image_size)), expected, atol=0.02)


def test_a_new_run_trains_on_a_stored_encoder(tmp_path):
    photos, encoder = STORED / "0.2.0/photos", STORED / "0.2.0/encoder"
    run = kerasssl.train(photos / "labeled", photos / "pool", backbone=encoder, out=tmp_path / "run")
    assert list(read_labels(run.path / "predictions.csv").values()) == ["007", "light"] * 4


@pytest.mark.slow
def test_an_unfinished_run_is_resumed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED / "0.2.0", tmp_path / "stored"))
    presets.transformer(Path("tiny"))
    run = kerasssl.train("photos/labeled", "photos/pool", backbone="tiny", out="unfinished")
    assert "Resuming" in capsys.readouterr().err and run.record["class_names"] == ["007", "light"]


@pytest.mark.parametrize(
    "line",
    [
        "predict head photos/pool --out new",
        "evaluate head photos/labeled",
        "export head --out new",
        "suggest photos/pool --count 1 --run head --out new",
        "train photos/labeled --unlabeled photos/pool --backbone head --out new",
        "train --unlabeled photos/pool --teacher head --out new",
        "pretrain photos/pool --backbone head --out new",
        "train photos/labeled --unlabeled photos/pool --backbone mlp --out unfinished",
    ],
)
def test_a_run_of_a_later_format_is_refused_with_the_remedy(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED / "0.2.0", tmp_path / "stored"))
    for file in (Path("head/run.json"), Path("unfinished/.unfinished/job.json")):
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"format_version": runs.FORMAT_VERSION + 1}))
    assert command(*line.split()) == 1
    assert "Upgrade kerasssl" in capsys.readouterr().err and not Path("new").exists()
