"""Every command reads a folder as people have it, and sees the pictures that the Python loaders see."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_manual import run_snippets

import kerasssl
from kerasssl.cli import main
from kerasssl.data.tables import read_labels

ENCODER = Path(__file__).parents[1] / "stored/0.2.0/encoder"
CLASSES = ("007", "=größe, <b>")
FORMS = {
    "UPPER.JPG": ("JPEG", "CMYK"),
    "wrong.jpg": ("PNG", "P"),
    "deep/er/猫.webp": ("WEBP", "RGBA"),
    "=1+1.avif": ("AVIF", "RGB"),
    "phone.HEIC": ("HEIF", "RGB"),
    "no extension": ("TIFF", "L"),
    os.fsdecode(b"caf\xe9.bmp"): ("BMP", "RGB"),
    'a,"b";c.gif': ("GIF", "P"),
}


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """`labeled/`, `test/` and `pool/`, each with every form in a dark and a light class, junk and a damaged file."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for part in ("labeled", "test", "pool"):
        for light, name in enumerate(CLASSES):
            for file, (format, mode) in FORMS.items():
                (path := Path(part, name, file)).parent.mkdir(parents=True, exist_ok=True)
                pixels = random.integers(0, 90, (3, 3, 3), "uint8") + 160 * light
                Image.fromarray(pixels).resize(random.integers(16, 40, 2).tolist()).convert(mode).save(path, format)
        shutil.copytree(Path(part, CLASSES[0]), Path(part, "__MACOSX"))
        for junk in (".DS_Store", "007/._UPPER.JPG", "007/Thumbs.db", "007/desktop.ini", "007/damaged.jpg"):
            Path(part, junk).write_bytes(b"\xff\xd8\xff" + part.encode())


def run(line, capsys, damaged):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    out, err = capsys.readouterr()
    assert stopped.value.code == 0, err
    assert err.count("damaged.jpg") == damaged and "__MACOSX" not in err and "._" not in err
    return out


def truth(files):
    return {file: next(part for part in Path(file).parts if part in CLASSES) for file in files}


def test_from_suggest_through_train_to_predict_and_evaluate(photos, capsys):
    run(f"suggest pool --count 16 --backbone {ENCODER} --out labels.csv", capsys, damaged=1)
    header, *rows = Path("labels.csv").read_text("utf-8").splitlines()
    rows = [row + ("007" if "pool/007" in row else f'"{CLASSES[1]}"') for row in rows]
    Path("labels.csv").write_text("\r\n".join([header, *rows]), "utf-8")
    pool = kerasssl.data.from_csv("labels.csv")
    assert (len(pool), pool.class_names) == (16, CLASSES)

    shown = run(f"train labels.csv --unlabeled labeled --test test --backbone {ENCODER} --out run", capsys, damaged=2)
    assert "100.0% on 16 images" in shown and "100.0% on 16 images" in run("evaluate run test", capsys, damaged=1)
    page = Path("run/report.html").read_text("utf-8")
    assert "=größe, &lt;b&gt;" in page and CLASSES[1] not in page
    run("predict run labeled --out again.csv", capsys, damaged=1)
    for table in ("run/predictions.csv", "again.csv"):
        labels = read_labels(table)
        assert len(labels) == 16 and labels == truth(labels)


@pytest.mark.slow
def test_pretrain_and_compare(photos, capsys):
    small = "--backbone mlp --image-size 4 --steps 2 --set batch_size=4"
    run(f"pretrain pool --probe test {small} --out encoder", capsys, damaged=2)
    assert kerasssl.Run("encoder").record["counts"] == {"unlabeled": 16, "probe": 16}
    options = "--methods PseudoLabel --labels-per-class 2 --validation-per-class 2 --seeds 1 --no-baseline"
    assert "PseudoLabel" in run(f"compare labeled --test test {options} {small} --out table", capsys, damaged=2)


def test_the_examples_of_the_manual_run(task, embedded, monkeypatch):
    monkeypatch.chdir(task)
    shutil.copytree("test", "new-photos")
    assert run_snippets("docs/photos.md")["run"].accuracy == 1
    names = run_snippets("docs/data.md")
    assert len(names["pool"]) == 44 and np.bincount(names["y_few"] + 1).tolist() == [2, 4, 4]
