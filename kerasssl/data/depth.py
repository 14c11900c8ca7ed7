"""Pictures of more than 8 bits a channel, scaled to 8. Cameras store 12 bits in 16, often without saying so."""

import sys
import warnings
from typing import Any

import numpy as np
from PIL import ImageFile, TiffImagePlugin

WHITES = (255, 4095, 65535)
FULL = WHITES[-1]
FEWEST_LEVELS = 4  # fewer can lie on a grid by chance
FLOAT_HEADROOM = 16  # highlights and filters overshoot the 1.0 that stands for white


def stated_white(image: ImageFile.ImageFile, content: bytes) -> int | None:
    """The value of white, where a file that is not loaded yet says more than that it is stored in 16 bits."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits, tags = np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 8)), image.tag_v2
        highest = 4095 if bits == 12 else int(np.max(tags.get(281, 0)))  # MaxSampleValue may be the picture's own
        return highest if highest in (1023, 4095, 16383, FULL) else None
    # The samples of the others are at full scale: PNG requires it, and Pillow scales those of PNM and JPEG 2000.
    if image.format == "PNG":
        return FULL if b"sBIT" in content[: image.tile[0].offset] else None
    if image.format == "PPM":
        return FULL if image.mode == "I" and image.tile[0].codec_name == "ppm" else None
    if image.format == "JPEG2000":
        return FULL if content[content.find(b"\xff\x4f\xff\x51") + 42] & 0x7F < 15 else None  # Ssiz: the bits, less 1
    return None


def low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """For 16-bit colour, of which Pillow reads the high bytes: the tiles with their byte order swapped."""
    swapped = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    tiles = []
    for tile in image.tile if image.format in ("PNG", "TIFF") else []:
        mode, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if mode[:-1] in ("RGB;16", "RGBA;16", "RGBX;16"):
            mode = mode[:-1] + swapped[mode[-1]]
            tiles.append(tile._replace(args=(mode, *rest) if rest else mode))
    return tiles


def to_eight_bits(values: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale from 0 to `white`, which is inferred if it is unknown or too low. Nothing is clipped."""
    floats, values = values.dtype.kind == "f", np.nan_to_num(values.astype("float32"), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    brightest = float(values.max())
    if floats and (brightest <= 1 or (brightest < FLOAT_HEADROOM and (values % 1).any())):
        white = max(1, brightest)
    elif white is None or white < brightest:
        white = next((white for white in WHITES if brightest <= white), brightest)
        white = _white_of_dark(np.unique(values), white) if white < FULL and not floats else white
    return np.rint(values * (255 / white)).astype("uint8")


def _white_of_dark(levels: np.ndarray, smallest: float) -> float:
    """Of integers that fit a smaller depth. A picture that was widened from 8 bits shows it by its gaps."""
    if not (levels % 257).any():
        return FULL
    for white in (white for white in WHITES if white > smallest and len(levels) >= FEWEST_LEVELS):
        step = white / 255
        if not (levels % int(step // 2 * 2)).any() or (np.abs(levels - np.rint(levels / step) * step) < 1).all():
            return white
    bits = int(smallest).bit_length()
    warnings.warn(
        f"Some 16-bit images do not state their depth and hold no value above {smallest:,}, so they are read as "
        f"{bits}-bit pictures. If they are dark ones of more bits, convert all of your images to 8 bits.",
        stacklevel=1,
    )
    return smallest
