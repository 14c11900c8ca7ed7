"""Every method's step against its passes through networks, with its defaults and `convnet` on CIFAR-10.

TensorFlow's profiler tells the passes' kernels from the rest: views, losses, state, the optimizer and Python. Each
process has one thread, so that no two kernels overlap, and the methods are shared out over the cores.
"""

import math
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .race import Bench, Side
from .side import Lap
from .training import few_labels

KERNEL = re.compile(r"(.*[^:]):(\w+)")  # as the profiler names one: its place in the graph, and its type
PASSES = re.compile("Conv|BatchNorm|Pool|Relu|MatMul")
VIEWS = re.compile("/steps|/multi_crop|/patch_grid")  # whose matrix products are no passes
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
POOL, WARM_UP, TIMED = 512, 2, 5


class _Enough(Exception):
    """Ends a run before the work at the end of its epoch."""


def each_method(lap: Lap, data: str, names: list[str]) -> None:
    x, y = few_labels(data, per_class=10)
    rows = y.argsort()[-POOL:]
    found = {}
    for name in names:
        try:
            found[name] = _profile(name, x[rows], y[rows])
        except Exception as error:  # one method must not cost the figures of all the others
            found[name] = math.nan, math.nan, f"FAILED: {error}"
    lap(**found)


def _profile(name: str, x: np.ndarray, y: np.ndarray) -> tuple[float, float, str]:
    """The milliseconds of a step and of its passes, and the dearest other kernel."""
    import keras
    import tensorflow as tf

    import kerasssl

    method = getattr(kerasssl, name)
    ends: list[float] = []

    class Profile(keras.callbacks.Callback):
        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            if batch + 1 == WARM_UP:
                tf.profiler.experimental.start(folder)
            ends.append(time.perf_counter())
            if batch + 1 == WARM_UP + TIMED:
                tf.profiler.experimental.stop()
                raise _Enough

    model = method(kerasssl.networks.convnet(x.shape[1:], 10 if method.classifies else None))
    model.compile()
    with TemporaryDirectory() as folder:
        with suppress(_Enough):
            model.fit(x, y, steps_per_epoch=1000, verbose=0, callbacks=[Profile()])
        kernels = _kernel_times(Path(folder))
    passes = kernels.pop("passes")
    dearest = max(kernels, key=kernels.__getitem__)
    return 1000 * (ends[-1] - ends[WARM_UP - 1]) / TIMED, passes, f"{dearest}, {kernels[dearest]:.1f} ms"


def _kernel_times(folder: Path) -> dict[str, float]:
    """Milliseconds a step for each type of kernel, with those of the passes as one."""
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    times: dict[str, float] = defaultdict(float)
    for plane in XSpace.FromString(next(folder.rglob("*.xplane.pb")).read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            if kernel := KERNEL.fullmatch(plane.event_metadata[event.metadata_id].name):
                is_pass = PASSES.search(kernel[2]) and not VIEWS.search(kernel[1])
                times["passes" if is_pass else kernel[2]] += event.duration_ps / 1e9 / TIMED
    return times


def measure(bench: Bench) -> None:
    from kerasssl.registry import METHODS

    cores, data = os.cpu_count() or 1, bench.data / "cifar10.npz"
    sides = [Side("steps", each_method, [data, [*METHODS][n::cores]], environment=ONE_THREAD) for n in range(cores)]
    found = {name: times for turn in bench.at_once(sides) for name, times in turn.facts.items()}
    print("\nEach method's step, its passes, their ratio, and the dearest other kernel")
    for name in METHODS:
        step, passes, other = found[name]
        print(f"  {name:28}{step:7.1f} ms{passes:7.1f} ms{step / passes:6.2f}x  {other}")
