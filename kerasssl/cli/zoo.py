"""The `kerasssl zoo` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kerasssl import zoo
from kerasssl.cli import output
from kerasssl.errors import InputError
from kerasssl.zoo.places import CATALOGUE

app = typer.Typer(help="Trained checkpoints: list, inspect, check and publish them.")

ENTRY = "A name from `kerasssl zoo list`, the folder of an entry, an https:// address or hf://owner/name."
DATA = "Check the accuracy too: on class folders, a CSV, an .npz file, or a folder that holds the zoo's data sets."

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command("list")
def list_entries(as_json: AsJson = False) -> None:
    """List the entries that ship with kerasssl."""
    from kerasssl.zoo.describing import overview

    cards = [zoo.info(CATALOGUE / name) for name in zoo.names()]
    if as_json:
        print(json.dumps([card.model_dump(exclude={"reference_output"}) for card in cards], indent=2))
    else:
        output.show_table(overview(cards))


@app.command()
def info(entry: Annotated[str, Argument(help=ENTRY)], as_json: AsJson = False) -> None:
    """Show an entry's card."""
    from kerasssl.zoo.describing import facts

    card = zoo.info(entry)
    if as_json:
        print(json.dumps(card.model_dump(), indent=2))
    else:
        output.show_table(facts(card))


@app.command()
def verify(
    entries: Annotated[list[str] | None, Argument(help=f"{ENTRY} By default, all of the list.")] = None,
    data: Annotated[Path | None, Option(help=DATA)] = None,
) -> None:
    """Check hashes and reference outputs."""
    from kerasssl.workflow.zoo import verify as verifying

    places, failed = {entry: entry for entry in entries or ()} or {n: str(CATALOGUE / n) for n in zoo.names()}, 0
    for entry, place in places.items():
        try:
            print(f"ok      {entry}: {verifying.verify(place, data)}", flush=True)
        except InputError as error:
            if len(places) == 1:
                raise
            failed += 1
            print(f"FAILED  {entry}: {error}", flush=True)
    if failed:
        raise InputError(f"{failed} of {len(places)} entries failed.")


@app.command()
def publish(
    run: Annotated[Path, Argument(help="A run folder.")],
    out: Annotated[str, Option(help="A new folder, or hf://owner/name.")],
    name: Annotated[str | None, Option(help="The entry's name; by default the last part of --out.")] = None,
    summary: Annotated[str | None, Option(help="A sentence on what the model is for.")] = None,
    licence: Annotated[str | None, Option("--licence", "--license", help="That of the weights.")] = None,
    data_name: Annotated[str | None, Option(help="What the model was trained on.")] = None,
    credit: Annotated[str | None, Option(help="Who made and labelled that data.")] = None,
    data_licence: Annotated[str | None, Option("--data-licence", "--data-license", help="That of the data.")] = None,
    public: Annotated[bool, Option("--public", help="On the Hub, let everyone see it.")] = False,
    replace: Annotated[bool, Option("--replace", help="On the Hub, commit to a repository that exists.")] = False,
) -> None:
    """Turn a run into an entry with a model card. It holds none of the run's paths or images."""
    from kerasssl.workflow.zoo import publish as publishing

    about = publishing.About(name, summary, licence, data_name, credit, data_licence)
    print(f"Published {publishing.publish(run, out, about, public, replace)}")
