import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from kerasssl.data import from_csv, from_folder, listing
from kerasssl.errors import InputError


def contents(pool):
    """Each example as (shade, class name)."""
    names = [*pool.class_names, None]
    return sorted((int(x[0, 0, 0]), names[y]) for x, y in zip(pool.x[:], pool.y, strict=True))


@pytest.fixture
def labeled(tmp_path, paint):
    paint("data/labeled/cat/a.png", 1)
    paint("data/labeled/cat/deep/b.JPG", 2)
    paint("data/labeled/dog/no-extension", 3)
    return tmp_path / "data/labeled"


LABELED = [(1, "cat"), (2, "cat"), (3, "dog")]


def test_class_folders_and_a_nested_pool_load_as_rgb(tmp_path, paint, labeled):
    paint("pool/2020/may/x.png", 4)
    pool = from_folder(labeled, tmp_path / "pool")
    assert contents(pool) == [*LABELED, (4, None)]
    assert pool.x.shape == (4, 6, 8, 3) and pool.x.dtype == "uint8" and pool.y.dtype == "int32"
    assert from_folder(labeled, image_size=(5, 7)).x[0].shape == (5, 7, 3)


def test_system_files_are_no_images_and_no_classes(paint, labeled):
    for name in ["cat/._a.png", "cat/Thumbs.db", "__MACOSX/cat/a.png", ".ipynb_checkpoints/a.png", "dog/@eaDir/t.png"]:
        paint(f"data/labeled/{name}", 9)
    (labeled / "cat/notes.txt").write_text("Photos from May")
    pool = from_folder(labeled)
    assert contents(pool) == LABELED and pool.skipped == ()


@pytest.mark.parametrize("pool", ["data", "data/labeled/rest"])
def test_a_pool_around_or_inside_the_labeled_folder_repeats_nothing(tmp_path, paint, labeled, pool):
    paint(f"{pool}/x.png", 4)
    paint(f"{pool}/copy-of-a.png", 1)
    assert contents(from_folder(labeled, tmp_path / pool)) == [*LABELED, (4, None)]


def test_links_are_followed_once(tmp_path, paint, labeled):
    paint("elsewhere/x.png", 4)
    (tmp_path / "pool").mkdir()
    for name, target in {"a": "elsewhere", "b": "elsewhere", "loop": "pool", "gone.png": "nothing"}.items():
        (tmp_path / "pool" / name).symlink_to(tmp_path / target)
    pool = from_folder(labeled, tmp_path / "pool")
    assert contents(pool) == [*LABELED, (4, None)]
    assert len(pool.skipped) == 1 and "gone.png" in pool.skipped[0]


def test_damaged_and_twice_labeled_pictures_are_named(paint, labeled, capsys):
    (labeled / "cat/broken.jpg").write_bytes(b"")
    paint("data/labeled/dog/again.png", 1)
    assert len(from_folder(labeled)) == 4
    told = capsys.readouterr().err
    assert "Skipped files (1)" in told and "broken.jpg" in told and "again.png (dog)" in told


def test_a_picture_saved_again_under_another_label_is_named_and_a_marked_one_is_not(labeled, capsys):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), "uint8")).resize((400, 300))
    photo.save(labeled / "cat/photo.png")
    photo.save(labeled / "dog/lossless.bmp")
    photo.resize((200, 150)).save(labeled / "dog/small.jpg")
    photo.paste("white", (100, 100, 110, 110))
    photo.save(labeled / "dog/marked.png")
    from_folder(labeled)
    told = capsys.readouterr().err.splitlines()
    assert len(told) == 3 and "is the same picture as" in told[1] and "lossless.bmp (dog)" in told[1]
    assert "photo.png (cat) looks the same as" in told[2] and "small.jpg (dog)" in told[2]


def test_a_picture_of_a_format_that_is_not_read_is_named(labeled):
    (labeled / "cat/new.JXL").write_bytes(b"\xff\x0a")
    assert from_folder(labeled).skipped == (f"{labeled}/cat/new.JXL: not an image of a known format",)


def test_too_many_classes_are_refused(labeled, monkeypatch):
    monkeypatch.setattr(listing, "MAX_CLASSES", 1)
    with pytest.raises(InputError, match="2 classes; the limit is 1"):
        from_folder(labeled)


def test_a_csv_gives_the_same_pool_as_folders(tmp_path, paint, labeled):
    paint("data/x.png", 4)
    table = tmp_path / "data/labels.csv"
    rows = ["labeled/dog/no-extension,dog", "labeled/cat/a.png,cat", "labeled/cat/deep/b.JPG,cat", "x.png,"]
    table.write_text("\n".join(["file,label", *rows]))
    assert contents(from_csv(table, tmp_path / "data")) == [*LABELED, (4, None)]


def test_unusable_folders_are_refused_by_cause(tmp_path, paint, labeled):
    with pytest.raises(InputError, match="does not exist"):
        from_folder(tmp_path / "missing")
    with pytest.raises(InputError, match="no class folders"):
        from_folder(labeled / "dog")
    (labeled / "bird").mkdir()
    with pytest.raises(InputError, match="bird has no images"):
        from_folder(labeled)
    (labeled / "bird/a.png").write_text("no")
    with pytest.raises(InputError, match="No image of the class 'bird'"):
        from_folder(labeled)


def test_the_loaders_import_no_backend():
    code = "import sys, kerasssl.data; print(sorted({'keras', 'tensorflow'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
