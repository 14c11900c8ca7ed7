"""The card of a zoo entry: what it is, how it was made, and the hash of each of its files. A stranger may write it."""

import json
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from kerasssl.errors import InputError

FORMAT_VERSION = 1
MOST_CARD_BYTES = 4 * 10**6
MOST_BYTES = 2 * 10**9  # of all files together
REFERENCE = "reference.safetensors"
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,95}$"

Part = Literal["network", "probe", "generator"]
Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]  # nothing that a terminal would obey
FileName = Annotated[str, Field(pattern=r"^(network|probe|generator|reference)\.(json|safetensors)$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class File(_Record):
    sha256: Sha256
    bytes: Count


class Data(_Record):
    """What was trained and tested on. `labeled`, `unlabeled` and `test` count examples."""

    name: Text | None = None
    credit: Text | None = None
    licence: Text | None = None
    split: Text | None = None
    labeled: Count
    unlabeled: Count
    test: Count


class Pinned(_Record):
    """A pretrained model at one commit of the Hub, and the hash of its configuration and weights."""

    address: Annotated[str, Field(pattern=r"^hf://[\w.-]+/[\w.-]+@[0-9a-f]{40}$")]
    sha256: Sha256


class Backbone(_Record):
    """What a head reads: the features of these models side by side, all that they can give if `detailed`."""

    parts: Annotated[tuple[Pinned, ...], Field(min_length=1, max_length=8)]
    detailed: bool


class Card(_Record):
    """The content of `card.json`.

    Attributes:
        kind: A `classifier` of images, an `encoder` of images, or a `graph` network.
        parameters: Those of the stored network, so without a `backbone`'s.
        accuracy: On the test set. An encoder's is that of its probe, which also has its `class_names`.
        input_shape: Of one image, or of one node's features.
        reference_output: The flattened output for the input in `reference.safetensors`.
    """

    format_version: int = FORMAT_VERSION
    name: Annotated[str, Field(pattern=NAME)]
    summary: Text | None = None
    kind: Literal["classifier", "encoder", "graph"]
    method: Text
    family: Text
    paper: Text | None = None
    network: Text
    parameters: Count
    backbone: Backbone | None = None
    licence: Text | None = None
    data: Data
    recipe: dict[str, JsonValue]
    hardware: Text | None = None
    versions: dict[Text, Text]
    accuracy: Share | None = None
    labels_only_accuracy: Share | None = None
    input_shape: tuple[Annotated[int, Field(ge=1)], ...]
    preprocessing: Text
    class_names: tuple[Text, ...] = ()
    unsure_below: Share | None = None
    files: dict[FileName, File]
    reference_output: tuple[float, ...]

    @property
    def parts(self) -> list[Part]:
        """The networks in the entry."""
        return [part for part in get_args(Part) if f"{part}.json" in self.files]

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files.values())

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = {REFERENCE, "network.json", *(f"{part}.safetensors" for part in self.parts)}
        if missing := sorted(needed - self.files.keys()):
            raise ValueError(f"files lacks {missing[0]}")
        if self.bytes > MOST_BYTES:
            raise ValueError(f"its files have {self.bytes:,} bytes, and the limit is {MOST_BYTES:,}")
        if len(self.input_shape) != (1 if self.kind == "graph" else 3):
            raise ValueError(f"a {self.kind} cannot have the input_shape {self.input_shape}")
        return self


def parse_card(content: bytes, source: object) -> Card:
    """The card in `content`, which came from `source`."""
    if len(content) > MOST_CARD_BYTES:
        raise InputError(f"The card of {source} is larger than {MOST_CARD_BYTES:,} bytes.")
    try:
        fields = json.loads(content)
        version = fields["format_version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"The card of {source} is not a JSON object with a format_version.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{source} has format version {version!r:.20}; this kerasssl reads version {FORMAT_VERSION}.")
    try:
        return Card.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f" {step!a:.40}" for step in first["loc"][:3])
        raise InputError(f"The card of {source} is not valid{place and ' at'}{place}: {first['msg']}.") from None
