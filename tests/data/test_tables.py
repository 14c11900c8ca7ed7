import csv
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kerasssl.data.listing import class_name, class_names
from kerasssl.data.tables import read_labels, write_labels, write_table
from kerasssl.errors import InputError

CLEAN = "file,label\nimg/é.png,007\nimg/b.png,NA\nimg/c.png,\n"


@pytest.fixture
def read(tmp_path, paint):
    for name in "ébc":
        paint(f"img/{name}.png", 0)

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return {Path(file).name: label for file, label in read_labels(tmp_path / "labels.csv").items()}

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My labels; May, 2024\n\n" + CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("file,label", " File Name ,LABEL"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("img/b.png", "IMG\\B.PNG"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + "img/b.png,\n./img/b.png,NA",
        "label,note,file\n007,x,img/é.png\nNA,,img/b.png\n,,img/c.png\n",
    ],
)
def test_spreadsheet_habits_change_nothing(read, text):
    assert read(text) == {"é.png": "007", "b.png": "NA", "c.png": ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("img/b.png,cat\n", "no header row"),
        ("file,label\n", "no rows"),
        ("path,image,label\n", "'path' and 'image'"),
        (CLEAN + "img/z.png,cat", "line 5: there is no file 'img/z.png'"),
        (CLEAN + ",cat", "line 5: the label 'cat' names no file"),
        (CLEAN + "img/b.png,cat", "both 'NA' and 'cat'"),
        (CLEAN + "img/c.png,dog, big", "line 5: more cells"),
        (CLEAN + "img/c.png,-1", "-1 is ambiguous"),
        (CLEAN + "img/c.png,-1.0", "-1 is ambiguous"),
        (CLEAN.replace("007", '"007'), "quote left open"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_remedy(read, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(CLEAN, encoding)


def test_each_part_of_a_path_may_be_stored_as_macos_does(read, paint):
    paint("café/e\u0301te\u0301.png", 0)
    assert read("file,label\ncafé/été.png,e\u0301") == {"e\u0301te\u0301.png": "é"}


def test_a_name_that_could_be_either_of_two_files_is_neither(read, paint):
    paint("img/B.png", 0)
    assert read("file,label\nimg\\B.png,x") == {"B.png": "x"}
    with pytest.raises(InputError, match="there is no file"):
        read("file,label\nimg/b.PNG,x")


@pytest.mark.parametrize(("name", "marked"), [("a.png", False), ("猫.png", True), (os.fsdecode(b"caf\xe9.png"), True)])
def test_a_table_to_fill_in_tells_excel_its_encoding_and_reads_back(tmp_path, paint, name, marked):
    write_labels(tmp_path / "out.csv", labels := {paint(name, 0): ""})
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufeff") == marked
    assert read_labels(tmp_path / "out.csv") == labels


def test_labels_that_differ_only_in_case_are_refused():
    with pytest.raises(InputError, match="'Cat' and 'cat'"):
        class_names({"a": "cat", "b": "Cat"})
    for other in ("big\N{NO-BREAK SPACE}cat", "big cat\N{ZERO WIDTH SPACE}"):
        with pytest.raises(InputError, match="Spell them alike"):
            class_names({"a": "big cat", "b": other})


NAMES = st.text("'\"=+-@,; é1a<", min_size=1, max_size=6)


@given(NAMES, NAMES.map(class_name))
@example("=cmd", "-1")
@example("'=a", "'+b")
@example(" a", "'a")
def test_names_are_no_formulas_and_survive_the_round_trip(name, label):
    with tempfile.TemporaryDirectory() as folder:
        file, table = Path(folder, name), Path(folder, "out.csv")
        file.touch()
        write_table(table, ["file", "label"], [(str(file), label)])
        cells = [cell for row in csv.reader(table.read_text("utf-8").splitlines()) for cell in row]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
        assert read_labels(table) == {str(file): label}
