"""USB's FixMatch (semilearn 0.3.2) on a CPU. Only the peers' environment imports this.

Its data sets, loaders, loop, step, optimizer and average are its own. What needs CUDA is left out: moving each batch,
and the hooks that time, log, evaluate and save.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from torch import nn
from torchvision import transforms

sys.modules["aim"] = sys.modules["semilearn.datasets.audio_datasets"] = MagicMock()  # unused, with heavy needs

from semilearn import BasicDataset, get_config  # noqa: E402
from semilearn.algorithms.fixmatch import FixMatch  # noqa: E402
from semilearn.core import hooks  # noqa: E402
from semilearn.datasets.augmentation import RandAugment  # noqa: E402
from semilearn.nets.wrn import wrn_28_2  # noqa: E402

__all__ = ["CentredConvnet", "OnCpu", "RandAugment", "shift_and_flip", "wrn_28_2"]
LEFT_OUT = (hooks.TimerHook, hooks.LoggingHook, hooks.EvaluationHook, hooks.CheckpointHook)


def shift_and_flip(side: int) -> list[Any]:
    """The weak view of its CIFAR recipe."""
    return [transforms.RandomCrop(side, side // 8, padding_mode="reflect"), transforms.RandomHorizontalFlip()]


class OnCpu(FixMatch):
    """FixMatch on arrays with -1 for unlabeled. Its strong view has two operations, as ours has.

    Args:
        bfloat16: Whether to compute in bfloat16, channels last.
        moves: The transforms of the weak view.
        settings: USB's own.
    """

    def __init__(
        self, x: np.ndarray, y: np.ndarray, network: Callable, bfloat16: bool, moves: list[Any], **settings: Any
    ) -> None:
        self.x, self.y, self.moves = x, y.astype("int64"), moves
        self.layout = torch.channels_last if bfloat16 else torch.contiguous_format
        config = get_config(settings)
        config.distributed = False
        super().__init__(config, lambda **given: network(**given).to(memory_format=self.layout))
        self.amp_cm = partial(torch.autocast, "cpu", torch.bfloat16, enabled=bfloat16)

    def set_dataset(self) -> dict[str, Any]:
        tensors, strong = [transforms.ToTensor(), transforms.Normalize(0.5, 0.5)], [RandAugment(2, 5)]
        if self.x.ndim == 3:  # its Cutout takes only RGB
            strong = [lambda image: image.convert("RGB"), *strong, lambda image: image.convert("L")]
        views = transforms.Compose([*self.moves, *tensors]), transforms.Compose([*self.moves, *strong, *tensors])

        def dataset(rows: Any, unlabeled: bool) -> BasicDataset:
            return BasicDataset("fixmatch", self.x[rows], self.y[rows], self.num_classes, views[0], unlabeled, views[1])

        labeled = dataset(self.y >= 0, False)
        return {"train_lb": labeled, "train_ulb": dataset(slice(None), True), "eval": labeled, "test": None}

    def register_hook(self, hook: hooks.Hook, *args: Any) -> None:
        if not isinstance(hook, LEFT_OUT):
            super().register_hook(hook, *args)

    def process_batch(self, **batch: torch.Tensor) -> dict[str, torch.Tensor]:
        images = {key: batch[key].contiguous(memory_format=self.layout) for key in ("x_lb", "x_ulb_w", "x_ulb_s")}
        return images | {"y_lb": batch["y_lb"]}

    def train_and_call(self, after_step: Callable[[], None]) -> None:
        hook = hooks.Hook()
        hook.after_train_step = lambda _: after_step()
        self.register_hook(hook, None, "LOWEST")
        self.train()


class CentredConvnet(nn.Module):
    """`kerasssl.networks.convnet((28, 28), classes, centred=True)`, with the same kind of first weights."""

    def __init__(self, num_classes: int, **_: Any) -> None:
        super().__init__()

        def block(linear: nn.Module, norm: nn.Module) -> list[nn.Module]:
            nn.init.kaiming_normal_(linear.weight)
            return [linear, norm, nn.ReLU(inplace=True)]

        self.features = nn.Sequential(
            *block(nn.Conv2d(1, 16, 5, stride=2, padding=2, bias=False), nn.BatchNorm2d(16)),
            *block(nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32)),
            nn.MaxPool2d(2),
            *block(nn.Conv2d(32, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64)),
            nn.Flatten(),
            *block(nn.Linear(7 * 7 * 64, 128, bias=False), nn.BatchNorm1d(128)),
        )
        self.classifier = nn.Linear(128, num_classes)
        nn.init.xavier_uniform_(self.classifier.weight)

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        features = self.features(x)
        return {"logits": self.classifier(features), "feat": features}
