"""Each command's options, and what it prints. The work is done in `kerasssl.workflow`."""

import json
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from kerasssl import registry
from kerasssl.cli import output, zoo
from kerasssl.cli.compare import compare
from kerasssl.cli.export import export
from kerasssl.cli.zoo import AsJson
from kerasssl.data.tables import UNSURE
from kerasssl.networks.names import FROM_SCRATCH
from kerasssl.workflow import predict as inference
from kerasssl.workflow import pretrain as pretraining
from kerasssl.workflow import suggest as suggesting
from kerasssl.workflow import train as training
from kerasssl.workflow.demo import run_demo
from kerasssl.workflow.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_NETWORK,
    DEFAULT_PRETRAINING,
    MINUTES_ON_EMBEDDINGS,
    MINUTES_ON_PIXELS,
    Pretraining,
    Recipe,
    Settings,
)

app = typer.Typer(
    help="A few labeled images and many unlabeled ones in, a deployable classifier out.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

LABELED = "A folder of class folders, or a CSV of file,label with paths relative to the CSV."
BACKBONES = (
    f"Pretrained: {DEFAULT_BACKBONE} (the default), dinov2-base, hf://owner/name, a folder, a run or a zoo entry; "
    f"A,B joins two. From scratch and offline: {', '.join(FROM_SCRATCH)}."
)
SET = "KEY=VALUE: a setting of the method, batch_size or learning_rate. Repeatable."
TEACHER = f"A run, .onnx file or zoo entry to distil, by default into {DEFAULT_NETWORK}. Labels are then optional."
NETWORKS = f"{', '.join(FROM_SCRATCH)}, or a run or zoo entry to go on from."
MINUTES = (
    f"The time budget: by default {MINUTES_ON_PIXELS:g} on pixels, and at most {MINUTES_ON_EMBEDDINGS:g} for the head."
)

Model = Annotated[Path, Argument(help="A run folder, an .onnx file or a zoo entry.")]
Run = Annotated[Path, Option("--out", help="The run folder. An unfinished run in it is resumed.")]
ImageSize = Annotated[int | None, Option(help="The side that images are resized to.")]
Minutes = Annotated[float | None, Option(help=MINUTES)]
Steps = Annotated[int | None, Option(help="A fixed number of steps, in place of --minutes.")]
Flip = Annotated[bool, Option("--flip", help="A mirror image keeps its class: train on those too.")]
Overhead = Annotated[bool, Option("--overhead", help="The pictures have no up, as from a satellite: turn them too.")]
Set = Annotated[list[str] | None, Option("--set", help=SET)]
Seed = Annotated[int, Option(help="Seeds the weights, the order of the data and the views.")]


@app.command()
def demo(out: Annotated[Path | None, Option(help="The run folder; by default a new temporary one.")] = None) -> None:
    """Run the whole job on a small set of handwritten digits, offline."""
    out = out or Path(tempfile.mkdtemp(prefix="kerasssl-demo-"))
    output.show_run(run_demo(out), out)


@app.command()
def train(
    out: Run,
    labeled: Annotated[Path | None, Argument(help=LABELED)] = None,
    unlabeled: Annotated[Path | None, Option(help="A folder of images without labels.")] = None,
    test: Annotated[Path | None, Option(help="Labeled images to score on. They are never trained on.")] = None,
    method: Annotated[str | None, Option(help="One of `kerasssl methods`; FixMatch on pixels.")] = None,
    backbone: Annotated[str, Option(help=BACKBONES, show_default=False)] = "",
    finetune: Annotated[bool, Option("--finetune", help="Train all of a run or zoo --backbone.")] = False,
    labels_only: Annotated[bool, Option("--labels-only", help="Fit the default head without the pool.")] = False,
    teacher: Annotated[Path | None, Option(help=TEACHER)] = None,
    image_size: ImageSize = None,
    minutes: Minutes = None,
    steps: Steps = None,
    flip: Flip = False,
    overhead: Overhead = False,
    overrides: Set = None,
    seed: Seed = 0,
) -> None:
    """Train a classifier, export it to ONNX and write a report."""
    recipe = _recipe(locals())
    settings = Settings(labeled, unlabeled, test, teacher, finetune, labels_only, **recipe)
    output.show_run(training.train(settings, out), out)


@app.command()
def pretrain(
    pool: Annotated[Path, Argument(help="A folder of images, at any depth.")],
    out: Run,
    method: Annotated[str, Option(help="A self-supervised one of `kerasssl methods`.")] = DEFAULT_PRETRAINING,
    backbone: Annotated[str, Option(help=NETWORKS)] = DEFAULT_NETWORK,
    probe: Annotated[Path | None, Option(help="Labeled images to measure on. No label is trained on.")] = None,
    image_size: ImageSize = None,
    minutes: Minutes = None,
    steps: Steps = None,
    flip: Flip = False,
    overhead: Overhead = False,
    overrides: Set = None,
    seed: Seed = 0,
) -> None:
    """Train an encoder without labels, for `train --backbone RUN`."""
    recipe = _recipe(locals())
    output.show_run(pretraining.pretrain(Pretraining(pool, probe, **recipe), out), out)


@app.command()
def predict(
    model: Model,
    images: Annotated[list[Path], Argument(help="Image files, or folders of them.")],
    out: Annotated[Path, Option(help="The CSV to write: file,label,confidence.")],
    unsure: Annotated[bool, Option("--unsure", help=f"Answer {UNSURE} below the model's own threshold.")] = False,
    unsure_below: Annotated[float | None, Option(help="The same, below this confidence.")] = None,
) -> None:
    """Classify images."""
    predictions = inference.predict(model, images, out, unsure if unsure_below is None else unsure_below)
    print(f"Wrote {len(predictions.files):,} predictions to {out}")


@app.command()
def suggest(
    pool: Annotated[Path, Argument(help="A folder of images, at any depth.")],
    count: Annotated[int, Option(help="How many images to label.")],
    out: Annotated[Path, Option(help="A new CSV of file,label. Fill in the labels, and give it to train.")],
    run: Annotated[Path | None, Option(help="Go on from this run. Its labels are copied into the CSV.")] = None,
    backbone: Annotated[str | None, Option(help=f"As for train; by default the run's, or {DEFAULT_BACKBONE}.")] = None,
    image_size: ImageSize = None,
    minutes: Annotated[float, Option(help="A pool that takes longer to embed is sampled.")] = MINUTES_ON_EMBEDDINGS,
    seed: Annotated[int, Option(help="Seeds the clusters.")] = 0,
) -> None:
    """Choose the images that are most worth a label."""
    suggesting.suggest(pool, count, out, run, backbone, image_size, minutes, seed)
    print(f"Wrote {count:,} images to {out}. Fill in their labels, and give the file to kerasssl train.")


@app.command()
def evaluate(model: Model, labeled: Annotated[Path, Argument(help=LABELED)], as_json: AsJson = False) -> None:
    """Score a model on labeled images."""
    scores = inference.evaluate(model, labeled)
    if as_json:
        print(json.dumps(scores.as_json()))
    else:
        output.show_scores(scores)


@app.command()
def methods(as_json: AsJson = False) -> None:
    """List the methods."""
    columns = ("name", "family", "takes", "inputs", "paper")
    rows = [{column: getattr(entry, column) for column in columns} for entry in registry.ALL.values()]
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        output.show_table([columns, *(list(row.values()) for row in rows)])


app.command()(export)
app.command()(compare)
app.add_typer(zoo.app, name="zoo")


def _recipe(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's options that `train` and `pretrain` share."""
    return {field.name: options[field.name] for field in fields(Recipe)} | {"overrides": options["overrides"] or ()}
