"""A pretrained backbone's embeddings of some of a data set's images, through the cache."""

import numpy as np

from kerasssl.data.cache import embeddings_of_arrays
from kerasssl.errors import InputError
from kerasssl.networks.pretrained import load_backbone
from kerasssl.workflow.compare.sources import Dataset
from kerasssl.workflow.examples import embedded


class Embedded:
    """Indexed by an array of positions, like the images themselves. Only images that are asked for are embedded."""

    def __init__(self, data: Dataset, name: str, image_size: int | None) -> None:
        self.data, self.backbone = data, load_backbone(name, image_size)
        if data.x.dtype != np.uint8 or data.x.ndim < 3 or data.x.shape[3:] not in ((), (1,), (3,)):
            found = f"{data.x.dtype} of shape {data.x.shape[1:]}"
            raise InputError(f"The backbone {name} takes uint8 images of 1 or 3 channels, not {found}.")

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        if not self.data.files:
            backbone = self.backbone
            return embeddings_of_arrays(self.data.x[positions], backbone.key, backbone.image_size, backbone.embed)
        pool = embedded(self.backbone, [self.data.files[n] for n in positions])
        if pool.skipped:
            raise InputError(f"An image can no longer be read. {pool.skipped[0]}")
        return pool.x[:]
