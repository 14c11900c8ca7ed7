"""The commands, in processes of their own, under Ctrl-C, `kill -9` and a full disk."""

import json
import signal
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import pytest

from kerasssl import atomic
from kerasssl.cli import main
from kerasssl.workflow import predict

FILES = ["model.keras", "model.onnx", "predictions.csv", "report.html", "run.json"]
TRAIN = "train labeled --unlabeled pool --method Supervised --backbone mlp --image-size 4 --steps 5 --out"
FAULTY = """
import os, resource, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits that it is ignored
room, number, name, *arguments = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
def strike(event, details):
    if (event, name) == ("import", details and details[0]) or (event == "os.rename" and str(details[1]) == name):
        os.kill(os.getpid(), int(number))
sys.addaudithook(strike)
from kerasssl.cli import main
main(arguments)
"""


def command(folder, line, signal=0, at="", room=2**40):
    """Send a signal as the file `at` is about to appear, or the module `at` to be imported."""
    arguments = [sys.executable, "-B", "-c", FAULTY, str(room), str(int(signal)), at, *line.split()]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)


def visible(run):
    return sorted(path.name for path in run.glob("[!.]*"))


@pytest.mark.slow
def test_a_run_that_meets_every_fault_in_turn_ends_as_an_unbroken_one(task, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    run, line = task / "run", f"{TRAIN} run"
    full = command(task, line, room=200_000)
    assert full.returncode == 1 and full.stderr.endswith("checkpoint.weights.h5: File too large.\n")
    assert "Traceback" not in full.stderr and not run.exists()

    assert command(task, line, signal.SIGKILL, "run/model.keras").returncode == -signal.SIGKILL
    assert visible(run) == ["predictions.csv"]
    stopped = command(task, line, signal.SIGINT, "run/report.html")
    assert stopped.returncode == 130 and stopped.stderr.endswith("Interrupted. Run the same command to resume.\n")
    assert visible(run) == FILES[:3] and zipfile.ZipFile(run / "model.keras").testzip() is None
    assert "not finished" in command(task, "predict run pool --out answers.csv").stderr

    monkeypatch.chdir(task)
    for out in ("run", "unbroken"):
        assert status_of(f"{TRAIN} {out}") == 0
    assert sorted(path.name for path in run.iterdir()) == FILES and json.loads((run / "run.json").read_bytes())
    assert (run / "predictions.csv").read_bytes() == (task / "unbroken/predictions.csv").read_bytes()


def test_ctrl_c_while_the_program_loads_gives_no_traceback(tmp_path):
    stopped = command(tmp_path, "methods", signal.SIGINT, "numpy")
    assert (stopped.returncode, stopped.stderr) == (130, "Interrupted.\n")


def test_a_full_disk_leaves_earlier_predictions_whole(task):
    model = Path(__file__).parents[1] / "stored/0.2.0/scratch"
    (task / "answers.csv").write_text(earlier := "file,label,confidence\npool/1.png,mine,1\n")
    full = command(task, f"predict {model} pool --out answers.csv", room=200)
    assert (full.returncode, full.stderr) == (1, "Error: answers.csv: File too large.\n")
    assert {path.read_text() for path in task.glob("answers*")} == {earlier} and not list(task.glob(".*"))


def test_a_librarys_own_error_for_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError, match=r"No space left on device: .*a\.h5"), atomic.writing(tmp_path / "a.h5"):
        raise RuntimeError("Can't flush (errno = 28, error message = 'No space left on device', offset = 12288)")


def status_of(line):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    return stopped.value.code


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: Out of memory\n" * 99)])
def test_a_warning_and_a_lack_of_memory_take_one_line_each(error, monkeypatch, capsys):
    def fail(*arguments, **options):
        warnings.warn("Something\nis odd.", stacklevel=1)
        raise error

    monkeypatch.setattr(predict, "evaluate", fail)
    assert status_of("evaluate run test") == 1
    warning, failure = capsys.readouterr().err.splitlines()
    assert warning == "Warning: Something is odd." and failure.startswith("Error: The memory ran out.")
