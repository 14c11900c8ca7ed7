"""Run each side in a process of its own, and give them the machine in turn."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Any

ROOT = Path(__file__).parents[2]
# Otherwise glibc hands each large tensor back to the kernel, and page faults can double a step's time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@dataclass(frozen=True)
class Side:
    """One way to do a row's work.

    Attributes:
        work: A module-level function `work(lap, *arguments)`, which imports what it needs, does the work again and
            again, and calls `lap()` each time. See `side.Lap`.
        arguments: They travel as JSON, so paths arrive as strings.
        peers: Whether it runs in the peers' environment.
        target: How many times as fast as this side the first side should be.
    """

    name: str
    work: Callable[..., None]
    arguments: Sequence[Any] = ()
    peers: bool = False
    target: float | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """What a side reports of one turn. `peak` is the most bytes that its main process has held so far."""

    seconds: float
    peak: int
    facts: dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """What a row is given: the folder of data sets, the peers' interpreter, an empty folder, and a number of turns."""

    data: Path
    peers: Path
    scratch: Path
    turns: int

    def race(self, title: str, sides: Sequence[Side], images: int) -> list[list[Turn]]:
        """Warm each side up, time them in turn on that many images, and print how they compare with the first."""
        with ExitStack() as stack:
            takers = [stack.enter_context(self.started(side))[1] for side in sides]
            rounds = [[take() for take in takers] for _ in range(self.turns)]
        timed = [list(turns) for turns in zip(*rounds, strict=True)]
        print(f"\n{title}")
        for side, turns in zip(sides, timed, strict=True):
            seconds = median(turn.seconds for turn in turns)
            line = f"  {side.name:44}{seconds:8.3f} s{images / seconds:11,.1f} images/s{turns[-1].peak / 1e9:6.1f} GB"
            if turns is not timed[0]:
                ratios = [theirs.seconds / ours.seconds for theirs, ours in zip(turns, timed[0], strict=True)]
                line += f"  {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
                line += verdict(median(ratios), side.target)
            print(line, *(f" {name}: {fact}" for name, fact in turns[-1].facts.items()), flush=True)
        return timed

    def once(self, side: Side) -> Turn:
        """Run a side up to its first lap."""
        with self.started(side) as (turn, _):
            return turn

    def at_once(self, sides: Sequence[Side]) -> list[Turn]:
        """`once` for all sides at the same time, where they need not have the machine to themselves."""
        with ThreadPoolExecutor(len(sides)) as threads:
            return list(threads.map(self.once, sides))

    @contextmanager
    def started(self, side: Side) -> Iterator[tuple[Turn, Callable[[], Turn]]]:
        """Start a side. Yields its warm-up, and a function that gives it another turn."""
        work = [side.work.__module__, side.work.__name__, json.dumps(side.arguments, default=str)]
        command = [self.peers if side.peers else sys.executable, "-m", f"{__package__}.side", *work]
        environment = os.environ | KEEP_FREED_MEMORY | dict(side.environment)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with (
            TemporaryFile("w+") as log,
            subprocess.Popen(command, cwd=ROOT, env=environment, stderr=log, **pipes) as process,
        ):

            def report() -> Turn:
                assert process.stdout
                if not (line := process.stdout.readline()):
                    log.seek(0)
                    sys.exit(f"{log.read()}\n{side.name} failed.")
                _signal(process, signal.SIGSTOP)  # or its data loaders would work ahead in another side's turn
                return Turn(**json.loads(line))

            def take() -> Turn:
                _signal(process, signal.SIGCONT)
                print(file=process.stdin)
                return report()

            try:
                yield report(), take
            finally:
                _signal(process, signal.SIGKILL)


def verdict(ratio: float, target: float | None) -> str:
    return f", target {target:g}x {'met' if ratio >= target else 'MISSED'}" if target else ""


def _signal(process: subprocess.Popen, number: int) -> None:
    """Signal a process and all that it has started."""
    import psutil  # only the driver's environment needs it

    parent = psutil.Process(process.pid)
    for member in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(number)
