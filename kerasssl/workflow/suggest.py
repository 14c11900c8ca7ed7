"""Which images of a pool to label first, or next."""

from pathlib import Path

from kerasssl.data.cache import digests_of
from kerasssl.data.listing import Labels, class_names, with_pool
from kerasssl.data.photos import copies, select, tell, without_copies
from kerasssl.data.tables import write_labels
from kerasssl.errors import InputError
from kerasssl.networks.names import FROM_SCRATCH
from kerasssl.workflow import runs
from kerasssl.workflow.inputs import check_backbone, read_labeled
from kerasssl.workflow.settings import DEFAULT_BACKBONE, MINUTES_ON_EMBEDDINGS, check_length, check_seed
from kerasssl.workflow.startup import import_keras_quietly

MAX_COUNT = 2000


def suggest(
    pool: Path,
    count: int,
    out: Path | None,
    run: Path | None = None,
    backbone: str | None = None,
    image_size: int | None = None,
    minutes: float = MINUTES_ON_EMBEDDINGS,
    seed: int = 0,
) -> list[str]:
    """The files most worth a label. `out` gets them with empty labels, below the rows that `run` has already."""
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    check_length("--minutes", minutes)
    check_seed(seed)
    if out and out.exists():
        raise InputError(f"{out} exists, and may hold labels. Choose another --out.")
    listed: Labels = {}
    test: list[str] = []
    if run:
        listed, test, own, size = _of_run(run)
        backbone, image_size = backbone or own, image_size or (None if backbone else size)
    if (backbone := backbone or DEFAULT_BACKBONE) in FROM_SCRATCH:
        raise InputError(f"suggest needs a pretrained --backbone or a run, not {backbone}.")
    known = {file: label for file, label in listed.items() if label}
    labels = with_pool(listed, pool)
    if len(labels) - len(listed) < count:  # the empty rows are the pool itself, not earlier suggestions
        listed = known
    digests = digests_of([*labels, *test])
    tested = copies([file for file in labels if file not in known], test, digests)
    labels = {file: label for file, label in without_copies(labels, digests).items() if file not in tested}
    _require(count, len(labels) - len(known), pool)
    check_backbone(backbone)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)

    import_keras_quietly()
    from kerasssl.networks.pretrained import load_backbone
    from kerasssl.workflow.examples import budget_for, embedded
    from kerasssl.workflow.head.choosing import most_useful

    network = load_backbone(backbone, image_size).detailed
    read = embedded(network, list(labels), digests, budget_for(minutes, network, labels.keys() - known, count))
    tell("Skipped files", read.skipped)
    examples = select(read, labels, class_names({file: labels[file] for file in read.files}))
    _require(count, len(examples) - len(examples.labeled), pool)
    asked = [i for i, file in enumerate(examples.files) if file in listed]
    files = [examples.files[i] for i in most_useful(examples.x, examples.y, count, network.views, seed, asked)]
    if out:
        write_labels(out, listed | dict.fromkeys(files, ""))
    return files


def _of_run(run: Path) -> tuple[Labels, list[str], str, int | None]:
    """A run's labels as they are now, its test files, and the backbone and size that it sees images with."""
    settings = runs.read_record(run)["settings"]
    paths = {name: Path(settings[name]) for name in ("labeled", "unlabeled", "test") if settings.get(name)}
    if "labeled" not in paths:
        raise InputError(f"The run {run} was trained without labels. To suggest by its features, use --backbone {run}")
    if not (labeled := paths.pop("labeled")).exists():
        raise InputError(f"The labels of the run {run} are no longer at {labeled}.")
    listed = read_labeled(labeled, [*paths.values(), run])
    test = list(read_labeled(paths["test"])) if "test" in paths and paths["test"].exists() else []
    if settings["backbone"] in FROM_SCRATCH or settings.get("finetune"):
        return listed, test, str(run), None
    return listed, test, settings["backbone"], settings["image_size"]


def _require(count: int, available: int, pool: Path) -> None:
    if count > available:
        raise InputError(f"--count is {count:,}, but {pool} has only {available:,} readable image(s) without a label.")
