"""A card in words: rows for a terminal, and the page that the Hugging Face Hub shows."""

import json
import re
from collections.abc import Iterable

from kerasssl.zoo.card import REFERENCE, Card

SHOWN_OUTPUTS = 10


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def overview(cards: Iterable[Card]) -> list[tuple[str, ...]]:
    """A row of headings, and one for each card."""
    rows: list[tuple[str, ...]] = [("Name", "Kind", "Method", "Family", "Labels", "Accuracy", "Labels alone", "MB")]
    for card in cards:
        scores = f"{card.data.labeled:,}", percent(card.accuracy), percent(card.labels_only_accuracy)
        rows.append((card.name, card.kind, card.method, card.family, *scores, f"{card.bytes / 1e6:.1f}"))
    return rows


def facts(card: Card) -> list[tuple[str, str]]:
    """A title and a text for all that the card states."""
    data, outputs = card.data, card.reference_output
    by_probe = " by a linear probe" * (card.kind == "encoder")
    accuracy = f"{percent(card.accuracy)}{by_probe}, on {data.test:,} test examples"
    shown = ", ".join(f"{value:.4g}" for value in outputs[:SHOWN_OUTPUTS]) + ", ..." * (len(outputs) > SHOWN_OUTPUTS)
    rows = [
        ("Name", card.name),
        ("Summary", card.summary),
        ("Kind", card.kind),
        ("Method", f"{card.method} ({card.family})"),
        ("Paper", card.paper),
        ("Network", f"{card.network}, {card.parameters:,} stored parameters"),
        *(("Backbone", f"{part.address}, SHA-256 {part.sha256}") for part in getattr(card.backbone, "parts", ())),
        ("Licence", card.licence or "not stated"),
        ("Data", data.name),
        ("Data by", data.credit),
        ("Data licence", data.licence),
        ("Examples", f"{data.labeled:,} labeled, {data.unlabeled:,} unlabeled"),
        ("Split", data.split),
        ("Accuracy", "not measured" if card.accuracy is None else accuracy),
        ("Labels alone", percent(card.labels_only_accuracy)),
        ("Classes", ", ".join(card.class_names)),
        ("Unsure below", percent(card.unsure_below)),
        ("Preprocessing", card.preprocessing),
        ("Recipe", json.dumps(card.recipe)),
        ("Hardware", card.hardware),
        ("Versions", ", ".join(f"{package} {version}" for package, version in card.versions.items())),
        ("Reference", f"The input in {REFERENCE} gives {shown}"),
        *((name, f"{file.bytes:,} bytes, SHA-256 {file.sha256}") for name, file in card.files.items()),
    ]
    return [(title, text) for title, text in rows if text]


def model_card(card: Card) -> str:
    """The entry's README.md."""
    task = {"classifier": "image-classification", "encoder": "image-feature-extraction", "graph": "graph-ml"}[card.kind]
    head = {"library_name": "kerasssl", "pipeline_tag": task, "tags": ["keras", "semi-supervised-learning"]}
    lines = [
        "---",
        *(f"{key}: {json.dumps(value)}" for key, value in head.items()),
        "---",
        "",
        f"# {_as_text(card.name)}",
        "",
        "`kerasssl.zoo.load` makes a Keras model of this entry, given its folder or its address.",
        "",
        "| | |",
        "|---|---|",
        *(f"| {title} | {_as_text(text)} |" for title, text in facts(card)[1:]),
    ]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    """What Markdown would take for markup, escaped."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)
