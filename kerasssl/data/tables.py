"""`file,label` tables: read as spreadsheets save them, and written so that spreadsheets keep names as text."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from kerasssl.atomic import writing
from kerasssl.data.images import PathLike
from kerasssl.data.listing import Labels, class_name
from kerasssl.errors import InputError

FILE_HEADERS = ("file", "filename", "filepath", "path", "image", "imagepath")
LABEL_HEADERS = ("label", "class", "classname", "category")
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 50
MAX_BYTES = 500_000_000
UNSURE = "(unsure)"  # what `predict` answers below its threshold; it reads back as no label
FORMULA = re.compile(r"'*[=+\-@\s]")  # the quotes in front keep the escape reversible
STRAY_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # how a name that is not Unicode is written


def read_labels(path: PathLike) -> Labels:
    """The files that a CSV names, relative to itself, with their labels. An empty label means unlabeled."""
    table = Path(path).expanduser()
    labels: Labels = {}
    spellings = cache(_spellings)
    for line, name, text in _rows(table):
        where = f"{table}, line {line}"
        if text.strip() in ("-1", "-1.0"):
            raise InputError(f"{where}: -1 is ambiguous. Leave it empty for no label, or write '-1 for a class.")
        if not name.strip():
            raise InputError(f"{where}: the label {text!r} names no file.")
        if (file := _locate(table.parent, name, spellings)) is None:
            raise InputError(f"{where}: there is no file {name.strip()!r}. Paths are relative to the CSV.")
        label, earlier = "" if text.strip() == UNSURE else _unescape(class_name(text)), labels.get(file, "")
        if label and earlier and label != earlier:
            raise InputError(f"{where}: {name.strip()!r} is labeled both {earlier!r} and {label!r}.")
        labels[file] = label or earlier
    if not labels:
        raise InputError(f"{table} has no rows below its header.")
    return labels


def write_labels(path: PathLike, labels: Labels) -> None:
    """Write a table for someone to fill in. Excel garbles names beyond ASCII unless a byte-order mark leads."""
    plain = all(f"{Path(file).absolute()}{label}".isascii() for file, label in labels.items())
    write_table(path, ("file", "label"), labels.items(), "utf-8" if plain else "utf-8-sig")


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[str]], encoding: str = "utf-8") -> None:
    """Write rows that start with a file, in a form that `read_labels` reads back unchanged.

    A file below the table's folder is written relative to it, and any other as an absolute path.
    """
    home = Path(path).parent.resolve()

    @cache
    def written(folder: str) -> str:
        real = Path(folder).resolve()
        return "" if real == home else f"{(real.relative_to(home) if real.is_relative_to(home) else real).as_posix()}/"

    with writing(path) as scratch, scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(columns)
        for file, *cells in rows:
            folder, name = os.path.split(file)
            writer.writerow(f"'{cell}" if FORMULA.match(cell) else cell for cell in (written(folder) + name, *cells))


def _unescape(cell: str) -> str:
    cell = STRAY_BYTE.sub(lambda found: chr(int(found[1], 16)), cell)
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def _locate(folder: Path, cell: str, spellings: Callable[[Path], dict[str, list[str]]]) -> str | None:
    """The file that a cell names: as written, or else as it was before a spreadsheet or another system had it."""
    if os.path.isfile(file := folder / _unescape(cell)):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return str(file)
    file = folder
    for part in Path(_unescape(cell.strip()).replace("\\", "/")).parts:
        alike = spellings(file).get(class_name(part).casefold(), [])
        alike = [name for name in alike if class_name(name) == class_name(part)] or alike
        file /= alike[0] if len(alike) == 1 else part
    return str(file) if os.path.isfile(file) else None  # noqa: PTH113


def _spellings(folder: Path) -> dict[str, list[str]]:
    """The names in a folder, by what Windows and macOS take for the same name."""
    found: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for entry in folder.iterdir():
            found.setdefault(class_name(entry.name).casefold(), []).append(entry.name)
    return found


def _rows(table: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, file cell and label cell of each row below the header."""
    text = _text(table)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in islice(reader, HEADER_WITHIN_ROWS):
                if columns := _columns(table, header):
                    break
            else:
                continue
            for row in reader:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise InputError(
                        f"{table}, line {reader.line_num}: more cells than the header has. "
                        f"Put quotes around a name that contains {delimiter!r}."
                    )
                name, label = (row[column] if column < len(row) else "" for column in columns)
                if "\n" in label.strip():
                    raise InputError(f"{table}, line {reader.line_num}: a label spans lines. Is a quote left open?")
                if (name.strip() or label.strip()) and row != header:
                    yield reader.line_num, name, label
        except csv.Error as error:
            raise InputError(f"{table}, line {reader.line_num}: {error}.") from error
        return
    raise InputError(f"{table} has no header row with the columns 'file' and 'label'.")


def _columns(table: Path, row: list[str]) -> list[int] | None:
    """The positions of the file and the label, if this row is the header."""
    cells = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
    found = [
        [i for i, cell in enumerate(cells) if cell == names[0]] or [i for i, cell in enumerate(cells) if cell in names]
        for names in (FILE_HEADERS, LABEL_HEADERS)
    ]
    if not all(found):
        return None
    for name, positions in zip(("file", "label"), found, strict=True):
        if len(positions) > 1:
            rivals = " and ".join(repr(row[i]) for i in positions)
            raise InputError(f"{table}: the columns {rivals} could each be the {name}. Name just one {name!r}.")
    return [positions[0] for positions in found]


def _text(table: Path) -> str:
    try:
        if table.stat().st_size > MAX_BYTES:
            raise InputError(f"{table} is larger than the limit of {MAX_BYTES // 10**6} MB for a label file.")
        return table.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{table} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"{table} cannot be read: {error.strerror}.") from error
