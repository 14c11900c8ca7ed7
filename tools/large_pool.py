"""CPU time and peak memory of `kerasssl train` on pools of small images, each with an empty cache.

python tools/large_pool.py 20000 200000
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES, LABELS_PER_CLASS, SIDE = 10, 4, 32
WAYS = {
    "scratch": "--backbone convnet --steps 300",
    "head": "--image-size 14 --minutes 600",  # the default path, on so few pixels that all of the pool is embedded
}


def write_images(folder: Path, start: int, stop: int, labeled: bool = False) -> None:
    """PNG files of a blurred pattern for each class, under noise."""
    patterns = np.random.default_rng(0).integers(0, 128, (CLASSES, 4, 4, 3), "uint8")
    random = np.random.default_rng([start, labeled])
    for n in range(start, stop):
        path = folder / str(n % CLASSES if labeled else n // 1000) / f"{n}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = patterns[n % CLASSES] + random.integers(0, 128, (4, 4, 3), "uint8")
        Image.fromarray(pixels).resize((SIDE, SIDE)).save(path, compress_level=1)


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of one command."""
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        command, environment = [sys.executable, "-m", "kerasssl", *arguments], os.environ | {"KERASSSL_CACHE": cache}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("counts", type=int, nargs="+")
    args = parser.parse_args()
    counts = sorted(args.counts)
    first: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_images(folder / "labeled", 0, CLASSES * LABELS_PER_CLASS, labeled=True)
        for written, count in zip([0, *counts], counts, strict=False):
            write_images(folder / "pool", written, count)
            for way, options in WAYS.items():
                seconds, peak = measure(f"train labeled --unlabeled pool --out {way}-{count} {options}".split(), folder)
                ratio = seconds / first.setdefault(way, seconds)
                print(f"{way}, {count:,} images: {seconds:.0f} CPU-s ({ratio:.1f}×), peak {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
