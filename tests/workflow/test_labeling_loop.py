"""From Python: choose images, label them, train, read the report, and go on."""

import csv
import re
from pathlib import Path

import browser
import numpy as np
import pytest
from PIL import Image

import kerasssl
from kerasssl.data import cache
from kerasssl.data.tables import read_labels
from kerasssl.errors import InputError
from kerasssl.workflow import examples
from kerasssl.workflow.predict import predict

NAMES = ("007", "=<b>light")


def fill_in(table):
    with table.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [header, *([name, label or NAMES[int(Path(name).stem) % 2]] for name, label in rows)]
        )


def test_suggestions_go_back_into_train_and_nothing_is_embedded_twice(task, tmp_path, embedded):
    for i in range(40):  # the task's own pictures are near-duplicates to this backbone
        pixels = np.random.default_rng(i).integers(0, 120, (2, 2, 3)) + 130 * (i % 2)
        Image.fromarray(np.uint8(pixels)).save(task / f"pool/{i}.png")
    pool, first, second = task / "pool", tmp_path / "first.csv", tmp_path / "second.csv"
    chosen = kerasssl.suggest(pool, 4, out=first)
    assert read_labels(first) == dict.fromkeys(chosen, "")
    fill_in(first)
    with pytest.raises(InputError, match="may hold labels"):
        kerasssl.suggest(pool, 4, out=first)
    run = kerasssl.train(first, pool, out=tmp_path / "run")
    assert run.accuracy is None and run.record["estimate"]["accuracy"] == 1
    assert run.record["estimate"]["interval"][0] < 0.5, "so few labels prove little"
    assert sum(row["share"] for row in run.record["plan"]["tried"]) == pytest.approx(1)

    more = kerasssl.suggest(pool, 3, out=second, run=run)
    assert read_labels(second) == read_labels(first) | dict.fromkeys(more, "") and not set(more) & set(chosen)
    fill_in(second)
    assert set(read_labels(second).values()) == set(NAMES) and len(embedded) == 40
    with pytest.raises(InputError, match="only 36"):
        kerasssl.suggest(pool, 37, run=run)

    Image.new("RGB", (8, 8), (125, 125, 125)).save(grey := tmp_path / "grey.png")
    assert [label for _, label, _ in run.predict([pool / "1.png", grey], unsure=True)] == [NAMES[1], "(unsure)"]
    predict(run.path, [pool / "1.png", grey], tmp_path / "answers.csv", unsure=True)
    assert list(read_labels(tmp_path / "answers.csv").values()) == [NAMES[1], ""]


def test_a_pool_past_the_budget_is_sampled_and_the_report_says_so(task, tmp_path, embedded, monkeypatch):
    monkeypatch.setattr(examples, "FEWEST", 10)
    monkeypatch.setattr(cache, "BATCH_IMAGES", 1)
    run = kerasssl.train(task / "labeled", task / "pool", test=task / "test", minutes=1e-9, out=tmp_path / "run")
    assert run.record["counts"] == {"labeled": 4, "unlabeled": 8, "test": 10} and len(embedded) == 22
    assert "32 of its 40 images" in run.report.read_text("utf-8")


@pytest.fixture
def awkward_run(tmp_path, embedded):
    """One green picture is labeled blue, and some of the pool are red."""
    random, colours = np.random.default_rng(0), {"red": 0, "green": 1, "blue": 2}
    counts = {"pool/red": 30, "pool/green": 40, "pool/blue": 40}
    counts |= {"labeled/green/green": 6, "labeled/blue/blue": 6, "labeled/blue/green": 1}
    for stem, count in counts.items():
        (tmp_path / stem).parent.mkdir(parents=True, exist_ok=True)
        for i in range(count):
            pixels = random.integers(0, 80, (2, 2, 3)) + 170 * np.eye(3)[colours[Path(stem).name]]
            Image.fromarray(np.uint8(pixels)).save(tmp_path / f"{stem}{i}.png")
    return kerasssl.train(tmp_path / "labeled", tmp_path / "pool", out=tmp_path / "run")


def test_the_run_names_the_mislabeled_and_the_foreign_images(awkward_run):
    assert [Path(file).name for file in read_labels(awkward_run.path / "suspect_labels.csv")] == ["green0.png"]
    foreign = [Path(file).name[:3] for file in read_labels(awkward_run.path / "foreign.csv")]
    assert foreign.count("red") > 25 and len(foreign) < 45
    headings = re.findall("<h2>(.*?)</h2>", awkward_run.report.read_text("utf-8"))
    assert {"What was tried", "Map of the pool", "Likely mislabeled", "Foreign images"} <= set(headings)


@pytest.mark.slow
@pytest.mark.parametrize("width", [400, 1200])
def test_a_browser_draws_every_picture_and_nothing_overflows(awkward_run, width):
    with browser.page(width) as page:
        page.goto(awkward_run.report.as_uri())
        assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}
        assert page.locator("circle").first.is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
