"""How a method is written to a file and read back."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from kerasssl import atomic, cluster
from kerasssl.core.settings import Configured
from kerasssl.data.spec import Spec
from kerasssl.errors import InputError

FORMAT = 1  # of the weights that a method saves

# Files of 0.1.0 do not say which optimizer `compile()` chose. These methods have had another since.
FIRST_RECIPES = {"SimCLR": {"class_name": "SGD", "config": {"learning_rate": 0.12, "momentum": 0.9}}}


class Stored(Configured):
    """Saves `spec` with the weights. Files appear whole or not at all, and in a cluster only the chief writes them."""

    def save(self, filepath: Any, overwrite: bool = True, **kwargs: Any) -> None:
        _write(super().save, filepath, overwrite, **kwargs)

    def save_weights(self, filepath: Any, overwrite: bool = True, **kwargs: Any) -> None:
        save = self._save_weights if _is_plain(filepath, overwrite, kwargs) else super().save_weights
        _write(save, filepath, overwrite, **kwargs)

    def weights_file(self) -> io.BytesIO:
        """The content of a `.weights.h5` file. HDF5 must not write to a disk itself: a full one crashes the process."""
        content = _WeightsInMemory()
        _run(super().save_weights, content)
        return content

    def _save_weights(self, path: Path) -> None:
        if not path.name.endswith(".weights.h5"):
            raise InputError(f"The name of a file of weights must end in .weights.h5, and {path.name} does not.")
        path.write_bytes(self.weights_file().getbuffer())

    def __dir__(self) -> list[str]:
        """Keras files each layer under the first attribute where it finds it. Hiding these keeps that its name."""
        return [name for name in super().__dir__() if name not in ("layers", "predictor", "_casting")]

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        header = {"format": FORMAT, "spec": self.spec and asdict(self.spec)}
        store["header"] = np.frombuffer(json.dumps(header).encode(), "uint8")

    def load_own_variables(self, store: Any) -> None:
        """Keras calls this before it loads any layer inside, so the state is built in time to receive its weights."""
        header = json.loads(np.asarray(store["header"]).tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"These weights have format {header['format']}; upgrade kerasssl to load them.")
        if header["spec"]:
            fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in header["spec"].items()}
            self._suit(Spec(**fields))


class _WeightsInMemory(io.BytesIO):
    def __str__(self) -> str:
        return "memory.weights.h5"  # Keras checks the name


def _run(save: Any, *args: Any, **kwargs: Any) -> None:
    """Saving makes a throwaway variable, which inside a cluster's scope the chief would try to send to all."""
    if cluster.workers() == 1:
        save(*args, **kwargs)
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(save, *args, **kwargs).result()


def _is_plain(filepath: Any, overwrite: bool, options: dict[str, Any]) -> bool:
    """Whether the file is not remote, not asked about first, and one file."""
    return "://" not in str(filepath) and overwrite and not options


def _write(save: Any, filepath: Any, overwrite: bool, **kwargs: Any) -> None:
    if not cluster.is_chief():
        return
    if _is_plain(filepath, overwrite, kwargs):
        with atomic.writing(filepath) as scratch:
            _run(save, scratch)
    else:
        _run(save, filepath, overwrite=overwrite, **kwargs)
