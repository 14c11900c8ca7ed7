"""Trained checkpoints: those that ship with the package, and any other in a folder or at an address.

Names load on first use. Only `load` needs Keras.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kerasssl.zoo.places import holds, names

if TYPE_CHECKING:
    from kerasssl.zoo.finding import find, info
    from kerasssl.zoo.loading import load

__all__ = ["find", "holds", "info", "load", "names"]
_MODULES = {"find": "finding", "info": "finding", "load": "loading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
