"""A graph network's configuration as JSON. Its layers are this package's, so the method's settings stand for them."""

import json
from typing import TYPE_CHECKING

import numpy as np

from kerasssl import registry
from kerasssl.errors import InputError
from kerasssl.graph.batches import Scaling
from kerasssl.graph.message_passing import MessagePassing, Network

if TYPE_CHECKING:
    from kerasssl.export.graph_networks import WholeGraph

METHODS = ("GCN", "GraphSAGE", "GAT")
MOST_LAYERS = 100


def config_of(method: MessagePassing) -> bytes:
    centre = method.scaling_.centre
    config = {
        "method": type(method).__name__,
        "settings": method.get_params(),
        "features": method.n_features_in_,
        "classes": len(method.classes_),
        "centre": None if centre is None else centre.tolist(),
        "factor": method.scaling_.factor,
        "weighted": method.weighted_,
    }
    return json.dumps(config).encode()


def from_config(content: bytes) -> "WholeGraph":
    from kerasssl.export.graph_networks import WholeGraph  # it needs TensorFlow

    config = json.loads(content)
    if config["method"] not in METHODS or config["settings"]["n_layers"] > MOST_LAYERS:
        raise InputError(f"A graph entry is one of {', '.join(METHODS)}, with at most {MOST_LAYERS} layers.")
    method, centre = registry.find(config["method"]).load()(**config["settings"]), config["centre"]
    network = Network(method, config["features"], config["classes"], False, np.random.default_rng(0))
    scaling = Scaling(None if centre is None else np.array(centre), float(config["factor"]))
    return WholeGraph(network, scaling, config["features"], bool(config["weighted"]))
