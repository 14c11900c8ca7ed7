"""Check that an entry is what its card says."""

from pathlib import Path

from kerasssl import zoo
from kerasssl.errors import InputError
from kerasssl.workflow.startup import import_keras_quietly
from kerasssl.workflow.zoo.scoring import in_keras, read_tested
from kerasssl.zoo.card import Card, Part
from kerasssl.zoo.places import Name

TOLERANCE = 0.005  # in accuracy: another CPU, JPEG decoder or precision moves a few examples


def verify(name: Name, data: Path | None = None) -> str:
    """Check the hashes, the reference output and, with `data`, the accuracy. Return what was found, or raise."""
    entry = zoo.find(name)
    card, found = entry.card, "hashes and reference output match"
    scored: Part = "probe" if card.kind == "encoder" else "network"
    tested = read_tested(card, data) if data and scored in card.parts else None

    import_keras_quietly()
    from kerasssl.zoo.loading import model_of
    from kerasssl.zoo.reference import check_reference

    models = {part: model_of(entry, part) for part in card.parts}
    check_reference(entry, models["network"])
    if tested is None:
        return f"{found}; it has no classes to score" if data else found
    right = tested.answers(in_keras(models[scored])).argmax(axis=1) == tested.truth
    return f"{found}; {judged(card, right.mean(), len(right))}"


def judged(card: Card, accuracy: float, count: int) -> str:
    """A measured accuracy beside the card's. They must agree where the test set is as large as the card's."""
    measured = f"accuracy {accuracy:.2%} on {count:,}"
    if card.accuracy is None or count != card.data.test:
        return f"{measured}, not compared: the card's test set has {card.data.test:,}"
    if abs(accuracy - card.accuracy) > TOLERANCE:
        raise InputError(f"{card.name} has the {measured} examples, but its card states {card.accuracy:.2%}.")
    return f"{measured} (card: {card.accuracy:.2%})"
