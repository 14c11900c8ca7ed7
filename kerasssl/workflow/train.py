"""The main job: a few labeled images and a pool in, a run folder out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasssl.cluster import is_chief
from kerasssl.data.photos import select, tell
from kerasssl.data.pool import Pool
from kerasssl.export.runtime import OnnxClassifier
from kerasssl.progress import say
from kerasssl.workflow import deploy, runs
from kerasssl.workflow.inputs import Inputs, check_backbone, gather
from kerasssl.workflow.scores import Scores
from kerasssl.workflow.settings import Settings
from kerasssl.workflow.startup import import_keras_quietly
from kerasssl.workflow.teacher import Teacher, images_per_second

if TYPE_CHECKING:
    from kerasssl.workflow.examples import Examples
    from kerasssl.workflow.learning import Learned


def train(settings: Settings, out: Path) -> dict[str, Any] | None:
    """Train, or resume an unfinished run, and return its record. Workers other than the chief return None."""
    runs.check_available(out)
    teacher = Teacher(settings.teacher) if settings.teacher else None
    inputs = gather(settings, out, teacher.classifier.class_names if teacher else ())
    check_backbone(settings.backbone)
    if not is_chief():
        if settings.takes_steps:  # anything else is quick, and is left to the chief
            _learn(settings, inputs, teacher, out)
        return None
    with runs.claimed(out, {**settings.options, "data": inputs.fingerprint(), "teacher": teacher and teacher.key}):
        _introduce(settings, inputs)
        runs.finish(out, _lead(settings, inputs, teacher, out))
    return runs.read_record(out)


def _introduce(settings: Settings, inputs: Inputs) -> None:
    unlabeled = sum(not label for label in inputs.training.values())
    say(
        f"{len(inputs.class_names):,} classes: {len(inputs.training) - unlabeled:,} labeled, "
        f"{unlabeled:,} unlabeled and {len(inputs.test):,} test images."
    )
    for heading, lines in inputs.findings.items():
        tell(heading, lines)
    if settings.steps and not settings.takes_steps:
        say("--steps applies to a --method that takes steps; this run stops when it is fitted.")
    if settings.views and not settings.on_pixels:
        say("--flip and --overhead apply to training on pixels; a frozen backbone sees each image once.")


def _learn(
    settings: Settings, inputs: Inputs, teacher: Teacher | None, out: Path
) -> tuple[Inputs, "Examples", Pool, "Learned"]:
    """The inputs, all examples, those of training, and what was learned. Every worker of a cluster runs this."""
    import_keras_quietly()
    from kerasssl.workflow import devices, fitting
    from kerasssl.workflow.examples import load_examples
    from kerasssl.workflow.learning import learn

    if settings.takes_steps and settings.entry:
        devices.strategy()  # a cluster must be joined before any other TensorFlow work
        fitting.overrides_for(settings.entry, {}, settings.pairs)  # a misspelt key is refused before the slow part
    examples = load_examples(settings, inputs)
    tell("Skipped files", examples.pool.skipped)
    inputs = inputs.kept_apart(examples.pool)
    training = select(examples.pool, inputs.training, inputs.class_names)
    taught = teacher.logits(training.files, inputs.digests) if teacher else None
    return inputs, examples, training, learn(settings, examples, training, taught, out / runs.WORKSPACE)


def _lead(settings: Settings, inputs: Inputs, teacher: Teacher | None, out: Path) -> dict[str, Any]:
    """Learn, and write every file of the run but its record, which is returned."""
    inputs, examples, training, learned = _learn(settings, inputs, teacher, out)
    from kerasssl.workflow import account, by_products, report
    from kerasssl.workflow.learning import classify, serving_model

    names = inputs.class_names
    pool, test = (select(examples.pool, part, names) for part in (inputs.pool, inputs.test))
    predictions = classify(learned.classifier, pool)
    predictions.write(out / runs.PREDICTIONS)
    labeled, fitted, head = training.y[training.labeled], learned.fitted, learned.head
    record: dict[str, Any] = {
        "settings": settings.as_json(),
        "versions": runs.versions(),
        "class_names": list(names),
        "image_size": list(examples.image_size),
        "labels_per_class": np.bincount(labeled, minlength=len(names)).tolist(),
        "counts": {"labeled": len(labeled), "unlabeled": len(training) - len(labeled), "test": len(test)},
        "steps": fitted and fitted.steps,
        "setup": fitted and fitted.setup,
        "findings": inputs.findings | ({"Skipped files": examples.pool.skipped} if examples.pool.skipped else {}),
        "unsure_below": predictions.threshold(),
        "notes": _notes(settings, inputs, examples.pool) + (account.notes(head, training) if head else []),
    }
    record |= account.as_json(head, training) if head else {}
    scores, baseline = account.estimates(head, training) if head else (None, None)
    if inputs.test:
        scores = classify(learned.classifier, test).score(inputs.test)
        record["accuracy"], record["balanced_accuracy"] = scores.accuracy, scores.balanced_accuracy
        record["accuracy_interval"] = scores.interval
        if learned.labels_only:
            baseline = classify(learned.labels_only, test).score(inputs.test)
            record["labels_only_accuracy"] = baseline.accuracy

    exported = deploy.write_models(serving_model(settings, learned.classifier, examples), out, record)
    if teacher:
        record |= _beside(teacher, test, inputs, exported)
    extras, dots = by_products.write(fitted.method, training, out) if fitted else [], []
    if head:
        extras, dots = (
            account.galleries(head, training, out),
            account.pool_map(head, training, predictions, settings.seed),
        )
    history = fitted.history if fitted else {}
    report.write_report(out / runs.REPORT, record, history, predictions, scores, baseline, extras, dots)
    return record


def _notes(settings: Settings, inputs: Inputs, read: Pool) -> list[str]:
    notes = []
    if left := len(inputs.files) - len(read) - len(read.skipped):
        notes.append(
            f"The pool was too large for --minutes {settings.length[0]:g}, so it was sampled: {left:,} of its "
            f"{len(inputs.pool):,} images were neither trained on nor predicted. kerasssl predict classifies them."
        )
    return notes


def _beside(teacher: Teacher, test: Pool, inputs: Inputs, student: Path | None) -> dict[str, float]:
    """What the student gave up, and what it gained."""
    found = {}
    if len(test):
        guesses = teacher.logits(test.files, inputs.digests).argmax(axis=1)
        found["teacher_accuracy"] = Scores.of(test.y, guesses, test.class_names).accuracy
    if student:
        found["speed_up"] = images_per_second(OnnxClassifier(student)) / images_per_second(teacher.classifier)
    return found
