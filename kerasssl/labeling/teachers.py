"""A teacher that the user has trained."""

from typing import Any

import keras
import numpy as np

from kerasssl.core.feeding import outputs_of
from kerasssl.core.method import Method
from kerasssl.core.state import Table
from kerasssl.data.spec import Spec
from kerasssl.errors import InputError


@keras.saving.register_keras_serializable("kerasssl")
class StoredLogits(Table):
    """A teacher's logits for the pool. As weights they stay out of the config, which is JSON."""

    binds = False

    def __init__(self, size: int, classes: int) -> None:
        super().__init__(size, (classes,))
        self.size, self.classes = size, classes

    def get_config(self) -> dict[str, Any]:
        return {"size": self.size, "classes": self.classes}


def as_teacher(given: Any) -> keras.Model | StoredLogits | None:
    """A model, a method's predictor, or an array of logits."""
    if given is None or isinstance(given, keras.Model | StoredLogits):
        return given.predictor if isinstance(given, Method) else given
    logits = np.asarray(given)
    if logits.ndim != 2 or logits.dtype.kind not in "fiu" or not logits.size or not np.isfinite(logits).all():
        raise InputError("teacher must be a keras.Model, or an N×C array of its finite logits for the pool.")
    if logits.min() >= 0 and np.allclose(logits.sum(axis=1), 1, atol=5e-3):
        raise InputError("teacher holds probabilities; pass logits, such as np.log(probabilities + 1e-12).")
    stored = StoredLogits(*logits.shape)
    stored.fill(logits.astype("float32"))
    return stored


def check_teacher(teacher: keras.Model | StoredLogits, spec: Spec, width: int) -> None:
    if isinstance(teacher, StoredLogits) and teacher.size != spec.size:
        raise InputError(f"teacher has logits for {teacher.size} examples, but the pool has {spec.size}.")
    if (teacher.classes if isinstance(teacher, StoredLogits) else outputs_of(teacher, spec, True)) != width:
        raise InputError("The teacher and the student must have the same number of outputs.")
