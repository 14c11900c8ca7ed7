"""Exact resume."""

import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import h5py
import keras

from kerasssl import atomic, cluster
from kerasssl.errors import InputError
from kerasssl.progress import say


class Checkpoint(keras.callbacks.Callback):
    """Keeps a method's whole state in `folder`, and resumes from it when the same `fit` is called again.

    A resumed run ends with the weights of an unbroken one. The file is replaced atomically at the end of an
    epoch. In a cluster the chief writes it and every worker must be able to read it.

    Args:
        every_seconds: Skip epochs that end sooner than this after the last save. The last epoch is always saved.

    Attributes:
        history: The logs of every epoch by name, those before a resume included.
    """

    def __init__(self, folder: str | os.PathLike[str], every_seconds: float = 0) -> None:
        super().__init__()
        self.path, self.every_seconds = Path(folder, "checkpoint.weights.h5"), every_seconds
        self.history: dict[str, list[float]] = {}

    def epochs_done(self) -> int:
        """How many epochs the stored run has behind it."""
        return self._read()["epochs"] if self.path.exists() else 0

    def on_train_begin(self, logs: Any = None) -> None:
        self.history, self._saved_at, epochs = {}, time.monotonic(), 0
        if self.path.exists():
            run = self._read()
            if changed := [key for key, value in self._identity().items() if run["identity"].get(key, value) != value]:
                raise InputError(f"{self.path} is of a run with other {' and '.join(changed)}; use another folder.")
            self.model.load_weights(self.path)
            self.history, epochs = run["history"], run["epochs"]
            self.model._initial_epoch = epochs  # how Keras lets a callback skip finished epochs
            if self.params["verbose"]:
                say(f"Resuming from {self.path}, after epoch {epochs} of {self.params['epochs']}.")
        if self.model.largest(epochs) != -self.model.largest(-epochs):
            raise InputError(f"The workers do not see the same {self.path}; put it on storage that they share.")
        if cluster.is_chief():
            for leftover in self.path.parent.glob(".partial-*/" + self.path.name):
                shutil.rmtree(leftover.parent)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)
        due = time.monotonic() - self._saved_at >= self.every_seconds
        if cluster.is_chief() and (due or epoch + 1 == self.params["epochs"] or self.model.stop_training):
            run = {"epochs": epoch + 1, "identity": self._identity(), "history": self.history}
            content = self.model.weights_file()
            with h5py.File(content, "a") as file:
                file["run"] = json.dumps(run, default=lambda array: array.tolist())
            with atomic.writing(self.path) as scratch:
                scratch.write_bytes(content.getbuffer())
            self._saved_at = time.monotonic()

    def _read(self) -> dict[str, Any]:
        try:
            with h5py.File(self.path) as file:
                return json.loads(file["run"][()])
        except (OSError, KeyError) as error:
            raise InputError(f"{self.path} is damaged or no checkpoint; delete it to start again.") from error

    def _identity(self) -> dict[str, Any]:
        """What must be the same for a run to go on."""
        model = self.model
        return {key: _described(getattr(model, key)) for key in model.setting_types()} | {
            "method": type(model).__name__,
            "optimizer": _described(model.get_compile_config()["optimizer"]),
            "data": model.spec.fingerprint,
            "batch_size": model.batch_size,
            "steps_per_epoch": self.params["steps"],
        }


def _described(value: Any) -> Any:
    """A setting as JSON values, without what differs from one process to the next."""
    if value is None or isinstance(value, int | float | str):
        return value
    if is_dataclass(value):
        return repr(value)
    if isinstance(value, keras.Model):
        return type(value).__name__
    if isinstance(value, keras.Layer):
        plain = {key: v for key, v in vars(value).items() if key[0] != "_" and isinstance(v, int | float | str | tuple)}
        return [type(value).__name__, _described(plain)]
    if isinstance(value, Mapping):
        return {key: _described(v) for key, v in value.items() if key not in ("name", "built", "shared_object_id")}
    if isinstance(value, Sequence):
        return [_described(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)
