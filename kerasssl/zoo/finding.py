"""From the name of an entry to its card and its folder. Importing this loads no Keras."""

from pathlib import Path

from kerasssl.errors import InputError
from kerasssl.zoo.card import Card
from kerasssl.zoo.download import Remote
from kerasssl.zoo.folder import Folder
from kerasssl.zoo.places import CARD, Name, address_of, folder_of, hint


def find(name: Name) -> Folder:
    """The entry, downloaded if need be, with the hash of every file checked."""
    return Remote(address).download() if (address := address_of(name)) else _local(name).checked()


def info(name: Name) -> Card:
    """The entry's card. Nothing else is downloaded."""
    return Remote(address).card() if (address := address_of(name)) else _local(name).card


def _local(name: Name) -> Folder:
    if folder := folder_of(name):
        return Folder.at(folder)
    if Path(name).expanduser().is_dir():
        raise InputError(f"{name} is not a zoo entry: it has no {CARD}. `kerasssl zoo publish` makes one of a run.")
    raise InputError(f"There is no zoo entry {str(name)!r}.{hint(name)} `kerasssl zoo list` lists them.")
