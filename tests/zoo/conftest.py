import hashlib
import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")


class Copy:
    """A small classifier's entry, to be altered."""

    def __init__(self, path, original="classifier"):
        self.path = Path(shutil.copytree(STORED / "1" / original, path))

    def json(self, name):
        return json.loads((self.path / name).read_bytes())

    def state(self, **fields):
        (self.path / "card.json").write_text(json.dumps(self.json("card.json") | fields))

    def forge(self, name, content):
        """Replace a file, and its hash in the card, as its author could."""
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (self.path / name).write_bytes(content)
        stated = {"sha256": hashlib.sha256(content).hexdigest(), "bytes": len(content)}
        self.state(files=self.json("card.json")["files"] | {name: stated})


@pytest.fixture
def entry(tmp_path):
    return Copy(tmp_path / "entry")


@pytest.fixture
def graph_entry(tmp_path):
    return Copy(tmp_path / "graph", "graph")
