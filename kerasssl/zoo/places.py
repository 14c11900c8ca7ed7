"""Where the name of a zoo entry points. Nothing is read or downloaded here."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import TypeAlias

Name: TypeAlias = str | os.PathLike[str]

CARD = "card.json"
_OF_A_RUN = ("run.json", ".unfinished")
_IN_THE_WHEEL = Path(__file__).with_name("catalogue")  # setup.py puts the checkout's zoo/ there
CATALOGUE = _IN_THE_WHEEL if _IN_THE_WHEEL.is_dir() else Path(__file__).parents[2] / "zoo"


def names() -> list[str]:
    """The entries that ship with the package."""
    return sorted(card.parent.name for card in CATALOGUE.glob(f"*/{CARD}"))


def holds(name: Name) -> bool:
    """Whether `name` stands for a zoo entry: an address, a folder with a card, or one of `names`."""
    return bool(address_of(name) or folder_of(name))


def hint(name: Name) -> str:
    """A sentence on the bundled name that may have been meant, if there is one."""
    return "".join(f" Did you mean {close}?" for close in get_close_matches(str(name).lower(), names(), 1))


def address_of(name: Name) -> str | None:
    """The name as an address, if it is one. A `Path` has made one slash of its first two."""
    text = name if isinstance(name, str) else Path(name).as_posix()
    found = re.fullmatch(r"(https?|hf):/+(.*)", text.strip(), re.IGNORECASE)
    return f"{found[1].lower()}://{found[2]}" if found else None


def without_secrets(address: str) -> str:
    """The address without a password or a query, which may hold a token. A last `#sha256=` stays."""
    return re.sub(r"(?<=://)[^/]*@|\?[^#]*", "", address)


def folder_of(name: Name) -> Path | None:
    """The folder of an entry on this machine. The user's own entry or run comes before one of `names`."""
    path = Path(name).expanduser()
    folder = path.parent if path.name == CARD else path
    if os.path.isfile(folder / CARD):  # noqa: PTH113 (it is False, and no error, for a name that is too long)
        return folder
    bundled = os.fspath(name).lower()
    return CATALOGUE / bundled if bundled in names() and not any((path / sign).exists() for sign in _OF_A_RUN) else None
