"""An entry as an ONNX file in the cache."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kerasssl import __version__, zoo
from kerasssl.atomic import PARTIAL
from kerasssl.data.cache import key_of
from kerasssl.data.cache_files import cache_folder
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
    from kerasssl.zoo.download import in_cache  # `requests` is slow to import

    stem = f"zoo-{entry.digest}-{__version__}"
    for path in in_cache(f"{stem}-*.onnx"):
        if path.stem == f"{stem}-{key_of(path)}":  # a file's name holds its hash, so a damaged one is made again
            return path
    say(f"Exporting {entry.card.name} to ONNX, this once.")
    with TemporaryDirectory(dir=cache_folder(), prefix=PARTIAL) as scratch:
        path = Path(scratch, "model.onnx")
        command = [sys.executable, "-P", "-m", "kerasssl", "export", str(entry.path.absolute()), "--out", str(path)]
        done = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "tensorflow"}, capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise InputError(f"{entry.card.name} could not be exported. {reason}")
        return path.replace(cache_folder() / f"{stem}-{key_of(path)}.onnx")
