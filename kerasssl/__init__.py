"""A few labels and many unlabeled examples in, a deployable model out.

Names are imported on first use, so that the command line starts without TensorFlow.
"""

from importlib import import_module
from typing import Any

import wrapt

from kerasssl import registry
from kerasssl.errors import InputError

__version__ = "0.3.0"

_PACKAGES = ("augment", "data", "export", "graph", "labeling", "networks", "pretraining", "zoo")
_MODULES = {name: f"kerasssl.{name}" for name in _PACKAGES} | {
    name: f"kerasssl.core.{name}" for name in ("losses", "rules", "schedules", "state")
}
_CLASSES = {
    "Checkpoint": "core.checkpoint",
    "Diverged": "core.ledger",
    "EntropyTerm": "methods.consistency.entropy_minimization",
    "KNNProbe": "pretraining.probes",
    "LinearProbe": "pretraining.probes",
    "Method": "core.method",
    "Rounds": "core.rounds",
    "S4LTerm": "methods.self_supervised.s4l",
    "StochasticWeightAveraging": "core.weight_averaging",
} | {name: f"methods.{entry.module}" for name, entry in registry.METHODS.items()}

_CALLS = ("Run", "pretrain", "suggest", "train")

__all__ = ["InputError", *_MODULES, *_CLASSES, *_CALLS]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name in _CLASSES:
        return getattr(import_module(f"kerasssl.{_CLASSES[name]}"), name)
    if name in _CALLS:
        return getattr(import_module("kerasssl.workflow.calls"), name)
    raise AttributeError(f"module 'kerasssl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


class _Unloaded:
    """Stands for a class among those registered with Keras, until its module is imported and takes the place."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(import_module(f"kerasssl.{self.module}"), self.name).from_config(config)


@wrapt.when_imported("keras")
def _let_keras_load_ours(keras: Any) -> None:
    for name, module in (_CLASSES | {"Tapped": "core.embedding"}).items():
        keras.saving.get_custom_objects().setdefault(f"kerasssl>{name}", _Unloaded(module, name))
