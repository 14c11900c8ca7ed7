"""Files that appear whole or not at all."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"  # begins the name of a scratch folder, which only a killed process leaves behind
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` if the block ends without an error."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=PARTIAL) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            if scratch.is_file():
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            scratch.replace(path)
    except Exception as error:
        if number := _lack_of_room(error):
            raise OSError(number, os.strerror(number), str(path)) from error
        raise


def _lack_of_room(error: BaseException | None) -> int | None:
    """The system's error number, which HDF5 and TensorFlow tell only in the text of errors of their own."""
    if error is None:
        return None
    found = (number for number in NO_ROOM if os.strerror(number) in str(error))
    return next(found, None) or _lack_of_room(error.__context__)
