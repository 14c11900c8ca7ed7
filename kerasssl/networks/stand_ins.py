"""Photographs for calibration, where the user's own are not at hand or must have no say."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from kerasssl.data.images import Size, resize


def stand_in_photos(size: Size, count: int) -> np.ndarray:
    """The same uint8 crops every time, of scikit-learn's two sample photos: from a blurred detail to nearly all."""
    photos, crops = load_sample_images().images, []
    for number, side in enumerate(np.geomspace(32, 400, count).astype(int)):
        photo = photos[number % len(photos)]
        top, left = (number * np.array([0.755, 0.57]) % 1 * (photo.shape[:2] - side)).astype(int)  # evenly spread
        crops.append(resize(Image.fromarray(photo[top : top + side, left : left + side]), size))
    images = np.stack(crops)
    height, width = (slice(side // 4, side - side // 4) for side in size)
    for first, level in ((2, 0), (5, 255)):  # a product or a scan stands on plain black or white
        images[first::8] = level
        images[first::8, height, width] = np.stack(crops)[first::8, height, width]
    return images
