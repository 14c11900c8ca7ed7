"""Make an entry of trained networks."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import safetensors.numpy

from kerasssl import atomic
from kerasssl.networks.presets import find_preset
from kerasssl.zoo import reference, storing
from kerasssl.zoo.card import FORMAT_VERSION, REFERENCE, parse_card
from kerasssl.zoo.describing import model_card
from kerasssl.zoo.folder import Folder, sha256
from kerasssl.zoo.loading import model_of
from kerasssl.zoo.places import CARD


def write_entry(
    out: Path, facts: Mapping[str, Any], whole: keras.Model, parts: Mapping[str, keras.Model], graph: bytes = b""
) -> Folder:
    """Write a new folder. It reaches `out` only after it has been loaded, and has given the output of `whole`.

    Args:
        facts: The card's fields, but for those that the networks tell.
        whole: What `load` is to give.
        parts: What to store, by name: `whole` itself or its head as `network`, and any others.
        graph: The configuration of a graph network.
    """
    shape = (whole.features,) if graph else whole.input_shape[1:]
    inputs = reference.made_up(shape, bool(graph) and whole.weighted)
    files = {REFERENCE: safetensors.numpy.save(inputs)}
    for part, network in parts.items():
        files[f"{part}.json"] = graph or storing.config_of(network)
        files[f"{part}.safetensors"] = storing.weights_of(network)
    told = {
        "format_version": FORMAT_VERSION,
        "parameters": parts["network"].count_params(),
        "input_shape": shape,
        "preprocessing": _preprocessing(shape),
        "files": {name: {"sha256": sha256(content), "bytes": len(content)} for name, content in files.items()},
        "reference_output": [float(f"{value:.6g}") for value in reference.output_of(whole, inputs)],
    }
    card = parse_card(json.dumps({**facts, **told}).encode(), facts["name"])
    files |= {CARD: f"{card.model_dump_json(indent=2)}\n".encode(), "README.md": model_card(card).encode()}
    with atomic.writing(out) as scratch:
        scratch.mkdir()
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        reference.check_reference(written := Folder.at(scratch), model_of(written))
    return Folder.at(out)


def pinned(address: str) -> dict[str, str]:
    """A model of the Hub as a card refers to it: at the commit that this machine holds."""
    preset = find_preset(address)
    return {"address": f"{address.partition('@')[0]}@{preset.folder.name}", "sha256": preset.digest()}


def _preprocessing(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"{shape[0]:,} features a node, as they are, and an E×2 array of edges. The network scales the features."
    height, width, channels = shape
    colours = "RGB" if channels == 3 else "grey"
    return f"Resize to {width}×{height} (bicubic, no crop), {colours}, 0 to 255. The network scales the pixels."
