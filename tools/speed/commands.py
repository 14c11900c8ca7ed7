"""Each command on a pool of EuroSAT tiles and on a ten times larger one, with what it imports and what it embeds.

The backbone is a barely trained `convnet`, so that its time does not hide the commands' own. `export` reads no pool.
"""

import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .race import Bench, Side
from .side import Lap

POOLS = (300, 3000)
BRIEFLY = "--steps 20 --image-size 32"
COMMANDS = {
    "--help": "--help",
    "pretrain": f"pretrain pool --out encoder {BRIEFLY}",
    "suggest": "suggest pool --count 40 --backbone encoder --out suggested.csv",
    "train": "train labels --unlabeled pool --backbone encoder --out first",
    "train with new labels": "train new-labels --unlabeled pool --backbone encoder --out second",
    "train from scratch": f"train labels --unlabeled pool --backbone convnet --out scratch {BRIEFLY}",
    "predict one image": "predict first/model.onnx one.jpg --out one.csv",
    "predict": "predict first pool --out predictions.csv",
    "evaluate": "evaluate first pool",
    "compare": f"compare pool --methods FixMatch --labels-per-class 4 --seeds 1 --out compared {BRIEFLY}",
}


def command(lap: Lap, folder: str, line: str) -> None:
    from kerasssl.cli import main
    from kerasssl.data.store import Store

    put = Store.put
    embedded: list[bytes] = []

    def counting(store: Store, rows: Any) -> None:
        embedded.extend(rows if store.dtype == "float32" else ())  # the cache also holds decoded pixels
        put(store, rows)

    with chdir(folder), patch.object(Store, "put", counting):
        try:
            main(line.split())
        except SystemExit as end:
            if end.code:
                raise
    lap(cpu=time.process_time(), embedded=len(embedded), tensorflow="tensorflow" in sys.modules)


def write_task(data: Path, folder: Path, size: int) -> None:
    """A pool in class folders, and two sets of four labels a class from among its images."""
    classes = sorted(path for path in (data / "eurosat").iterdir() if path.is_dir())
    for source in classes:
        files = sorted(source.iterdir())[: size // len(classes)]
        for name, chosen in {"pool": files, "labels": files[:4], "new-labels": files[4:8]}.items():
            (folder / name / source.name).mkdir(parents=True)
            for file in chosen:
                shutil.copy(file, folder / name / source.name)
    shutil.copy(files[0], folder / "one.jpg")


def measure(bench: Bench) -> None:
    folders = [bench.scratch / str(size) for size in POOLS]
    for folder, size in zip(folders, POOLS, strict=True):
        write_task(bench.data, folder, size)
    print(f"\nCommands on {POOLS[0]} and {POOLS[1]} images: CPU time, peak memory, and images embedded")
    for name, line in COMMANDS.items():
        sides = [Side(name, command, [path, line], environment={"KERASSSL_CACHE": f"{path}/cache"}) for path in folders]
        turns = bench.at_once(sides)
        columns = [f"{turn.facts['cpu']:7.1f} s{turn.peak / 1e9:5.1f} GB{turn.facts['embedded']:6}" for turn in turns]
        imports = "with" if any(turn.facts["tensorflow"] for turn in turns) else "without"
        print(f"  {name:24}{'  |'.join(columns)}   {imports} TensorFlow", flush=True)
