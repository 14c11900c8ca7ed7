"""A SimCLR step with its augmentation: ResNet-18 on two views of 128 CIFAR-10 images, with Adam."""

import numpy as np

from .race import Bench, Side
from .side import Lap
from .training import fit_in_laps

BATCH = 128


def ours(lap: Lap, data: str) -> None:
    import kerasssl

    x = np.load(data)["x_train"]
    fit_in_laps(lap, kerasssl.SimCLR(kerasssl.networks.resnet18(x.shape[1:], None), views="flips"), x, None, BATCH)


def lightly(lap: Lap, data: str, bfloat16: bool) -> None:
    import torch
    import torchvision
    from lightly.loss import NTXentLoss
    from lightly.models.modules import SimCLRProjectionHead
    from lightly.transforms import SimCLRTransform
    from PIL import Image

    network = torchvision.models.resnet18()
    network.conv1 = torch.nn.Conv2d(3, 64, 3, padding=1, bias=False)  # the CIFAR stem
    network.maxpool, network.fc = torch.nn.Identity(), SimCLRProjectionHead(512, 512, 128)
    layout = torch.channels_last if bfloat16 else torch.contiguous_format
    network.to(memory_format=layout)
    optimizer, loss = torch.optim.Adam(network.parameters(), 3e-3, weight_decay=1e-5, fused=True), NTXentLoss(0.2)
    views = SimCLRTransform(32, cj_strength=0.3, min_scale=0.15, random_gray_scale=0.1, gaussian_blur=0.0)
    loader = torch.utils.data.DataLoader(
        np.load(data)["x_train"],
        BATCH,
        shuffle=True,
        collate_fn=lambda images: torch.utils.data.default_collate([views(Image.fromarray(x)) for x in images]),
    )
    for pair in loader:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            projections = network(torch.cat(pair).contiguous(memory_format=layout))
        loss(*projections.float().chunk(2)).backward()
        optimizer.step()
        optimizer.zero_grad()
        lap()


def measure(bench: Bench) -> None:
    data = bench.data / "cifar10.npz"
    sides = [
        Side("kerasssl", ours, [data]),
        Side("lightly as shipped", lightly, [data, False], peers=True, target=2),
        Side("lightly, bfloat16, channels last", lightly, [data, True], peers=True, target=2),
    ]
    bench.race("SimCLR step", sides, images=2 * BATCH)
