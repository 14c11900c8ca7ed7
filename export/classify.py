"""Print `file,label,confidence` for images, with an exported model. It needs onnxruntime, numpy and Pillow."""

import argparse
import csv
import io
import json
import re
import sys
from contextlib import suppress

import numpy as np
import onnxruntime
from PIL import Image, ImageCms, ImageOps

UNSURE = "(unsure)"


def read(path: str) -> np.ndarray:
    """The upright sRGB picture, on white where it is transparent. The model does the resizing."""
    with Image.open(path) as image:
        if image.mode.startswith(("I", "F")):
            raise ValueError("it has more than 8 bits; convert it, or use kerasssl predict")
        picture, profile = ImageOps.exif_transpose(image), image.info.get("icc_profile")
    if picture.has_transparency_data:
        opaque = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        picture = opaque.convert("L" if picture.mode in ("L", "LA") else "RGB")
    elif picture.mode == "P":
        picture = picture.convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError):  # a viewer ignores a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    return np.asarray(picture.convert("RGB"))


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if re.match(r"'*[=+\-@\s]", cell) else cell


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an .onnx image classifier")
    parser.add_argument("images", nargs="+")
    parser.add_argument("--unsure", action="store_true", help=f"answer {UNSURE} below the model's own threshold")
    parser.add_argument("--unsure-below", type=float, metavar="P", help="the same, below this confidence")
    arguments = parser.parse_args()
    try:
        session = onnxruntime.InferenceSession(arguments.model, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        parser.exit(1, f"{arguments.model} cannot be loaded: {error}\n")
    metadata = session.get_modelmeta().custom_metadata_map
    if not {"class_names", "image_size"} <= metadata.keys():
        parser.exit(1, f"{arguments.model} is not an image classifier exported by kerasssl.\n")
    class_names, threshold = json.loads(metadata["class_names"]), arguments.unsure_below
    if threshold is None and arguments.unsure and "unsure_below" not in metadata:
        parser.exit(1, f"{arguments.model} holds no threshold for being unsure. Give one: --unsure-below 0.7, say.\n")
    if threshold is None:
        threshold = float(metadata["unsure_below"]) if arguments.unsure else 0
    if not 0 <= threshold <= 1:
        parser.error(f"a threshold is a probability from 0 to 1, not {threshold:g}")

    rows, status = csv.writer(sys.stdout, lineterminator="\n"), 0
    rows.writerow(["file", "label", "confidence"])
    for path in arguments.images:
        try:
            image = read(path)
        except Exception as error:  # decoders meet damage with exceptions of many kinds
            print(f"Skipped {path}: {error}", file=sys.stderr)
            status = 1
            continue
        probabilities = session.run(["probabilities"], {"image": image[None]})[0][0]
        confidence = float(probabilities.max())
        label = UNSURE if confidence < threshold else class_names[probabilities.argmax()]
        rows.writerow([as_text(path), as_text(label), f"{confidence:.4f}"])
    return status


if __name__ == "__main__":
    sys.exit(main())
