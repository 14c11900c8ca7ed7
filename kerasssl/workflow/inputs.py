"""The files of a training job, checked before any slow work begins."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kerasssl import zoo
from kerasssl.data.cache import Digests, cached_pixels, digests_of
from kerasssl.data.images import UnreadableImage, read_image
from kerasssl.data.likeness import copies_by_rows, twins
from kerasssl.data.listing import Labels, class_folders, class_names, with_pool
from kerasssl.data.photos import TWO_LABELS, contradictions, copies, tell, without_copies
from kerasssl.data.pool import Pool, listed
from kerasssl.data.tables import read_labels
from kerasssl.errors import InputError
from kerasssl.networks.names import FROM_SCRATCH, is_zoo_entry, parts_of, saved_model_of
from kerasssl.progress import say
from kerasssl.workflow import runs
from kerasssl.workflow.settings import Settings

GLANCE = 16  # the side at which labeled pictures are searched for twins
POOLED = "Unlabeled pictures that are also test pictures, and are left out of training"


@dataclass(frozen=True)
class Inputs:
    """Three lists of files. No picture is in both `training` and `test`.

    Attributes:
        training: What the model learns from, labeled or not.
        pool: Every unlabeled file, to be predicted. Copies of labeled and test pictures are only here.
        test: What the model is scored on.
        findings: What the user should know about the files: a heading, and a line for each case.
    """

    class_names: tuple[str, ...]
    training: Labels
    pool: Labels
    test: Labels
    digests: Digests
    findings: dict[str, list[str]]

    @property
    def files(self) -> list[str]:
        return list(self.training | self.pool | self.test)

    def fingerprint(self) -> str:
        """Equal for the same training pictures with the same labels in the same order, wherever they are kept."""
        rows = [(self.digests.get(file, b"").hex(), label) for file, label in self.training.items()]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()

    def kept_apart(self, rows: Pool) -> "Inputs":
        """Without the unlabeled files that are test pictures saved again, as their pixels or embeddings show."""
        pooled = copies_by_rows(rows, self.training.keys() & self.pool.keys(), self.test)
        tell(POOLED, _pairs(pooled))
        findings = {POOLED: [*self.findings.get(POOLED, ()), *_pairs(pooled)]} if pooled else {}
        training = {file: label for file, label in self.training.items() if file not in pooled}
        return replace(self, training=training, findings=self.findings | findings)


def gather(settings: Settings, out: Path, taught: tuple[str, ...] = ()) -> Inputs:
    """List and check the files that `settings` names. `taught` are the classes of the teacher, if there is one."""
    others = [path for path in (settings.unlabeled, settings.test, out) if path]
    labels = read_labeled(settings.labeled, ignore=others) if settings.labeled else {}
    labeled_classes = class_names(labels)
    names = taught or labeled_classes
    _require_known(settings.labeled, labeled_classes, names, "teacher")
    if len(names) < 2:
        found = f"only the class {names[0]!r}" if names else "no labels"
        raise InputError(f"{settings.labeled} has {found}; a classifier needs at least two classes.")
    test = read_test(settings.test, names) if settings.test else {}
    labels = with_pool(labels, settings.unlabeled)

    digests = digests_of(list(labels | test))
    pool: Labels = {file: label for file, label in labels.items() if not label}
    pooled = copies(pool, test, digests)
    training = {file: label for file, label in without_copies(labels, digests).items() if file not in pooled}
    training = {file: label for file, label in training.items() if label or not settings.labels_only}

    members: dict[str, list[str]] = {name: [] for name in ("", *names)}
    for file, label in training.items():
        members[label].append(file)
    for name in labeled_classes:
        _require_readable(members[name], f"The class {name!r} has no readable image.")
    if not labeled_classes or (settings.entry.needs_pool if settings.entry else not settings.labels_only):
        remedy = "Its images are all labeled or test pictures." if pool or settings.unlabeled else _NO_POOL
        _require_readable(members[""], "There is no unlabeled data.", remedy)
    if settings.test:
        _require_readable(test, f"{settings.test} has no image to test on.")

    two_labels, leaked, alike = overlaps({file: label for file, label in labels.items() if label}, test, digests)
    test = {file: label for file, label in test.items() if file not in leaked}
    findings = {
        TWO_LABELS: two_labels,
        "Test pictures that are also labeled, and are left out of the score": _pairs(leaked),
        "Test pictures that look the same as labeled ones, and may flatter the score": _pairs(alike),
        POOLED: _pairs(pooled),
    }
    if settings.test:
        _require_readable(test, f"{settings.test} has no image to test on.", "Each is also a labeled training image.")
    return Inputs(names, training, pool, test, digests, {title: lines for title, lines in findings.items() if lines})


_NO_POOL = "Pass --unlabeled FOLDER, or learn from the labels alone with --labels-only or --method Supervised."


def overlaps(labeled: Labels, test: Labels, digests: Digests) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """A line for each picture with two labels; and the test files that are, or only look like, a labeled one."""
    both = labeled | test
    kinds = {file: (label, file in test) for file, label in both.items()}
    found = twins(cached_pixels(both, GLANCE, digests), kinds, digests) if both else []
    across = [(a, b, exact) if a in test else (b, a, exact) for a, b, exact in found if (a in test) != (b in test)]
    same = {file: other for file, other, exact in across if exact} | copies(test, labeled, digests)
    return contradictions(both, digests, found), same, {file: other for file, other, _ in across if file not in same}


def tell_overlaps(test: Labels, model: Path) -> None:
    """Report what would mislead in a score. If `model` is a run, its labels are read where it found them."""
    labeled: Labels = {}
    with suppress(InputError):  # it is no run, or its labels have gone
        settings = runs.read_record(model)["settings"]
        others = [model, *(Path(settings[name]) for name in ("unlabeled", "test") if settings.get(name))]
        labeled = read_labeled(Path(settings["labeled"]), others) if settings.get("labeled") else {}
    labeled = {file: label for file, label in labeled.items() if label}
    try:
        two_labels, same, alike = overlaps(labeled, test, digests_of(list(labeled | test)))
    except InputError as error:  # a full cache must not cost the score
        say(f"The pictures were not checked for copies. {error}")
        return
    tell(TWO_LABELS, two_labels)
    tell("Pictures that are among the run's labeled ones, and flatter the score", _pairs(same | alike))


def check_backbone(name: str) -> None:
    """Find, or download, each pretrained part of a backbone."""
    for part in [] if name in FROM_SCRATCH else parts_of(name):
        if saved_model_of(part) or Path(part, runs.WORKSPACE).is_dir():
            runs.read_record(Path(part).expanduser())
        elif is_zoo_entry(part):
            if zoo.find(part).card.kind == "graph":
                raise InputError(f"{part} is a network of graphs, not of images.")
        else:
            from kerasssl.networks.presets import find_preset  # the Hub's client is slow to import

            find_preset(part)


def read_labeled(path: Path, ignore: Iterable[Path] = ()) -> Labels:
    """The files and labels of a CSV, or of a folder of class folders."""
    return read_labels(path) if path.expanduser().is_file() else class_folders(path, ignore)


def read_test(path: Path, names: Sequence[str]) -> Labels:
    """The labeled files of a test set, whose classes must be among `names`."""
    labels = {file: label for file, label in read_labeled(path).items() if label}
    if not labels:
        raise InputError(f"{path} has no labels to score against.")
    _require_known(path, labels.values(), names, "model")
    return labels


def _require_known(path: Path | None, found: Iterable[str], names: Sequence[str], owner: str) -> None:
    if unknown := sorted(set(found) - set(names)):
        raise InputError(f"{path} has the class {unknown[0]!r}, which is none of the {owner}'s: {listed(names)}.")


def _pairs(originals: dict[str, str]) -> list[str]:
    return [file if file == other else f"{file} = {other}" for file, other in originals.items()]


def _require_readable(files: Iterable[str], problem: str, cause: str = "") -> None:
    """Raise `problem` unless one of the files decodes. `cause` explains it where there are no files."""
    for file in files:
        try:
            read_image(file, (1, 1))
        except UnreadableImage as error:
            cause = str(error)
        else:
            return
    raise InputError(f"{problem} {cause}")
