"""What the user sees on stderr while waiting: bars in a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

FIRST_LINE_SECONDS = 5.0
LINE_SECONDS = 30.0

T = TypeVar("T")


class Advance(Protocol):
    def __call__(self, count: int = 1, note: str = "") -> None:
        """Record `count` more units as done, and show `note` beside them."""


def say(message: str) -> None:
    """One line for the user, kept out of the results on stdout."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None, completed: int = 0) -> Iterator[Advance]:
    """Show work of `total` units with the time left. `completed` units were done earlier and set no pace."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _log_lines(title, total, completed)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, completed=completed, note="")

        def advance(count: int = 1, note: str = "") -> None:
            bar.update(task, advance=count, **({"note": note} if note else {}))  # type: ignore[arg-type]

        yield advance


def track(items: Collection[T], title: str) -> Iterator[T]:
    """Iterate over `items`, showing progress."""
    with progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


def _log_lines(title: str, total: int | None, completed: int) -> Advance:
    """The pace counts from the first advance, since the time before it goes into loading and compiling."""
    due, done = time.monotonic() + FIRST_LINE_SECONDS, completed
    first: tuple[float, int] | None = None

    def advance(count: int = 1, note: str = "") -> None:
        nonlocal due, done, first
        done += count
        now = time.monotonic()
        first = first or (now, done)
        if now < due or done == first[1]:
            return
        due = now + LINE_SECONDS
        line = f"{title}: {done:,}"
        if total is not None:
            left = (now - first[0]) * max(total - done, 0) / (done - first[1])
            line += f"/{total:,}, {timedelta(seconds=round(left))} left"
        say(f"{line}  {note}".rstrip())

    return advance
