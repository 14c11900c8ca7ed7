"""`kerasssl zoo`, and zoo entries wherever a command asks for a model or a backbone."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import entry_server
import numpy as np
import pytest
from PIL import Image

import kerasssl
from kerasssl import zoo
from kerasssl.cli import main
from kerasssl.data.cache_files import cache_folder
from kerasssl.networks import load_backbone

STORED = Path(__file__).parents[1] / "zoo/stored"
SMALL = "--backbone mlp --image-size 8 --set batch_size=8"


@pytest.fixture
def command(task, monkeypatch, capsys):
    """Run in the task's folder, and return what was printed. `fails` is a part of the one line of an error."""
    monkeypatch.chdir(task)

    def command(line, *more, fails=None):
        with pytest.raises(SystemExit) as stopped:
            main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert bool(stopped.value.code) == bool(fails) and (fails or "") in err, err
        return out

    return command


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with entry_server.as_hub(monkeypatch, tmp_path / "hub") as server:
        yield server


@pytest.fixture
def run(task):
    """A finished run, as an earlier release wrote it on the task."""
    return shutil.copytree(STORED / "run", task / "private-run")


def test_list_and_info_show_the_cards(command):
    assert [row["name"] for row in json.loads(command("zoo list --json"))] == zoo.names()
    assert [line.split()[0] for line in command("zoo list").splitlines()[1:]] == zoo.names()
    card, shown = zoo.info("mnist-uda"), command("zoo info mnist-uda")
    for fact in (card.paper, card.data.credit, f"{card.accuracy:.1%}", card.files["network.safetensors"].sha256):
        assert fact in shown
    assert json.loads(command("zoo info mnist-uda --json"))["accuracy"] == card.accuracy
    command("zoo info mnist", fails="no zoo entry 'mnist'")


def test_listing_loads_no_backend():
    arguments = [sys.executable, "-X", "importtime", "-m", "kerasssl", "zoo", "list"]
    lines = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr.splitlines()
    assert not {line.rpartition("|")[2].strip() for line in lines} & {"keras", "tensorflow"}


def test_a_published_run_answers_as_the_run_and_gives_nothing_private_away(command, run, task):
    record = json.loads((run / "run.json").read_bytes())
    record["settings"] |= {
        key: f"/home/secret/{key}" for key in ("labeled", "unlabeled", "test", "teacher", "backbone")
    }
    (run / "run.json").write_text(json.dumps(record | {"findings": {"Skipped": ["/home/secret/a.jpg"]}}))
    command("zoo publish private-run --out shades --licence MIT --summary", "<b>Dark</b> | [light](x)")

    image = np.asarray(Image.open("pool/1.png").resize((8, 8)))[None]
    served = kerasssl.export.image_classifier(model := zoo.load("shades"))
    for name, expected in kerasssl.Run(run).load_model()(image).items():
        np.testing.assert_allclose(served(image)[name], expected, atol=1e-6)
    assert model.class_names == ("=light", "dark") and model.unsure_below == record["unsure_below"]
    card, written = zoo.info("shades"), b"".join(path.read_bytes() for path in Path("shades").iterdir())
    assert (card.name, card.licence, card.accuracy, card.data.labeled) == ("shades", "MIT", record["accuracy"], 4)
    assert not any(private in written for private in (b"secret", b"private-run", bytes(task.parent)))
    assert r"\<b\>Dark\</b\> \| \[light\](x)" in Path("shades/README.md").read_text("utf-8")


def test_verify_scores_the_test_set_and_goes_on_after_a_failure(command, run):
    command("zoo publish private-run --out shades")
    assert "accuracy 100.00% on 10 (card: 100.00%)" in command("zoo verify shades --data test")
    assert "on 4, not compared" in command("zoo verify shades --data labeled")
    images = np.repeat([[[210]], [[40]]], 5, axis=0) * np.ones((9, 9))
    np.savez("grey.npz", x_test=images.astype("uint8"), y_test=np.repeat([0, 1], 5))
    assert "(card: 100.00%)" in command("zoo verify shades --data grey.npz")
    np.savez("floats.npz", x_test=images, y_test=np.repeat([0, 1], 5))
    command("zoo verify shades --data floats.npz", fails="must be uint8")
    command("zoo verify cora-gcn --data grey.npz", fails="with the arrays features")
    command("zoo verify mnist-uda --data test", fails="has the class '=light'")
    Path("test/dark/0.png").rename("test/=light/dark.png")
    command("zoo verify shades --data test", fails="accuracy 90.00% on 10 examples, but its card states 100.00%")
    lines = command("zoo verify missing shades", fails="1 of 2 entries failed").splitlines()
    assert [line.split()[:2] for line in lines] == [["FAILED", "missing:"], ["ok", "shades:"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("pool --out entry", "not a run"),
        ("private-run --out labeled", "is not empty"),
        ("private-run --out private-run", "is not empty"),
        ("private-run --out entry --public", "for --out hf://"),
        ("private-run --out entry --name a/b", "cannot name an entry"),
        ("private-run --out entry --summary \x07", "not valid at 'summary'"),
        ("private-run --out hf://entry", "not of the form"),
        ("private-run --out https://127.0.0.1/entry", "to a folder or to hf://"),
    ],
)
def test_what_cannot_be_published_leaves_nothing(command, run, task, hub, arguments, cause):
    before = set(task.rglob("*"))
    command(f"zoo publish {arguments}", fails=cause)
    assert set(task.rglob("*")) == before and not hub.private


def test_a_run_goes_to_the_hub_in_private_and_overwrites_nothing_unasked(command, run, hub, monkeypatch):
    command("zoo publish private-run --out hf://me/shades")
    assert hub.private == {"me/shades": True} and zoo.load("hf://me/shades").class_names == ("=light", "dark")
    assert hub.files["/me/shades/resolve/main/README.md"].startswith(b'---\nlibrary_name: "kerasssl"')
    command("zoo publish private-run --out hf://me/shades", fails="add --replace")
    command("zoo publish private-run --out hf://me/shades --replace --summary Again")
    assert zoo.info("hf://me/shades").summary == "Again"

    command("zoo publish private-run --out hf://me/open --public")
    assert hub.private["me/open"] is False
    command("zoo publish private-run --out hf://me/open --replace", fails="is public. Add --public")
    monkeypatch.setenv("HF_TOKEN", "hf_another")
    command("zoo publish private-run --out hf://me/third", fails="This token may not write")


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--method SelfTraining --steps 20"])
def test_a_head_is_published_without_its_backbone_which_it_pins(command, hub, tmp_path, options):
    repository, commit = tmp_path / "hub/models--tiny--dinov2", "a" * 40
    shutil.copytree(STORED / "backbone", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    command(f"train labeled --unlabeled pool --test test --backbone hf://tiny/dinov2 --out run {options}")
    command("zoo publish run --out head")
    (repository / "refs/main").write_text("b" * 40)
    card = zoo.info("head")
    assert card.backbone.parts[0].address == f"hf://tiny/dinov2@{commit}"
    assert card.parameters < zoo.load("head").count_params() == kerasssl.Run("run").load_model().count_params()
    assert f"(card: {card.accuracy:.2%})" in command("zoo verify head --data test")
    assert zoo.load("head", classes=3).output_shape == (None, 3)


@pytest.mark.slow
def test_an_entry_at_an_address_predicts_is_scored_exported_and_teaches(command, hub):
    address = hub.offer(STORED / "1/classifier")
    assert json.loads(command(f"evaluate {address} test --json"))["accuracy"] == 1
    arguments = [sys.executable, "-X", "importtime", "-m", "kerasssl", "predict", address, "pool", "--out", "out.csv"]
    again = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "Exporting" not in again and "tensorflow" not in again and Path("out.csv").read_text().count(",dark,") == 20
    (cached,) = cache_folder().glob("zoo-*.onnx")
    cached.write_bytes(cached.read_bytes()[:-1])  # the teacher below needs it whole again
    command(f"export {address} --format savedmodel --out serving")
    assert json.loads(Path("serving/assets.extra/kerasssl.json").read_bytes())["class_names"] == ["=light", "dark"]
    command(f"train --teacher {address} --unlabeled pool --test test --steps 40 {SMALL} --out student")
    record = kerasssl.Run("student").record
    assert record["accuracy"] == record["teacher_accuracy"] == 1 and record["settings"]["teacher"] == address


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict eurosat-simclr pool --out out.csv", "is an encoder"),
        ("evaluate cora-gcn test", "nodes of a graph"),
        ("predict mnist-udo pool --out out.csv", "Did you mean mnist-uda"),
        ("train labeled --unlabeled pool --backbone cora-gcn --out run", "network of graphs"),
        ("train labeled --unlabeled pool --backbone mnist-uda --image-size 64 --out run", "own image size"),
    ],
)
def test_an_entry_of_the_wrong_kind_is_named(command, line, cause):
    command(line, fails=cause)
    assert not Path("run").exists()


def test_a_backbone_gives_the_entrys_embedding_also_of_a_grey_network():
    images = np.random.default_rng(0).integers(0, 256, (2, 28, 28, 3), "uint8")
    grey = np.stack([Image.fromarray(image).convert("L") for image in images])
    expected = zoo.load("fashion-deepcluster")(grey[..., None])
    np.testing.assert_allclose(load_backbone("fashion-deepcluster").embed(images), expected, atol=0.02)


@pytest.mark.slow
def test_an_entry_is_a_backbone_to_probe_finetune_pretrain_suggest_and_compare(command):
    data = "labeled --unlabeled pool --test test"
    command(f"train {data} --backbone eurosat-simclr --out probed")
    command(f"train {data} --backbone mnist-uda --finetune --method Supervised --steps 40 --out tuned")
    for name in ("probed", "tuned"):
        command(f"zoo publish {name} --out {name}-entry")
        assert "accuracy 100.00% on 10 (card: 100.00%)" in command(f"zoo verify {name}-entry --data test")
    command("pretrain pool --backbone eurosat-simclr --steps 2 --set batch_size=8 --out encoder")
    command("zoo publish encoder --out encoder-entry")
    first, later = (zoo.load(name).get_weights()[0].ravel() for name in ("eurosat-simclr", "encoder-entry"))
    assert 0.9 < np.corrcoef(first, later)[0, 1] < 1
    assert len(kerasssl.suggest("pool", 3, backbone="eurosat-simclr")) == 3
    small = "--labels-per-class 1 --validation-per-class 1 --seeds 1 --steps 5"
    command(f"compare test --methods Supervised {small} --backbone mnist-uda --out table")
    assert "mnist-uda" in Path("table/results.json").read_text("utf-8")
