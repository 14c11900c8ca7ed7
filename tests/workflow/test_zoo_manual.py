"""The zoo's examples in the README and on its own page run."""

import re
from pathlib import Path

import numpy as np

from kerasssl.workflow.predict import evaluate

ROOT = Path(__file__).parents[2]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_readme_loads_finetunes_and_exports(task, monkeypatch):
    monkeypatch.chdir(task)
    (code,) = (code for code in snippets("README.md") if "zoo.load" in code)
    exec(code, {})
    assert len(code.splitlines()) <= 12 and evaluate(Path("model.onnx"), Path("test")).accuracy == 1


def test_the_zoo_page_runs():
    names = {}
    exec("\n".join(snippets("docs/zoo.md")), names)
    assert names["logits"].shape == (1, 10) and np.isin(names["topics"], range(7)).sum() == 3
