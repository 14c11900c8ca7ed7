"""An entry on disk. No file's content is given out before it has matched the card."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kerasssl.errors import InputError
from kerasssl.zoo.card import MOST_CARD_BYTES, Card, parse_card
from kerasssl.zoo.places import CARD


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Folder:
    """A card and its files. The card's own hash, `digest`, so stands for the whole entry."""

    path: Path
    card: Card
    digest: str

    @classmethod
    def at(cls, path: Path) -> Self:
        with (path / CARD).open("rb") as file:
            content = file.read(MOST_CARD_BYTES + 1)
        return cls(path, parse_card(content, path), sha256(content))

    def read(self, name: str) -> bytes:
        path, stated = self.path / name, self.card.files[name]
        if not path.is_file():
            raise InputError(f"The entry {self.path} has lost its {name}.")
        if path.stat().st_size != stated.bytes or sha256(content := path.read_bytes()) != stated.sha256:
            raise InputError(f"{path} does not have the SHA-256 that its card states: it is damaged or was altered.")
        return content

    def checked(self) -> Self:
        for name in self.card.files:
            self.read(name)
        return self
