"""Two RandAugment operations and Cutout, drawn for each image, from uint8 images to a batch of floats.

Ours also shifts and flips, as the strong view of FixMatch does. Each side gets one core, as Pillow uses no more.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from .race import Bench, Side
from .side import Lap

BATCHES = {32: 448, 224: 64}  # images in a batch, by their side
REPEATS = 5  # batches in a turn


def images_on_one_core(data: str, side: int) -> np.ndarray:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    images = np.load(data)["x_test"][: BATCHES[side]]
    return np.stack([np.array(Image.fromarray(image).resize((side, side))) for image in images])


def repeat(lap: Lap, augment: Callable[[Any], Any], images: np.ndarray) -> None:
    while True:
        for _ in range(REPEATS):
            augment(images)
        lap()


def ours(lap: Lap, data: str, side: int) -> None:
    images = images_on_one_core(data, side)
    import tensorflow as tf

    from kerasssl.augment import RandAugment

    repeat(lap, tf.function(RandAugment(flips="horizontal")), images)


def keras_cv(lap: Lap, data: str, side: int) -> None:
    images = images_on_one_core(data, side)
    import tensorflow as tf
    from keras_cv.layers import RandAugment, RandomCutout

    operations, cutout = RandAugment((0, 255), augmentations_per_image=2, rate=1.0), RandomCutout(0.5, 0.5)
    repeat(lap, tf.function(lambda x: cutout(operations(tf.cast(x, "float32")))), images)


def usb(lap: Lap, data: str, side: int, shifts: bool) -> None:
    images = images_on_one_core(data, side)
    import torch
    from torchvision.transforms import Compose, ToTensor

    from .usb import RandAugment, shift_and_flip

    view = Compose([*(shift_and_flip(side) if shifts else ()), RandAugment(2, 5), ToTensor()])
    repeat(lap, lambda batch: torch.stack([view(Image.fromarray(x)) for x in batch]), images)


def measure(bench: Bench) -> None:
    for side, count in BATCHES.items():
        given = [bench.data / "cifar10.npz", side]
        sides = [
            Side("kerasssl", ours, given),
            Side("keras-cv", keras_cv, given, target=3),
            Side("USB", usb, [*given, False], peers=True, target=3),
            Side("USB with its shift and flip", usb, [*given, True], peers=True, target=3),
        ]
        bench.race(f"RandAugment with Cutout, {side} px", sides, images=count * REPEATS)
