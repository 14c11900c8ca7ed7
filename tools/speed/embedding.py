"""Embedding a folder with DINOv2-small, from the files on: satellite tiles of 64 pixels, and 12-megapixel JPEGs."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from .race import Bench, Side
from .side import Lap

TILES, PHOTOS = 128, 48
BATCH, SIDE = 8, 224


def ours(lap: Lap, folder: str) -> None:
    """What `kerasssl train` does with an empty cache, which includes hashing the files and storing the features."""
    from kerasssl.data.listing import list_images
    from kerasssl.networks import load_backbone
    from kerasssl.workflow.examples import embedded

    backbone = load_backbone("dinov2-small").detailed
    while True:
        os.environ["KERASSSL_CACHE"] = tempfile.mkdtemp(dir=Path(folder).parent)
        embedded(backbone, list_images(folder))
        lap()


def transformers(lap: Lap, folder: str, reduced: bool) -> None:
    """Weights in bfloat16, fused attention, and decoding in threads. `reduced` has JPEGs decoded at a lower scale."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16, attn_implementation="sdpa")
    whole = {"size": {"height": SIDE, "width": SIDE}, "do_center_crop": False}
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small", **whole)

    def read(file: Path) -> torch.Tensor:
        with Image.open(file) as image:
            if reduced:
                image.draft(None, (SIDE, SIDE))
            return processor(image.convert("RGB"), return_tensors="pt").pixel_values.bfloat16()

    with ThreadPoolExecutor(os.cpu_count()) as threads, torch.inference_mode():
        while True:
            images = threads.map(read, sorted(Path(folder).iterdir()))
            while batch := list(islice(images, BATCH)):
                tokens = model(torch.cat(batch)).last_hidden_state.float()
                torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy()
            lap()


def copy_tiles(data: Path, folder: Path) -> Path:
    folder.mkdir()
    files = sorted((data / "eurosat").glob("*/*.jpg"))
    for file in files[:: len(files) // TILES][:TILES]:
        shutil.copy(file, folder)
    return folder


def write_photos(data: Path, folder: Path) -> Path:
    """Mosaics of TrashNet's photos, which have the detail and the file size of a phone's."""
    folder.mkdir()
    mosaic, files = Image.new("RGB", (4032, 3024)), sorted((data / "trashnet").glob("*/*.jpg"))
    for (row, column), file in zip(np.ndindex(14, 14), files[::12], strict=False):
        mosaic.paste(Image.open(file), (299 * column, 224 * row))
    for number in range(PHOTOS):
        mosaic.paste(Image.open(files[number]))
        mosaic.save(folder / f"{number}.jpg", quality=92)
    return folder


def measure(bench: Bench) -> None:
    tiles, photos = copy_tiles(bench.data, bench.scratch / "tiles"), write_photos(bench.data, bench.scratch / "photos")
    for title, folder, count in [("small files", tiles, TILES), ("12-megapixel JPEGs", photos, PHOTOS)]:
        sides = [
            Side("kerasssl", ours, [folder]),
            Side("transformers, bfloat16", transformers, [folder, False], peers=True, target=2),
        ]
        if folder == photos:
            sides.append(Side("the same, decoding at 1/8", transformers, [folder, True], peers=True, target=2))
        bench.race(f"Embedding {title} with DINOv2-small", sides, images=count)
