"""The `kerasssl export` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kerasssl.errors import InputError
from kerasssl.workflow.deploy import Format, export_int8, export_run

IMAGES = "A folder of images to calibrate and check --int8 on; by default the run's own. They need no labels."


def export(
    model: Annotated[Path, Argument(help="A run folder or a zoo entry.")],
    out: Annotated[Path, Option(help="The file or folder to write.")],
    format: Annotated[Format, Option(case_sensitive=False, help="The deployment format.")] = Format.ONNX,
    int8: Annotated[bool, Option("--int8", help="8-bit weights: a quarter of the size, and faster.")] = False,
    images: Annotated[Path | None, Option(help=IMAGES)] = None,
) -> None:
    """Write a model for deployment, and check it against Keras."""
    if int8 and format != Format.ONNX:
        raise InputError("--int8 goes with --format onnx.")
    if images and not int8:
        raise InputError("--images goes with --int8.")
    if int8:
        agreement = export_int8(model, out, images)
        print(f"Wrote {out}. {agreement}")
    else:
        export_run(model, format, out)
        print(f"Wrote {out}; its outputs match Keras.")
