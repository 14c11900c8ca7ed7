"""What the name of a backbone stands for. Importing this loads no Keras."""

from pathlib import Path

from kerasssl.zoo.places import address_of, holds

FROM_SCRATCH = ("convnet", "mlp", "wrn-28-2", "resnet18", "vit")
SHORT_NAMES = {"dinov2-small": "hf://facebook/dinov2-small", "dinov2-base": "hf://facebook/dinov2-base"}
KERAS_MODEL = "model.keras"  # in a run folder
RESIZED = "resized_image"  # the layer of that model after which images have the network's size


def parts_of(name: str) -> list[str]:
    """The names in `A,B`. A folder may have a comma in its own name."""
    return [name] if Path(name).expanduser().is_dir() else [part.strip() for part in name.split(",")]


def saved_model_of(name: str) -> Path | None:
    """The Keras file, if the name is that of a run folder."""
    path = Path(name).expanduser() / KERAS_MODEL
    return path if path.is_file() else None


def is_zoo_entry(name: str) -> bool:
    """As `zoo.holds`, but `hf://` may also be a pretrained model. The Hub is asked only about one that is new here."""
    if not (address := address_of(name) or "").startswith("hf://"):
        return holds(name)
    from kerasssl.zoo.download import is_on_hub

    return is_on_hub(address)


def is_trained(name: str) -> bool:
    """Whether the name is that of a run or of a zoo entry, whose whole network can be trained on."""
    return bool(saved_model_of(name)) or is_zoo_entry(name)
