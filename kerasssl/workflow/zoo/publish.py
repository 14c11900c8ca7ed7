"""Turn a run into a zoo entry. Of the run's record it takes numbers, settings and class names, and no path or image."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from kerasssl import registry, zoo
from kerasssl.errors import InputError
from kerasssl.networks.names import FROM_SCRATCH, RESIZED, SHORT_NAMES, is_zoo_entry, parts_of
from kerasssl.workflow import runs
from kerasssl.workflow.startup import import_keras_quietly
from kerasssl.zoo import upload
from kerasssl.zoo.card import NAME
from kerasssl.zoo.folder import Folder
from kerasssl.zoo.places import Name, address_of

if TYPE_CHECKING:
    import keras

OPTIONS = ("method", "image_size", "seed", "flip", "overhead", "overrides", "finetune", "labels_only")
OWN_MODEL = "a model of the author's"


@dataclass(frozen=True)
class About:
    """What only the author knows. `name` is by default that of the folder or the repository."""

    name: str | None = None
    summary: str | None = None
    licence: str | None = None
    data: str | None = None
    credit: str | None = None
    data_licence: str | None = None


def publish(run: Path, out: Name, about: About, public: bool = False, replace: bool = False) -> str:
    """Write the entry to a new folder or to `hf://owner/name`. Return its place, as `zoo.load` takes it."""
    run, address = run.expanduser(), address_of(out)
    record, folder = runs.read_record(run), Path(out).expanduser().resolve()
    if address:
        upload.check_allowed(address, public, replace)
    elif public or replace:
        raise InputError("--public and --replace are for --out hf://owner/name.")
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out} exists and is not empty. --out names a new folder, or hf://owner/name.")
    if not re.fullmatch(NAME, name := about.name or folder.name):
        raise InputError(f"{name!r} cannot name an entry. Give a --name of letters, digits, '.', '_' and '-'.")
    if not address:
        _write(run, record, name, about, folder)
        return str(out)
    with TemporaryDirectory() as scratch:
        entry = _write(run, record, name, about, Path(scratch, name))
        upload.upload(entry, address, public, replace)
    return address


def method_facts(method: str | None) -> dict[str, Any]:
    """A card's fields for a method, or for the default head."""
    if method is None:
        return {"method": "The default head", "family": "head", "paper": None}
    entry = registry.find(method)
    return {"method": entry.name, "family": entry.family, "paper": entry.paper or None}


def _write(run: Path, record: Mapping[str, Any], name: str, about: About, out: Path) -> Folder:
    import_keras_quietly()
    from kerasssl.networks.saved import load_saved
    from kerasssl.zoo.writing import pinned, write_entry

    settings, counts = record["settings"], record["counts"]
    parts = [SHORT_NAMES.get(part, part) for part in parts_of(settings["backbone"])]
    network = ",".join(part if _is_public(part) else OWN_MODEL for part in parts_of(settings["backbone"]))
    refers = all(part.startswith("hf://") and not is_zoo_entry(part) for part in parts)
    facts = method_facts(settings["method"]) | {
        "name": name,
        "summary": about.summary,
        "kind": "classifier" if "class_names" in record else "encoder",
        "network": network,
        "backbone": {"parts": list(map(pinned, parts)), "detailed": not settings["method"]} if refers else None,
        "licence": about.licence,
        "data": {"name": about.data, "credit": about.credit, "licence": about.data_licence}
        | {part: counts.get(part, 0) for part in ("labeled", "unlabeled", "test")},
        "recipe": {"backbone": network, "steps": record.get("steps"), "distilled": bool(settings.get("teacher"))}
        | {option: settings[option] for option in OPTIONS if option in settings},
        "hardware": record.get("setup"),
        "versions": record["versions"],
        "class_names": record.get("class_names", ()),
        **{key: record.get(key) for key in ("accuracy", "labels_only_accuracy", "unsure_below")},
    }
    whole = _network_in(load_saved(run / runs.KERAS_MODEL))
    return write_entry(out, facts, whole, {"network": whole.layers[-1] if refers else whole})


def _is_public(backbone: str) -> bool:
    """A folder's path, or the address of a server, is the author's own affair."""
    return backbone in (*FROM_SCRATCH, *SHORT_NAMES, *zoo.names()) or backbone.startswith("hf://")


def _network_in(served: "keras.Model") -> "keras.Model":
    """From the resized image to the logits, or to an encoder's embedding."""
    from kerasssl.core.copies import origin
    from kerasssl.networks.saved import branch

    output = served.output.get("probabilities", served.output["embedding"])
    while type(origin(output).operation).__name__ in ("Softmax", "Cast"):
        (output,) = origin(output).input_tensors
    return branch(served.get_layer(RESIZED).output, output)
