"""A FixMatch step with its augmentation: WRN-28-2 on 64 + 448 + 448 CIFAR-10 images."""

from .race import Bench, Side
from .side import Lap
from .training import few_labels, fit_in_laps

LABELED, RATIO = 64, 7


def ours(lap: Lap, data: str) -> None:
    import kerasssl

    x, y = few_labels(data, per_class=400)
    model = kerasssl.FixMatch(kerasssl.networks.wide_resnet(x.shape[1:], 10), unlabeled_ratio=RATIO, views="flips")
    fit_in_laps(lap, model, x, y, LABELED)


def usb(lap: Lap, data: str, bfloat16: bool, one_pass: bool) -> None:
    from .usb import OnCpu, shift_and_flip, wrn_28_2

    settings = {"batch_size": LABELED, "uratio": RATIO, "use_cat": one_pass, "num_train_iter": 1000}
    settings["num_workers"] = 0  # a step leaves no core free, and a loader that ran ahead would hide its work
    x, y = few_labels(data, per_class=400)
    OnCpu(x, y, wrn_28_2, bfloat16, shift_and_flip(32), **settings).train_and_call(lap)


def measure(bench: Bench) -> None:
    data = bench.data / "cifar10.npz"
    sides = [
        Side("kerasssl", ours, [data]),
        Side("USB as shipped", usb, [data, False, True], peers=True, target=3),
        Side("USB, bfloat16, channels last", usb, [data, True, True], peers=True, target=2),
        Side("the same with use_cat=False", usb, [data, True, False], peers=True),
    ]
    bench.race("FixMatch step", sides, images=LABELED * (1 + 2 * RATIO))
