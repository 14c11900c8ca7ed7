"""The manual's examples run, and its list of methods is the registry's."""

import re
from pathlib import Path

import numpy as np
import processes
import pytest
import tiny

from kerasssl.registry import ALL

ROOT = Path(__file__).parent.parent


def run_snippets(page, **given):
    names = {"__name__": "manual"} | given
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_the_methods_page_lists_every_method_with_its_paper():
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", (ROOT / "docs/methods.md").read_text(encoding="utf-8"), re.M))
    assert rows.keys() == ALL.keys()
    for name, entry in ALL.items():
        assert name == "Supervised" or all(part in rows[name] for part in re.split(", (?:arXiv:)?", entry.paper))


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page.name


def test_the_default_head_fits_features_of_the_users_own():
    x, y = tiny.pool()
    head = run_snippets("docs/head.md", features=(features := x.reshape(len(x), -1)), y=y)["head"]
    assert np.argmax(head.model(features), axis=1).tolist() == [0, 1, 2] * 8


def test_the_example_of_a_new_method_trains():
    method = run_snippets("docs/new-method.md")["AlignedMatch"](tiny.network(), temperature=0.3)
    assert min(tiny.fit(method).history.history["unlabeled_loss"]) > 0


@pytest.mark.slow
def test_the_training_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_snippets("docs/training.md")
    assert names["model"].evaluate(names["x"], names["digits"].target, return_dict=True)["accuracy"] > 0.7
    assert {path.name for path in tmp_path.iterdir()} == {"method.keras", "model.onnx", "checkpoints"}


@pytest.mark.slow
@pytest.mark.parametrize(("script", "winner"), [("signals.py", "FreeMatch"), ("two_moons.py", "VAT")])
def test_unlabeled_data_wins_in_the_examples(script, winner, tmp_path):
    (output,) = processes.finish(processes.start(ROOT / "examples" / script, tmp_path / "picture.png"))
    accuracies = {name: float(value) for name, value in re.findall(r"^(\w+): ([\d.]+)%", output, re.M)}
    assert accuracies[winner] > accuracies["Supervised"] + 5
