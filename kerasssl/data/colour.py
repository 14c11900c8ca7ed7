"""Colours as a viewer shows them: from a file's ICC profile to sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

UNSEEN = 3  # levels by which the many variants of the sRGB profile differ


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The picture in RGB. A profile that is broken, or is for another mode, is ignored, as viewers do."""
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do."""
    try:
        srgb, shared_by_threads = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=shared_by_threads)
    except ImageCms.PyCMSError:
        return None
    chart = Image.fromarray(np.mgrid[:256:17, :256:17, :256:17].T.reshape(64, 64, 3).astype("uint8")).convert(mode)
    change = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert("RGB"))
    return transform if np.abs(change).max() > UNSEEN else None
