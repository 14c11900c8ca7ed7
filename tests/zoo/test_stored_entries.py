"""Entries of each format version still open, and give their outputs. The files in `stored/` are never made again."""

import shutil
from pathlib import Path

import entry_server
import pytest

from kerasssl import InputError, zoo
from kerasssl.workflow.zoo.verify import verify
from kerasssl.zoo.card import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
ENTRIES = sorted(card.parent for card in STORED.glob("*/*/card.json"))


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    """The stored head's tiny DINOv2, where the Hub's client would have put it."""
    with entry_server.as_hub(monkeypatch, tmp_path):
        yield shutil.copytree(STORED / "backbone", tmp_path / "models--tiny--dinov2" / "snapshots" / ("a" * 40))


@pytest.mark.parametrize("path", ENTRIES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_entry_passes_verify(path, backbone):
    assert verify(path) == "hashes and reference output match"


def test_each_kind_is_stored_in_the_present_format():
    cards = [zoo.info(path) for path in ENTRIES if path.parent.name == str(FORMAT_VERSION)]
    assert {(card.kind, bool(card.backbone)) for card in cards} == {
        ("classifier", False),
        ("classifier", True),
        ("encoder", False),
        ("graph", False),
    }


def test_a_head_refuses_a_backbone_with_other_weights(backbone):
    weights = backbone / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match=r"backbone in .* does not have the SHA-256"):
        zoo.load(STORED / "1/head")
