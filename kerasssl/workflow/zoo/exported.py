"""An entry as an ONNX file in the cache."""

import os
import subprocess
import sys
from pathlib import Path

from kerasssl import __version__, zoo
from kerasssl.data.cache import cache_folder
from kerasssl.errors import InputError
from kerasssl.progress import say
from kerasssl.zoo.places import Name


def cached_onnx(name: Name) -> Path:
    """The file of an image classifier. Another process exports it, so this one keeps its backend, or needs none."""
    entry = zoo.find(name)
    if entry.card.kind == "encoder":
        raise InputError(f"{name} is an encoder, which has no classes. Use it as kerasssl train --backbone {name}")
    if entry.card.kind == "graph":
        raise InputError(f"{name} classifies the nodes of a graph, not images. Use it through kerasssl.zoo.load.")
    path = cache_folder() / f"zoo-{entry.digest}-{__version__}.onnx"
    if not path.is_file():
        say(f"Exporting {entry.card.name} to ONNX, this once.")
        command = [sys.executable, "-P", "-m", "kerasssl", "export", str(entry.path.absolute()), "--out", str(path)]
        environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise InputError(f"{entry.card.name} could not be exported. {reason}")
    return path
