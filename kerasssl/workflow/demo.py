"""The main job on the handwritten digits that come with scikit-learn, so that nothing is downloaded."""

from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from kerasssl.atomic import writing
from kerasssl.data.cache import cache_folder
from kerasssl.data.splits import keep_labels
from kerasssl.progress import say
from kerasssl.workflow.settings import Settings
from kerasssl.workflow.train import train

LABELS_PER_CLASS = 1
TEST_IMAGES = 500
METHOD = "FlexMatch"  # with so few labels, the fixed threshold of FixMatch starves the hard classes
IMAGE_SIZE = 24
STEPS = 800


def run_demo(out: Path) -> dict[str, Any] | None:
    """Train a small convnet with the pool, and the same network on the labels alone for as many steps."""
    folder = cache_folder() / f"digits-{LABELS_PER_CLASS}-{TEST_IMAGES}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with writing(folder) as scratch:
                write_digits(scratch)
    say(f"The demo's images are in {folder}")
    labeled, unlabeled, test = (folder / name for name in ("labeled", "unlabeled", "test"))
    settings = Settings(labeled, unlabeled, test, method=METHOD, backbone="convnet", image_size=IMAGE_SIZE, steps=STEPS)
    return train(settings, out)


def write_digits(folder: Path, seed: int = 0) -> None:
    """Write `labeled/`, `unlabeled/` and `test/` as a user would have them. The labeled images are drawn at random."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    order = np.random.default_rng(seed).permutation(len(digits.target))
    test, rest = order[:TEST_IMAGES], order[TEST_IMAGES:]
    kept = keep_labels(digits.target[rest], LABELS_PER_CLASS, seed)
    places = {i: f"test/{digits.target[i]}" for i in test}
    places |= {i: f"labeled/{label}" if label >= 0 else "unlabeled" for i, label in zip(rest, kept, strict=True)}
    for i, place in places.items():
        (folder / place).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rint(digits.images[i] * 255 / 16).astype("uint8")).save(folder / place / f"{i:04}.png")
