"""The run folder. It is finished once `run.json` exists; until then `.unfinished/` holds the job and checkpoints."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path
from platform import python_version
from typing import Any

from filelock import FileLock, Timeout

from kerasssl import __version__
from kerasssl.atomic import PARTIAL, writing
from kerasssl.errors import InputError
from kerasssl.networks import names
from kerasssl.progress import say

FORMAT_VERSION = 1
RECORD = "run.json"
KERAS_MODEL = names.KERAS_MODEL
ONNX_MODEL = "model.onnx"
PREDICTIONS = "predictions.csv"
REPORT = "report.html"
WORKSPACE = ".unfinished"
PACKAGES = ("keras", "keras-hub", "tensorflow", "jax", "tf2onnx", "onnxruntime")
_JOB, _LOCK = "job.json", "lock"


def check_available(out: Path) -> None:
    """Refuse `out` unless it is new, empty or an unfinished run."""
    if (out / RECORD).exists():
        raise InputError(f"{out} already holds a finished run. Choose another --out, or delete it.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out names a new or empty folder.")
    if out.is_dir() and not (out / WORKSPACE).is_dir() and any(not p.name.startswith(".") for p in out.iterdir()):
        raise InputError(f"{out} is not empty and is not a run. --out names a new or empty folder.")


@contextmanager
def claimed(out: Path, job: Mapping[str, Any]) -> Iterator[None]:
    """Hold `out` for this process. `job` is what must be equal for an unfinished run to be resumed."""
    check_available(out)
    workspace, is_new = out / WORKSPACE, not out.exists()
    workspace.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workspace / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is writing to {out}. Wait for it, or choose another --out.") from None
    with lock:
        check_available(out)  # another process may have finished since the first look
        _begin(out, {"format_version": FORMAT_VERSION, **job})
        try:
            yield
        except Exception:
            if not _holds_work(out):
                shutil.rmtree(out if is_new else workspace, ignore_errors=True)
            raise
    shutil.rmtree(workspace, ignore_errors=True)


def finish(out: Path, record: Mapping[str, Any]) -> None:
    """Mark the run as finished. Every other file must be in place."""
    _write_json(out / RECORD, {"format_version": FORMAT_VERSION, **record})


def versions() -> dict[str, str]:
    """Of Python, and of the installed packages that shape a run."""
    installed = {name: found.version for name in PACKAGES for found in distributions(name=name)}
    return {"python": python_version(), "kerasssl": __version__, **installed}


def read_record(run: Path) -> dict[str, Any]:
    """The `run.json` of a finished run."""
    if not (run / RECORD).is_file():
        if (run / WORKSPACE).is_dir():
            raise InputError(f"The run {run} is not finished. Run its command again to resume it.")
        raise InputError(f"{run} is not a run: it has no {RECORD}.")
    return _read_json(run / RECORD)


def _begin(out: Path, job: Mapping[str, Any]) -> None:
    """Resume the job that `out` holds. Another one gives way only if it has left nothing to lose."""
    for leftover in list(out.rglob(f"{PARTIAL}*")):
        shutil.rmtree(leftover, ignore_errors=True)
    if (path := out / WORKSPACE / _JOB).exists():
        earlier = _read_json(path)
        changed = [name for name in job if (earlier.get(name) or None) != (job[name] or None)]
        if not changed:
            say(f"Resuming the unfinished run in {out}.")
        elif _holds_work(out):
            what = "data" if changed[0] == "data" else f"settings ({changed[0]} was {earlier.get(changed[0])})"
            raise InputError(f"{out} holds an unfinished run with other {what}. Choose another --out, or delete it.")
    _write_json(path, job)


def _holds_work(out: Path) -> bool:
    return any(path.is_file() and path.name not in (_JOB, _LOCK) for path in out.rglob("[!.]*"))


def _read_json(path: Path) -> dict[str, Any]:
    """A record or a job, in a format that this release knows."""
    content = None
    with suppress(ValueError):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or not isinstance(version := content.get("format_version"), int):
        raise InputError(f"{path} is damaged, or was not written by kerasssl.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and kerasssl {__version__} reads up to {FORMAT_VERSION}. "
            "Upgrade kerasssl."
        )
    return content


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    with writing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
