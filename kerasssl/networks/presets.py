"""Find the files of a pretrained model, and read how it wants its pixels. Importing this loads no backend."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from kerasssl.errors import InputError
from kerasssl.networks.names import FROM_SCRATCH, SHORT_NAMES
from kerasssl.zoo.places import hint

WEIGHTS = "model*.safetensors"
FILES = ["config.json", "preprocessor_config.json", WEIGHTS, "model.safetensors.index.json"]
OFFLINE_CHOICES = f"a local folder of the model's files, or --backbone {'|'.join(FROM_SCRATCH)}"


@dataclass(frozen=True)
class Preset:
    """A folder in the layout of transformers or timm.

    Attributes:
        folder: Where the files are.
        family: `dinov2`, `vit` or `resnet`.
        image_size: The height and width that the model's own preprocessing makes.
        patch: What a side must be a multiple of.
        width: The length of a token, or the channels of the last feature map.
        scale, offset: Each channel of a 0..255 pixel enters the model as `pixel * scale + offset`.
    """

    folder: Path
    family: str
    image_size: tuple[int, int]
    patch: int
    width: int
    scale: list[float]
    offset: list[float]

    def digest(self) -> str:
        """A hash of the configuration and weights, wherever they are kept."""
        combined = hashlib.sha256()
        for path in sorted(path for pattern in FILES for path in self.folder.glob(pattern)):
            with path.open("rb") as file:
                combined.update(hashlib.file_digest(file, "sha256").digest())
        return combined.hexdigest()


def find_preset(name: str) -> Preset:
    """The preset of a short name, `hf://owner/name[@revision]` or a folder. It is downloaded only once."""
    address = SHORT_NAMES.get(name, name)
    if address.startswith("hf://"):
        folder = _download(address.removeprefix("hf://"))
    elif not (folder := Path(address).expanduser().absolute()).is_dir():
        raise InputError(
            f"There is no backbone {name!r}.{hint(name)} "
            f"Use {', '.join(SHORT_NAMES)}, hf://owner/name, a zoo entry, {OFFLINE_CHOICES}."
        )
    if not any(folder.glob(WEIGHTS)):
        raise InputError(f"The backbone {name} has no model.safetensors.")
    try:
        return _read(folder)
    except KeyError as error:
        raise InputError(f"The configuration of the backbone {name} lacks {error}.") from error
    except (OSError, json.JSONDecodeError) as error:
        raise InputError(f"Cannot read the configuration of the backbone {name}: {error}") from error


def _download(address: str) -> Path:
    repository, _, pinned = address.partition("@")
    revision = pinned or None
    snapshot = partial(huggingface_hub.snapshot_download, repository, revision=revision, allow_patterns=FILES)
    try:
        with suppress(errors.LocalEntryNotFoundError):
            folder = Path(snapshot(local_files_only=True))
            if _is_whole(folder):
                return folder
        folder = Path(snapshot())
        if not _is_whole(folder):  # offline, a partial snapshot comes back as if it were whole
            huggingface_hub.HfApi().model_info(repository, revision=revision)
    except InputError:
        raise
    except errors.HFValidationError as error:
        raise InputError(f"hf://{repository} is not of the form hf://owner/name.") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"The model {repository} has no revision {revision}.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(f"The Hugging Face Hub has no model {repository}, or it needs `hf auth login`.") from error
    except Exception as error:  # the Hub's client lets through the errors of its HTTP and storage libraries
        reason = type(error.__cause__ or error).__name__
        raise InputError(f"Cannot download hf://{repository} ({reason}). Offline, use {OFFLINE_CHOICES}.") from error
    return folder


def _is_whole(folder: Path) -> bool:
    """Another library may have cached only the files that it needed."""
    with suppress(OSError, KeyError, json.JSONDecodeError):
        _read(folder)
        return any(folder.glob(WEIGHTS))
    return False


def _read(folder: Path) -> Preset:
    config = json.loads((folder / "config.json").read_bytes())
    architecture = config.get("model_type") or config["architecture"]
    if config.get("use_swiglu_ffn"):
        raise InputError("A DINOv2 with SwiGLU layers (the giant one) is not supported: use small, base or large.")
    if architecture in ("dinov2", "dinov2_with_registers", "vit"):
        return _from_transformers(folder, config)
    if "pretrained_cfg" in config and architecture.startswith("resnet"):
        stated = config["pretrained_cfg"]
        _, height, width = stated["input_size"]
        pixels = _affine(1 / 255, stated["mean"], stated["std"])
        return Preset(folder, "resnet", (height, width), 1, config["num_features"], *pixels)
    raise InputError(f"This {architecture} backbone is not supported: use a DINOv2, a ViT, or a ResNet from timm.")


def _from_transformers(folder: Path, config: dict[str, Any]) -> Preset:
    stated = json.loads((folder / "preprocessor_config.json").read_bytes())
    factor = stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1
    mean, std = (stated["image_mean"], stated["image_std"]) if stated.get("do_normalize", True) else ([0] * 3, [1] * 3)
    if config["model_type"] == "vit":
        family, size = "vit", (config["image_size"], config["image_size"])
    else:  # DINOv2's `image_size` is that of its position table, not of its inputs
        family, size = "dinov2", (stated["crop_size"]["height"], stated["crop_size"]["width"])
    return Preset(folder, family, size, config["patch_size"], config["hidden_size"], *_affine(factor, mean, std))


def _affine(factor: float, mean: Sequence[float], std: Sequence[float]) -> tuple[list[float], list[float]]:
    return [factor / s for s in std], [-m / s for m, s in zip(mean, std, strict=True)]
