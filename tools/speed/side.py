"""The process of one side of a race. It runs in either environment, so it needs only the standard library."""

import json
import os
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any


class Lap:
    """A side calls this when it has done its work once. The call returns when the side's next turn begins.

    The first turn, with the set-up before it, is the warm-up. Keywords are facts to print, such as an accuracy.
    """

    def __init__(self) -> None:
        self._reports = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what the libraries print is no report
        self._began = time.perf_counter()

    def __call__(self, **facts: Any) -> None:
        seconds = time.perf_counter() - self._began
        peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        print(json.dumps({"seconds": seconds, "peak": peak, "facts": facts}), file=self._reports, flush=True)
        if not sys.stdin.readline():
            sys.exit()
        self._began = time.perf_counter()


if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    lap = Lap()
    getattr(import_module(module), function)(lap, *json.loads(arguments))
