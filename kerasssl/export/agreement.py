"""Make the int8 form of a float graph, and measure what that changes."""

from dataclasses import dataclass

import numpy as np

from kerasssl.export.editing import Graph
from kerasssl.export.int8 import quantized
from kerasssl.export.job import ExportError, Job
from kerasssl.export.runtime import batches_of, open_session, run_batches
from kerasssl.networks.stand_ins import stand_in_photos

MOST_VALUES, MOST_INPUTS = 288 * 224 * 224 * 3, 2000  # of a sample that are used
FEWEST_TO_CALIBRATE = 16
CLEAR_LEAD = 0.25  # in probability; with less, the float model was itself torn between two classes
LEAST_SAME, MOST_OVERTURNED, LEAST_COSINE = 0.9, 0.02, 0.95
GOOD_COSINE = 0.99  # below it, speed is given up for a closer model


@dataclass(frozen=True)
class Agreement:
    """How an int8 model compares with its float model, on inputs that it was not calibrated on.

    Attributes:
        count: The number of inputs.
        real: Whether they are the user's. Otherwise they are stand-ins, which show only gross damage.
        cosine: The mean cosine of the two embeddings.
        same: The share of inputs with the same top class. None for an encoder.
        overturned: The share whose class changed although the float model's had a clear lead.
    """

    count: int
    real: bool
    cosine: float
    same: float | None = None
    overturned: float | None = None

    @property
    def is_broken(self) -> bool:
        many_changed = (
            self.real and self.count >= FEWEST_TO_CALIBRATE and self.same is not None and self.same < LEAST_SAME
        )
        return many_changed or (self.overturned or 0) > MOST_OVERTURNED or not self.cosine >= LEAST_COSINE

    def __str__(self) -> str:
        inputs = f"{self.count:,} {'real' if self.real else 'stand-in'} inputs"
        classes = "" if self.same is None else f"the same class for {self.same:.1%}, "
        classes += f"a clear answer changed for {self.overturned:.1%}, " if self.overturned else ""
        return f"Agreement with the float model on {inputs}: {classes}embedding cosine {self.cosine:.4f}."


def sample_length(values: int) -> int:
    """How many inputs of that size are worth giving."""
    return int(np.clip(MOST_VALUES // values, 4 * FEWEST_TO_CALIBRATE, MOST_INPUTS))


def checked_int8(graph: Graph, job: Job, real: np.ndarray | None) -> tuple[Graph, Agreement]:
    """The graph in int8, unless that breaks it. `real` inputs, in random order, are split to calibrate and to check."""
    representative = real is not None and len(real) >= 2 * FEWEST_TO_CALIBRATE
    if real is not None and representative:
        calibration, checks = np.split(real, [max(FEWEST_TO_CALIBRATE, len(real) // 9)])
    else:
        size = job.metadata.get("image_size")
        stand_ins = stand_in_photos(size, 40) if size else job.batches[0]
        calibration, checks = stand_ins[::5], np.delete(stand_ins, np.s_[::5], axis=0) if real is None else real

    expected = run_batches(open_session(graph.serialized()), graph.outputs, checks)
    for careful in (False, True) if representative else (True,):
        small = quantized(graph, batches_of(calibration), representative, careful)
        found = run_batches(open_session(small.serialized()), graph.outputs, checks)
        shares = _changes(expected["probabilities"], found["probabilities"]) if "probabilities" in found else ()
        agreement = Agreement(
            len(checks), real is not None, _cosine(expected["embedding"], found["embedding"]), *shares
        )
        if agreement.cosine >= GOOD_COSINE and not agreement.is_broken:
            break
    if agreement.is_broken:
        raise ExportError(f"int8 breaks this model, so nothing was written: export it as floats. {agreement}")
    return small, agreement


def _changes(expected: np.ndarray, found: np.ndarray) -> tuple[float, float]:
    chosen = found.argmax(axis=1)
    lead = expected.max(axis=1) - expected[np.arange(len(chosen)), chosen]
    return float(np.mean(lead == 0)), float(np.mean((lead > CLEAR_LEAD) | np.isnan(found).any(axis=1)))


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Two vectors of zeros agree."""
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    cosines = (first * second).sum(axis=1) / np.maximum(lengths, 1e-30)
    return float(np.where((first == second).all(axis=1), 1, cosines).mean())
