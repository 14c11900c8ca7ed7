"""The zoo's data sets, and a recipe's few labels of one. docs/zoo.md says how the files are laid out."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import kerasssl
from kerasssl.data import Pool, keep_labels
from kerasssl.data.cache import cached_pixels
from kerasssl.networks.backbone import Backbone
from kerasssl.workflow.examples import embedded
from kerasssl.workflow.zoo.scoring import split_of

OWN_SPLIT = "The data set's own training and test sets."
FACTS = {
    "mnist": {"name": "MNIST", "credit": "LeCun, Cortes and Burges", "licence": "none stated", "split": OWN_SPLIT},
    "fashion_mnist": {
        "name": "Fashion-MNIST",
        "credit": "Xiao, Rasul and Vollgraf (Zalando Research)",
        "licence": "MIT",
        "split": OWN_SPLIT,
    },
    "cifar10": {
        "name": "CIFAR-10",
        "credit": "Krizhevsky, Nair and Hinton",
        "licence": "none stated",
        "split": OWN_SPLIT,
    },
    "eurosat": {
        "name": "EuroSAT",
        "credit": "Helber, Bischke, Dengel and Borth; contains modified Copernicus Sentinel data",
        "licence": "MIT; Copernicus Sentinel terms",
        "split": "5,000 of the 27,000 RGB tiles, as eurosat-pool.txt and eurosat-test.txt list them.",
    },
    "trashnet": {
        "name": "TrashNet",
        "credit": "Thung and Yang",
        "licence": "MIT",
        "split": "All photos, reduced to 299×224, as trashnet-pool.txt and trashnet-test.txt list them.",
    },
    "cora": {
        "name": "Cora",
        "credit": "McCallum et al.; split by Yang, Cohen and Salakhutdinov",
        "licence": "MIT (the split's repository)",
        "split": "The Planetoid split. All nodes and edges are seen; the 500 validation labels are not.",
    },
}
# The split's files number the classes; their sizes (351, 217, 418, 818, 426, 298 and 180 papers) tell which is which.
CORA_CLASSES = (
    "Theory",
    "Reinforcement_Learning",
    "Genetic_Algorithms",
    "Neural_Networks",
    "Probabilistic_Methods",
    "Case_Based",
    "Rule_Learning",
)


def read_pool(recipe: Mapping[str, Any], data: Path, backbone: Backbone | None = None) -> Pool:
    """The training examples with the recipe's labels: as pixels with a channel axis, or as a backbone's features."""
    if listed := split_of(recipe["data"]).get("pool"):
        files = [str(data / recipe["data"] / file) for file in listed]
        pool = embedded(backbone, files) if backbone else cached_pixels(files, recipe["image_size"])
        if pool.skipped:
            raise kerasssl.InputError(pool.skipped[0])
        names, truth = np.unique([Path(file).parent.name for file in listed], return_inverse=True)
        pool = pool if backbone else replace(pool, x=pool.x[:])
    else:
        arrays = np.load(data / f"{recipe['data']}.npz")
        first, names = slice(recipe.get("first_examples")), arrays["class_names"]
        x, truth = arrays["x_train"][first], arrays["y_train"][first]
        pool = kerasssl.data.from_arrays(x.reshape(*x.shape[:3], -1))
    labels = keep_labels(truth, recipe["labels_per_class"], recipe["seed"])
    return replace(pool, y=labels, class_names=tuple(map(str, names)))
