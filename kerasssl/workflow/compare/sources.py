"""A fully labeled data set, from an .npz file, class folders or tensorflow-datasets."""

import hashlib
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kerasssl.data.arrays import from_arrays
from kerasssl.data.pool import UNLABELED, Pool
from kerasssl.errors import InputError
from kerasssl.progress import say
from kerasssl.workflow.compare.options import Options
from kerasssl.workflow.startup import import_keras_quietly

TEST_SHARE = 0.2  # of each class, where the source has no test set
TFDS_NAME = re.compile(r"[a-z][a-z0-9_]*(/[\w.-]+)?(:[\d.*]+)?")


@dataclass(frozen=True, eq=False)
class Dataset:
    """All examples in memory. `y` numbers the classes from 0, and `is_test` marks the test set."""

    x: np.ndarray
    y: np.ndarray
    is_test: np.ndarray
    class_names: tuple[str, ...]
    files: tuple[str, ...] = ()
    contents: bytes = b""  # the digests of `files`

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.x.shape, str(self.x.dtype))).encode() + self.contents)
        for array in (self.x, self.y, self.is_test):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def load(options: Options) -> Dataset:
    path = Path(options.data).expanduser()
    if path.is_dir():
        return _from_folders(path, options)
    if options.test:
        raise InputError(f"--test goes with a folder of class folders, which {options.data} is not.")
    if path.exists():
        if options.image_size and options.from_scratch:
            raise InputError("The arrays of an .npz file keep their size; leave --image-size out.")
        return _from_npz(path, needs_test=not options.held_out)
    if not TFDS_NAME.fullmatch(options.data) or path.suffix == ".npz":
        raise InputError(f"{options.data} does not exist.")
    return _from_tfds(options)


def _from_npz(path: Path, needs_test: bool) -> Dataset:
    keys = [f"{kind}_{part}" for part in ("train", "test") for kind in "xy"]
    try:
        with zipfile.ZipFile(path), np.load(path) as file:
            arrays = {key: file[key] for key in keys if key in file}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays: {error}") from error
    keys = keys if needs_test or "x_test" in arrays else keys[:2]
    if missing := [key for key in keys if key not in arrays]:
        raise InputError(f"{path} lacks the array {missing[0]}; it needs {', '.join(keys)}.")
    train = from_arrays(arrays["x_train"], arrays["y_train"])
    test = from_arrays(arrays["x_test"], arrays["y_test"], train.class_names) if "x_test" in arrays else None
    return _joined(train, test)


def _from_folders(path: Path, options: Options) -> Dataset:
    from kerasssl.data.cache import digests_of
    from kerasssl.data.likeness import twins
    from kerasssl.data.photos import from_folder

    train = from_folder(path, image_size=options.image_size if options.from_scratch else None)
    height, width = train.x.shape[1:3]
    test = from_folder(options.test, image_size=(height, width)) if options.test else None
    data = _joined(train, test and test.with_classes(train.class_names))
    digests = digests_of(data.files)
    kept = sorted({digests[file]: n for n, file in enumerate(data.files)}.values())  # the test set's copy is the last
    pool, named = Pool(data.x, data.y, files=data.files), {file: file for file in data.files}
    saved_again = {twin.first for twin in twins(pool, named, digests) if twin.exact}
    kept = [n for n in kept if data.files[n] not in saved_again]
    if copies := len(data.files) - len(kept):
        say(f"{copies:,} picture(s) are copies of others, and are left out.")
    files = tuple(data.files[n] for n in kept)
    contents = b"".join(digests[file] for file in files)
    data = Dataset(data.x[kept], data.y[kept], data.is_test[kept], data.class_names, files, contents)
    return data if test else _with_test_split(data)


def _from_tfds(options: Options) -> Dataset:
    from kerasssl.data.datasets import from_tfds

    import_keras_quietly()
    try:
        train = from_tfds(options.data, image_size=options.image_size)
    except (InputError, ModuleNotFoundError) as error:
        raise InputError(f"{options.data} is no file or folder, and tensorflow-datasets failed: {error}") from error
    for split in ("test", "validation"):
        with suppress(InputError):  # there is no such split, or its labels are withheld
            return _joined(train, from_tfds(options.data, split=split, image_size=options.image_size))
    return _with_test_split(_joined(train, None))


def _joined(train: Pool, test: Pool | None) -> Dataset:
    pools = [train, test] if test else [train]
    if test and test.x.shape[1:] != train.x.shape[1:]:
        raise InputError(f"Training examples have the shape {train.x.shape[1:]}, but test ones {test.x.shape[1:]}.")
    x, y = np.concatenate([pool.x[:] for pool in pools]), np.concatenate([pool.y for pool in pools])
    if (y == UNLABELED).any():
        raise InputError("Every example needs a label: compare hides labels by itself.")
    classes, y = np.unique(y, return_inverse=True)
    names = tuple(train.class_names[n] if train.class_names else str(n) for n in classes)
    return Dataset(x, y, np.arange(len(y)) >= len(train), names, tuple(file for pool in pools for file in pool.files))


def _with_test_split(data: Dataset) -> Dataset:
    """The same split in every run, whatever its seeds."""
    order, is_test = np.random.default_rng(0).permutation(len(data.y)), np.zeros(len(data.y), bool)
    for label in range(len(data.class_names)):
        members = order[data.y[order] == label]
        is_test[members[: max(1, round(TEST_SHARE * len(members)))]] = True
    return replace(data, is_test=is_test)
