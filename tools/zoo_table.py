"""Print the table of docs/zoo.md, from the cards. With --write, put it into that page."""

import argparse
import re
from pathlib import Path

from kerasssl import zoo
from kerasssl.zoo.card import Card
from kerasssl.zoo.describing import percent

PAGE = Path(__file__).parents[1] / "docs/zoo.md"
HEADINGS = ("Name", "Family", "Method", "Data", "Input", "Labels", "Accuracy", "Labels alone", "MB")


def row(card: Card) -> tuple[str, ...]:
    return (
        f"[`{card.name}`](../zoo/{card.name}/README.md)",
        card.family,
        card.method,
        str(card.data.name),
        "×".join(map(str, card.input_shape)),
        f"{card.data.labeled:,}",
        percent(card.accuracy) + " (probe)" * (card.kind == "encoder"),
        percent(card.labels_only_accuracy),
        f"{card.bytes / 1e6:.1f}",
    )


def table(cards: list[Card]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (HEADINGS, *map(row, cards))]
    return "".join([lines[0], "|---" * len(HEADINGS) + "|\n", *lines[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    cards = [zoo.info(name) for name in zoo.names()]
    pretrained = [card for card in cards if card.backbone or "teacher" in str(card.recipe)]
    tables = (
        f"### From scratch\n\n{table([card for card in cards if card not in pretrained])}\n"
        f"### On pretrained DINOv2, or taught by it\n\n{table(pretrained)}"
    )
    if parser.parse_args().write:
        old = re.compile(r"^### From scratch\n.*?^### .*?\n\n(\|[^\n]*\n)+", re.DOTALL | re.MULTILINE)
        PAGE.write_text(old.sub(lambda _: tables, PAGE.read_text("utf-8"), 1), "utf-8")
    else:
        print(tables, end="")


if __name__ == "__main__":
    main()
