"""Which image files there are, and what each is labeled. Nothing is decoded here."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from kerasssl.data.images import PathLike, has_image_suffix, is_image
from kerasssl.errors import InputError
from kerasssl.progress import say

Labels = dict[str, str]  # file -> class name, or "" where it has no label

MAX_CLASSES = 10_000
SYSTEM_NAMES = {
    *("__macosx", "__pycache__", "@eadir", "#recycle", "lost+found"),
    *("$recycle.bin", "system volume information", "thumbs.db"),
}


def list_images(path: PathLike) -> list[str]:
    """The images below a folder, at any depth and in a fixed order. Links are followed, to each file once."""
    return list(_walk(str(_existing_folder(path)), set()))


def class_folders(path: PathLike, ignore: Iterable[PathLike] = ()) -> Labels:
    """The images in each subfolder, labeled with its name. The folders in `ignore` are no classes."""
    folder = _existing_folder(path)
    ignored = {os.path.realpath(Path(other).expanduser()) for other in (*ignore, folder)}
    entries = [folder / entry.name for entry in _entries(str(folder)) if os.path.realpath(entry) not in ignored]
    labels: Labels = {}
    for entry in filter(Path.is_dir, entries):
        if not (files := _walk(str(entry), set(ignored))):
            raise InputError(f"The class folder {entry} has no images. Add some, or remove it.")
        labels |= dict.fromkeys(files, class_name(entry.name))
    if not labels:
        raise InputError(f"{folder} has no class folders. Put the images of each class in a subfolder named after it.")
    if loose := [entry for entry in entries if entry.is_file() and is_image(entry)]:
        say(f"{len(loose):,} image(s) in {folder} are in no class folder and have no label, such as {loose[0].name}.")
    return labels


def with_pool(labels: Labels, pool: PathLike | None) -> Labels:
    """Add the images below `pool` as unlabeled, except those that are listed already."""
    if pool is None:
        return labels
    if not (files := _walk(str(_existing_folder(pool)), set())):
        raise InputError(f"There are no images in {pool}, so there is no unlabeled data.")
    listed = {os.path.realpath(file) for file in labels}
    return labels | {file: "" for file, real in files.items() if real not in listed}


def class_name(text: str) -> str:
    """One spelling of a name, whether it was typed in a spreadsheet or stored by macOS."""
    return unicodedata.normalize("NFC", text).strip()


def class_names(labels: Labels) -> tuple[str, ...]:
    """The classes, sorted. Names that differ only in letter case, spacing or invisible marks are refused."""
    names: dict[str, str] = {}
    for name in sorted(set(labels.values()) - {""}):
        seen = "".join(filter(str.isprintable, " ".join(name.casefold().split())))
        if (other := names.setdefault(seen, name)) != name:
            raise InputError(f"The labels {other!r} and {name!r} differ only in case or spacing. Spell them alike.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"There are {len(names):,} classes; the limit is {MAX_CLASSES:,}.")
    return tuple(names.values())


def _existing_folder(path: PathLike) -> Path:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise InputError(f"{path} is not a folder." if folder.exists() else f"{path} does not exist.")
    return folder


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_NAMES]


def _walk(folder: str, seen: set[str]) -> dict[str, str]:
    """The images below a folder, each with its real path. A real path that is in `seen` is passed over."""
    seen.add(here := os.path.realpath(folder))
    found: dict[str, str] = {}
    for entry in _entries(folder):
        path, linked = entry.name if folder == os.curdir else entry.path, entry.is_symlink()
        if (real := os.path.realpath(path) if linked else os.path.join(here, entry.name)) in seen:  # noqa: PTH118
            continue
        seen.add(real)
        if linked and not os.path.exists(real):  # noqa: PTH110 (Path.exists raises where it may not look)
            found |= {path: real} if has_image_suffix(path) else {}  # the reader then names it as skipped
        elif entry.is_dir():
            found |= _walk(path, seen)
        elif entry.is_file() and is_image(path):
            found[path] = real
    return found
