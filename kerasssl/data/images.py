"""An image file of any common kind in, the upright RGB picture that a viewer shows out."""

import io
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

import numpy as np
import pillow_heif
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from kerasssl.data.colour import to_srgb
from kerasssl.data.depth import FULL, low_byte_tiles, stated_white, to_eight_bits
from kerasssl.errors import InputError

pillow_heif.register_heif_opener()

PathLike = str | os.PathLike[str]
Size = tuple[int, int]  # height, width
Box = tuple[float, float, float, float]

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
UNREAD = {".arw", ".cr3", ".dcm", ".exr", ".jxl", ".orf", ".psd", ".raf", ".rw2", ".svg"}  # named, not passed over
SUFFIXES = frozenset({suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS} | UNREAD)
MAX_PIXELS = 150_000_000
MAX_BYTES = 1_000_000_000
MAX_SIDE = 2048  # of the size that images are resized to
DEFAULT_SIDE = 64
DRAFT_MARGIN = 3  # a JPEG is decoded at a reduced scale only down to this many times the wanted size
HUGE_PIXELS = 50_000_000  # larger pictures are decoded one at a time, to bound the memory
PHOTOMETRIC = TiffImagePlugin.PHOTOMETRIC_INTERPRETATION
_HUGE = threading.Lock()


class UnreadableImage(InputError):
    """One file cannot be used as an image. The message is `path: reason`."""


def read_image(path: PathLike, size: Size | None = None) -> np.ndarray:
    """The picture as uint8 H×W×3, squashed to `size` (height, width) if that is given."""
    return decode(read_bytes(path), path, size)


def read_bytes(path: PathLike) -> bytes:
    """The content of an image file."""
    with _blaming(path), open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a small file)
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES // 10**6:,} MB")
        return file.read()


def decode(content: bytes, path: PathLike, size: Size | None) -> np.ndarray:
    """`read_image` for a file that has been read already."""
    with _blaming(path), Image.open(io.BytesIO(content), formats=FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        reduced = image.draft(None, (DRAFT_MARGIN * max(size),) * 2) if size else None
        with _HUGE if image.width * image.height > HUGE_PIXELS else nullcontext():
            profile = image.info.get("icc_profile")
            picture = _opaque(_in_eight_bits(image, content, reduced[1] if reduced else None), profile)
            # A profile is far cheaper to apply to the small picture.
            return np.array(to_srgb(_resized(picture, size), None if image.mode == "CMYK" else profile))


def resize(image: Image.Image, size: Size | None) -> np.ndarray:
    """Squash the whole picture to `size`, with the antialiased bicubic filter that exported models use."""
    return np.array(_resized(image, size))


def is_image(path: PathLike) -> bool:
    """Whether a file is meant to be an image, by its extension or else by its first bytes."""
    if has_image_suffix(path):
        return True
    with suppress(UnreadableImage), _blaming(path), Image.open(path, formats=FORMATS):
        return True
    return False


def has_image_suffix(path: PathLike) -> bool:
    return os.path.splitext(path)[1].lower() in SUFFIXES  # noqa: PTH122


def as_size(size: int | Sequence[int]) -> Size:
    """(height, width) from itself or from the side of a square."""
    sides = np.repeat(size, 2) if np.ndim(size) == 0 else np.asarray(size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1 or sides.max() > MAX_SIDE:
        raise InputError(f"The image size must be one side or (height, width), from 1 to {MAX_SIDE}; got {size}.")
    return int(sides[0]), int(sides[1])


def default_size(files: Sequence[str]) -> Size:
    """The median size of a sample of the files. Larger pictures shrink to `DEFAULT_SIDE`, in multiples of 8."""
    shapes = []
    for file in files[:: max(1, len(files) // 16)]:
        with suppress(UnreadableImage):
            shapes.append(read_image(file).shape[:2])
    sides = np.median(shapes or [(DEFAULT_SIDE, DEFAULT_SIDE)], axis=0)
    if sides.max() > DEFAULT_SIDE:
        sides = 8 * np.maximum(1, np.round(sides / sides.max() * DEFAULT_SIDE / 8))
    return int(sides[0]), int(sides[1])


def _resized(image: Image.Image, size: Size | None) -> Image.Image:
    for step in [(size[1], image.height), size[::-1]] if size else []:  # the width first, as exported models do
        image = image if image.size == step else image.resize(step, Image.Resampling.BICUBIC)
    return image


def _upright(image: Image.Image, box: Box | None = None) -> Image.Image:
    """Load and turn the picture. `box` is the part of a reduced JPEG that is picture, and not the rest of a block."""
    image.load()
    if box and box[2:] != image.size:
        image = image.resize(image.size, Image.Resampling.BICUBIC, box)
    with suppress(Exception):  # damaged metadata does not spoil a picture
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _in_eight_bits(image: ImageFile.ImageFile, content: bytes, box: Box | None) -> Image.Image:
    """The upright picture."""
    tiles, deep_grey = low_byte_tiles(image), image.mode.startswith(("I", "F"))
    if not (tiles or deep_grey):
        return _upright(image, box)
    white, values = stated_white(image, content), np.asarray(_upright(image))
    if deep_grey:
        grey = to_eight_bits(values, white)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.get(PHOTOMETRIC) == 0:
            grey = 255 - grey  # 0 is white, which Pillow heeds only up to 8 bits
        return Image.fromarray(np.where(values == image.info.get("transparency", np.nan), 255, grey))
    if white == FULL or (white is None and values[..., :3].max() >= 16):
        return image  # the high bytes are the picture
    with Image.open(io.BytesIO(content), formats=FORMATS) as low:
        low.tile = tiles
        values = values.astype("uint16") * 256 + np.asarray(_upright(low))
    alpha = [to_eight_bits(values[..., 3:], white)] if image.mode == "RGBA" else []
    return Image.fromarray(np.dstack([to_eight_bits(values[..., :3], white), *alpha]))


def _opaque(image: Image.Image, profile: bytes | None) -> Image.Image:
    """In grey or RGB, and on white where it is transparent."""
    if image.mode == "CMYK":
        return to_srgb(image, profile)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableImage(f"{path}: not an image of a known format") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(f"{path}: more than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # decoders meet damage with exceptions of many kinds
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImage(f"{path}: {reason}") from error
