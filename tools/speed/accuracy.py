"""How soon FixMatch reaches the test accuracy that USB's has after ten minutes: Fashion-MNIST with 100 labels.

Both have the same labels, network, views, batches and optimizer. USB's curve is kept in the data folder, as
`usb-curve.json`; delete that file to run USB again.
"""

import json
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .race import Bench, Side, verdict
from .side import Lap
from .training import few_labels

USB_SECONDS, TARGET = 600, 5
OUR_STEPS, OUR_EPOCHS, OUR_SEEDS = 10000, 20, (0, 1)
LABELED, RATIO = 32, 4


class Curve:
    """Seconds of training, steps and test accuracy. The clock stands still while the accuracy is measured."""

    def __init__(self) -> None:
        self.points: list[tuple[float, int, float]] = []
        self._began = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def note(self, steps: int, accuracy: Callable[[], float]) -> None:
        seconds = self.seconds
        self.points.append((seconds, steps, accuracy()))
        self._began = time.perf_counter() - seconds


def ours(lap: Lap, data: str, seed: int) -> None:
    import keras

    import kerasssl

    (x, y), test = few_labels(data, per_class=10), [np.load(data)[key] for key in ("x_test", "y_test")]
    keras.utils.set_random_seed(seed)
    curve, steps = Curve(), OUR_STEPS // OUR_EPOCHS
    model = kerasssl.FixMatch(kerasssl.networks.convnet(x.shape[1:], 10, centred=True), views="centred")
    model.compile()

    def note(epoch: int, _: Any) -> None:
        curve.note((epoch + 1) * steps, lambda: model.evaluate(*test, 1000, verbose=0, return_dict=True)["accuracy"])

    callback = keras.callbacks.LambdaCallback(on_epoch_end=note)
    model.fit(x, y, LABELED, OUR_EPOCHS, verbose=0, steps_per_epoch=steps, callbacks=[callback])
    lap(curve=curve.points)


def usb(lap: Lap, data: str, seconds: float) -> None:
    import torch
    from torchvision.transforms import RandomCrop

    from .usb import CentredConvnet, OnCpu

    (x, y), (x_test, y_test) = few_labels(data, per_class=10), [np.load(data)[key] for key in ("x_test", "y_test")]
    torch.manual_seed(0)
    torch.set_num_threads(
        1
    )  # beside its loaders' processes; a step with two threads, or with no such process, is slower
    settings = {"batch_size": LABELED, "uratio": RATIO, "use_cat": False, "num_workers": 1}
    settings |= {"epoch": 1000, "num_train_iter": 10**6}  # more than there is time for
    model = OnCpu(x, y, CentredConvnet, True, [RandomCrop(28, 1, padding_mode="reflect")], **settings)
    curve = Curve()
    model.scheduler = torch.optim.lr_scheduler.LambdaLR(  # its own decay, made to end when the time does
        model.optimizer, lambda _: math.cos(7 / 16 * math.pi * min(curve.seconds / seconds, 1))
    )

    @torch.no_grad()
    def accuracy() -> float:
        batches = (torch.tensor(x_test)[:, None] / 127.5 - 1).split(1000)
        logits = torch.cat([model.ema_model.eval()(batch)["logits"] for batch in batches])
        return float(np.mean(logits.argmax(1).numpy() == y_test))

    def after_step() -> None:
        if curve.seconds >= seconds * (len(curve.points) + 1) / 20:
            curve.note(model.it + 1, accuracy)
            if len(curve.points) == 20:
                lap(curve=curve.points)

    model.train_and_call(after_step)


def run(bench: Bench, side: Side) -> dict[str, Any]:
    turn = bench.once(side)
    return turn.facts | {"peak": turn.peak}


def measure(bench: Bench) -> None:
    data, kept = bench.data / "fashion_mnist.npz", bench.data / "usb-curve.json"
    if not kept.exists():
        kept.write_text(json.dumps(run(bench, Side("USB", usb, [data, USB_SECONDS], peers=True))))
    theirs = json.loads(kept.read_text())
    seconds, _, goal = theirs["curve"][-1]
    print(f"\nTime to the accuracy that USB has after {seconds:.0f} s")
    _show("USB", theirs)
    for seed in OUR_SEEDS:
        found = run(bench, Side("kerasssl", ours, [data, seed]))
        _show(f"kerasssl, seed {seed}", found)
        if needed := _time_to(goal, found):
            print(f"    reached in {needed:.0f} s: {seconds / needed:.1f}x{verdict(seconds / needed, TARGET)}")
        else:
            at, _, accuracy = found["curve"][-1]
            print(f"    not reached; USB needed {_time_to(accuracy, theirs):.0f} s for what this has after {at:.0f} s")


def _time_to(goal: float, run: dict[str, Any]) -> float | None:
    return next((at for at, _, accuracy in run["curve"] if accuracy >= goal), None)


def _show(name: str, run: dict[str, Any]) -> None:
    seconds, steps, accuracy = run["curve"][-1]
    print(f"  {name}: {accuracy:.1%} after {steps} steps in {seconds:.0f} s, {run['peak'] / 1e9:.1f} GB")
    print("   ", *(f"{at:.0f} s: {accuracy:.1%};" for at, _, accuracy in run["curve"]))
