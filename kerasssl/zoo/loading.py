"""An entry as a Keras model."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral

import keras

from kerasssl.core.embedding import with_embedding
from kerasssl.errors import InputError
from kerasssl.export.serving import PIXEL_RANGE, chain, image_model
from kerasssl.networks.backbone import Backbone
from kerasssl.networks.saved import ServedBackbone, branch
from kerasssl.zoo import storing
from kerasssl.zoo.card import Card, Part
from kerasssl.zoo.finding import find
from kerasssl.zoo.folder import Folder
from kerasssl.zoo.places import Name


def load(name: Name, classes: int | Sequence[str] | None = None, part: Part = "network") -> keras.Model:
    """A plain Keras model from pixels (0 to 255, of its `input_shape`) to logits or, for an encoder, to an embedding.

    A graph network takes `[features, edges]`. The model has the attribute `class_names`, which an export keeps. Every
    file's hash is checked, and no stored code is run.

    Args:
        name: One of `names()`, the folder of an entry, an `https://` address or `hf://owner/name`.
        classes: To fine-tune: the number or the names of your own classes. The model then ends in a new layer for them.
        part: `probe` is an encoder with the linear classifier that its card scores. `generator` makes images from a
            code and a one-hot class, side by side.
    """
    if classes is not None and part != "network":
        raise InputError(f"`classes` replaces the last layer of the network itself, so leave out part={part!r}.")
    names = None if classes is None else _names(classes)
    entry = find(name)
    if names is None:
        return model_of(entry, part)
    encoder = encoder_of(entry)
    pixels = keras.Input(encoder.input_shape[1:])
    # Zeros, since the gradients of a random last layer would spoil the features.
    last = keras.layers.Dense(len(names), kernel_initializer="zeros", dtype="float32", name="logits")
    return _described(keras.Model(pixels, last(encoder(pixels))), names)


class ZooBackbone(ServedBackbone):
    """An entry's encoder. It takes RGB, as every backbone does, also if the network is one of grey images."""

    def __init__(self, name: Name) -> None:
        entry = find(name)
        served = image_model(encoder_of(entry), entry.card.input_shape, PIXEL_RANGE, classifies=False)
        super().__init__(served, f"zoo-{entry.digest[:16]}")


def model_of(entry: Folder, part: Part = "network") -> keras.Model:
    """What `load` gives without `classes`."""
    card = entry.card
    if part not in card.parts:
        raise InputError(f"{card.name} has no part {part!r}; it has {', '.join(card.parts)}.")
    model = stored(entry, part)
    if part == "generator":
        return _described(model, ())
    try:
        if part == "probe":
            model = chain(stored(entry, "network"), model)
        if card.backbone:
            model = chain(backbone_of(card).model, model)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The networks of {card.name} do not fit together.") from error
    classifies = card.kind != "encoder" or part == "probe"
    if card.kind != "graph" and model.input_shape[1:] != card.input_shape:
        raise InputError(f"The network of {card.name} does not take the input that its card states.")
    if classifies and card.kind != "graph" and model.output_shape[1:] != (len(card.class_names),):
        raise InputError(f"The network of {card.name} does not have the {len(card.class_names)} classes of its card.")
    return _described(model, card.class_names if classifies else (), card.unsure_below)


def encoder_of(entry: Folder) -> keras.Model:
    """From pixels to the embedding: a classifier without its last layer."""
    if entry.card.kind == "graph":
        raise InputError(f"{entry.card.name} is a network of graphs, not of images.")
    model = model_of(entry)
    if entry.card.kind == "encoder":
        return model
    pixels = keras.Input(model.input_shape[1:])
    return branch(pixels, with_embedding(model, pixels)[1])


def stored(entry: Folder, part: Part) -> keras.Model:
    """One network as its files hold it, so a head without its backbone."""
    config, weights = entry.read(f"{part}.json"), entry.read(f"{part}.safetensors")
    if entry.card.kind != "graph":
        build = partial(storing.from_config, config)
    elif (backend := keras.backend.backend()) == "tensorflow":
        from kerasssl.zoo import graphs

        build = partial(graphs.from_config, config)
    else:
        raise InputError(f"{entry.card.name} needs TensorFlow, but Keras runs on {backend}.")
    try:
        return storing.filled(build, weights)
    except Exception as error:  # a wrong file fails in json, safetensors or any layer's constructor
        reason = str(error) if isinstance(error, InputError) else f"It is not a network ({type(error).__name__})."
        raise InputError(f"The {part} of {entry.card.name} cannot be loaded. {reason}") from error


def backbone_of(card: Card) -> Backbone:
    """What gives a head its features. It is downloaded once, and its hash is checked each time."""
    from kerasssl.networks.presets import find_preset  # the Hub's client is slow to import
    from kerasssl.networks.pretrained import load_backbone

    assert card.backbone
    for pinned in card.backbone.parts:
        if (preset := find_preset(pinned.address)).digest() != pinned.sha256:
            raise InputError(f"The backbone in {preset.folder} does not have the SHA-256 that {card.name} states.")
    height, width, _ = card.input_shape
    backbone = load_backbone(",".join(pinned.address for pinned in card.backbone.parts), (height, width))
    return backbone.detailed if card.backbone.detailed else backbone


def _names(classes: int | Sequence[str]) -> tuple[str, ...]:
    counted = range(classes) if isinstance(classes, Integral) else classes
    names = () if isinstance(counted, str | float) else tuple(map(str, counted))  # type: ignore[arg-type]
    if len(set(names)) < max(2, len(names)):
        raise InputError(f"`classes` is a number from 2 up, or that many different names, not {classes!r}.")
    return names


def _described(model: keras.Model, class_names: Sequence[str], unsure_below: float | None = None) -> keras.Model:
    """With the attributes that `kerasssl.export` reads."""
    model.class_names, model.classifies, model.unsure_below = tuple(class_names), bool(class_names), unsure_below
    return model
