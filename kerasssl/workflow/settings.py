"""What a user asks `train` or `pretrain` to do. Impossible options are refused on construction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kerasssl import registry
from kerasssl.data.images import as_size
from kerasssl.errors import InputError
from kerasssl.networks.names import FROM_SCRATCH, SHORT_NAMES, is_trained, parts_of, saved_model_of
from kerasssl.workflow.overrides import items_of, read_pair
from kerasssl.zoo import places

DEFAULT_BACKBONE = "dinov2-small"
DEFAULT_NETWORK = "convnet"  # to pretrain, or as a student
DEFAULT_METHOD = "FixMatch"  # on pixels; a frozen backbone has its own way to fit a head
DEFAULT_PRETRAINING = "SimCLR"
MINUTES_ON_PIXELS = 10.0
MINUTES_ON_EMBEDDINGS = 20.0  # at most; they go into embedding
STEPS_ON_EMBEDDINGS = 2000
PATHS = ("labeled", "unlabeled", "test", "teacher", "pool", "probe")


def check_length(option: str, length: float | None) -> None:
    if length is not None and not 0 < length < math.inf:
        raise InputError(f"{option} must be a positive number, not {length:g}.")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}, not {seed}.")


def _anchored(backbone: str) -> str:
    """What finds the same backbone from any folder. The record is forwarded, so it gets no password."""
    if places.address_of(backbone):
        return places.without_secrets(backbone)
    folder = Path(backbone).expanduser()
    return str(folder.absolute()) if folder.is_dir() and backbone not in SHORT_NAMES else backbone


def _located(path: Path) -> str:
    """What finds the same thing from any folder. A teacher may be an address, or the name of a zoo entry."""
    if address := places.address_of(path):
        return places.without_secrets(address)
    return str(path if str(path) in places.names() and not path.exists() else path.absolute())


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a network is trained: the options that both commands have."""

    method: str | None = None
    backbone: str
    image_size: int | None = None
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    flip: bool = False
    overhead: bool = False
    overrides: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("--minutes and --steps both set the length of training. Give one of them.")
        check_length("--minutes", self.minutes)
        check_length("--steps", self.steps)
        check_seed(self.seed)
        if self.image_size is not None:
            as_size(self.image_size)
        if self.pairs and not self.entry:
            raise InputError("--set changes the settings of a --method; the default head has none.")

    @property
    def entry(self) -> registry.Entry | None:
        """The method to train with, or None for the default head on a frozen backbone."""
        raise NotImplementedError

    @property
    def from_scratch(self) -> bool:
        return self.backbone in FROM_SCRATCH

    @property
    def on_pixels(self) -> bool:
        """Whether the whole network is trained, and not a head on cached embeddings."""
        return True

    @property
    def takes_steps(self) -> bool:
        """Whether a `Method` is trained, and not the default head or a graph method."""
        return self.entry is not None and self.entry.family != "graph"

    @property
    def views(self) -> str | None:
        """The preset that the flags ask for, if any."""
        return "overhead" if self.overhead else "flips" if self.flip else None

    @property
    def pairs(self) -> dict[str, Any]:
        """The values of `--set`, by key."""
        return dict(read_pair(item) for text in self.overrides for item in items_of(text))

    @property
    def length(self) -> tuple[float, int | None]:
        """The minutes that the run has, and the steps that take their place."""
        default_steps = None if self.on_pixels or self.minutes else STEPS_ON_EMBEDDINGS
        return self.minutes or (
            MINUTES_ON_PIXELS if self.on_pixels else MINUTES_ON_EMBEDDINGS
        ), self.steps or default_steps

    @property
    def options(self) -> dict[str, Any]:
        """Everything but the paths, which may change when a run is resumed."""
        named = {name: value for name, value in vars(self).items() if name not in PATHS}
        return named | {"method": self.entry.name if self.entry else None, "overrides": ", ".join(self.overrides)}

    def as_json(self) -> dict[str, Any]:
        paths = {name: value and _located(value) for name, value in vars(self).items() if name in PATHS}
        parts = [part if self.from_scratch else _anchored(part) for part in parts_of(self.backbone)]
        return paths | self.options | {"backbone": ",".join(parts)}


@dataclass(frozen=True)
class Settings(Recipe):
    """The options of `kerasssl train`."""

    labeled: Path | None
    unlabeled: Path | None = None
    test: Path | None = None
    teacher: Path | None = None
    finetune: bool = False
    labels_only: bool = False
    backbone: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "backbone", self.backbone or (DEFAULT_NETWORK if self.teacher else DEFAULT_BACKBONE))
        super().__post_init__()
        if not (self.labeled or self.teacher):
            raise InputError("Name the labeled images: a folder of class folders, or a CSV of file,label.")
        if self.finetune and self.from_scratch and saved_model_of(self.backbone):
            raise InputError(f"{self.backbone} is also the name of a network. For the run, write ./{self.backbone}")
        if self.finetune and not is_trained(self.backbone):
            raise InputError(
                "--finetune needs --backbone RUN, a finished run of kerasssl pretrain or train, or a zoo entry."
            )
        if not (entry := self.entry):
            return
        if self.labels_only:
            raise InputError("--labels-only is for the default head. With a method, use --method Supervised.")
        if entry.takes == "encoder":
            raise InputError(f"{entry.name} trains an encoder without labels. Use it with kerasssl pretrain.")
        if entry.inputs == "images" and not self.on_pixels:
            raise InputError(f"{entry.name} needs pixels. Add --backbone {'|'.join(FROM_SCRATCH)}.")
        if entry.family == "graph" and self.on_pixels:
            raise InputError(f"{entry.name} is a graph method, which needs the features of a frozen --backbone.")
        if self.teacher and entry.name != "Distillation":
            raise InputError(f"--teacher goes with the method Distillation, not with {entry.name}.")

    @property
    def entry(self) -> registry.Entry | None:
        default = "Distillation" if self.teacher else DEFAULT_METHOD if self.on_pixels else None
        return registry.find(name) if (name := default if self.method is None else self.method) is not None else None

    @property
    def on_pixels(self) -> bool:
        return self.from_scratch or self.finetune

    @property
    def uses_unlabeled(self) -> bool:
        return self.entry != registry.find("Supervised")


@dataclass(frozen=True)
class Pretraining(Recipe):
    """The options of `kerasssl pretrain`."""

    pool: Path
    probe: Path | None = None
    backbone: str = field(default=DEFAULT_NETWORK, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.entry.takes != "encoder":
            encoders = ", ".join(name for name, entry in registry.METHODS.items() if entry.takes == "encoder")
            raise InputError(f"{self.entry.name} needs labels, so it goes with kerasssl train. Choose from {encoders}.")
        if not (self.from_scratch or is_trained(self.backbone)):
            networks = "|".join(FROM_SCRATCH)
            raise InputError(f"pretrain takes --backbone {networks}, a zoo entry or a run, not {self.backbone}.")

    @property
    def entry(self) -> registry.Entry:
        return registry.find(DEFAULT_PRETRAINING if self.method is None else self.method)
