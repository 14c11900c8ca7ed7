"""The `kerasssl` command. It imports TensorFlow only to train or to export."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from kerasssl.errors import InputError
from kerasssl.progress import say

INTERRUPTED = 130
RESUMABLE = {"train", "pretrain", "suggest", "compare"}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. What the user or the machine can mend is told in one line, without a traceback."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show stops nothing
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # the image reader has its own limits and messages
            warnings.showwarning = _warn
            status = _run(list(arguments) or ["--help"])
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        say("Interrupted. Run the same command to resume." if RESUMABLE & set(arguments[:1]) else "Interrupted.")
    sys.exit(status or 0)


def _run(arguments: list[str]) -> int | None:
    import typer  # the imports take a while, in which Ctrl-C must work too

    from kerasssl.cli.commands import app

    try:
        return app(arguments, prog_name="kerasssl", standalone_mode=False)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename and error.strerror else str(error))
    except (InputError, FloatingPointError) as error:
        return _fail(str(error))
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        return _fail("The memory ran out. Try a smaller --image-size or, with a --method, --set batch_size=N.")


def _is_out_of_memory(error: Exception) -> bool:
    """As Python, TensorFlow and JAX say it. Neither backend is imported to ask."""
    names = {kind.__name__ for kind in type(error).__mro__}
    return bool(names & {"MemoryError", "ResourceExhaustedError"}) or "RESOURCE_EXHAUSTED" in str(error)


def _warn(message: Warning | str, *where: Any, **more: Any) -> None:
    say(f"Warning: {_one_line(str(message))}")


def _fail(message: str, status: int = 1) -> int:
    say(f"Error: {_one_line(message)}")
    return status


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.splitlines())
