import shutil
from dataclasses import replace

import pytest
from PIL import Image

from kerasssl import registry
from kerasssl.data.cache import cached_pixels
from kerasssl.errors import InputError
from kerasssl.workflow import runs
from kerasssl.workflow.inputs import gather, tell_overlaps
from kerasssl.workflow.settings import Settings


@pytest.fixture
def settings(task):
    return Settings(task / "labeled", task / "pool", task / "test")


def gathered(settings):
    return gather(settings, settings.labeled / "run")


def test_a_pool_that_holds_everything_trains_on_no_test_image(task, settings):
    apart, together = gathered(settings), gathered(replace(settings, unlabeled=task))
    assert together.training == apart.training and together.test == apart.test
    assert together.fingerprint() == gathered(replace(settings, test=None)).fingerprint()


def test_copies_of_test_images_are_kept_apart_and_reported(task, settings):
    pooled = shutil.copy(task / "test/dark/0.png", task / "pool/copy.png")
    shutil.copy(task / "test/dark/1.png", task / "labeled/=light/copy.png")
    inputs = gathered(settings)
    assert str(pooled) in inputs.pool and str(pooled) not in inputs.training
    assert str(task / "test/dark/1.png") not in inputs.test
    assert not {inputs.digests[file] for file in inputs.training} & {inputs.digests[file] for file in inputs.test}
    assert [len(lines) for lines in inputs.findings.values()] == [1, 1, 1]


def test_a_labeled_picture_that_was_saved_again_as_a_test_picture_is_found(task, settings):
    Image.open(task / "labeled/dark/0.png").save(task / "test/dark/lossless.tif")
    Image.open(task / "labeled/dark/1.png").save(task / "test/dark/lossy.jpg", quality=98, subsampling=0)
    inputs = gathered(settings)
    assert str(task / "test/dark/lossless.tif") not in inputs.test and str(task / "test/dark/lossy.jpg") in inputs.test
    assert list(inputs.findings.values()) == [
        [f"{task}/test/dark/lossless.tif = {task}/labeled/dark/0.png"],
        [f"{task}/test/dark/lossy.jpg = {task}/labeled/dark/1.png"],
    ]


def test_a_test_picture_that_was_saved_again_into_the_pool_is_not_trained_on(task, settings):
    Image.open(task / "test/dark/0.png").save(again := task / "pool/again.bmp")
    inputs = gathered(settings)
    apart = inputs.kept_apart(cached_pixels(inputs.files, 4))
    assert inputs.training.keys() - apart.training.keys() == {str(again)} and apart.pool == inputs.pool
    assert list(apart.findings.values()) == [[f"{again} = {task}/test/dark/0.png"]]


def test_scoring_a_run_on_its_own_labeled_pictures_is_reported(task, settings, tmp_path, capsys):
    runs.finish(tmp_path / "run", {"settings": settings.as_json()})
    test = gathered(settings).test
    tell_overlaps(test, tmp_path / "run")
    tell_overlaps(test, tmp_path / "model.onnx")
    assert not capsys.readouterr().err
    copy = shutil.copy(task / "labeled/dark/0.png", task / "test/=light/copy.png")
    tell_overlaps(test | {str(copy): "=light"}, tmp_path / "run")
    told = capsys.readouterr().err
    assert "two labels (1)" in told and "flatter the score (1)" in told


def test_the_fingerprint_follows_content_and_labels_and_not_the_place(task, settings, tmp_path):
    before = gathered(settings).fingerprint()
    moved = shutil.copytree(task, tmp_path / "moved")
    there = Settings(moved / "labeled", moved / "pool")
    assert gathered(there).fingerprint() == before
    (moved / "labeled/dark").rename(moved / "labeled/dusk")
    shutil.copy(task / "pool/0.png", task / "pool/1.png")
    assert len({before, gathered(there).fingerprint(), gathered(settings).fingerprint()}) == 3


def test_only_the_baseline_needs_no_pool(settings):
    assert gathered(replace(settings, unlabeled=None, method="supervised")).pool == {}
    with pytest.raises(InputError, match="no unlabeled data"):
        gathered(replace(settings, unlabeled=None))


def test_a_test_set_that_is_the_training_set_is_refused(settings):
    with pytest.raises(InputError, match="also a labeled training image"):
        gathered(replace(settings, test=settings.labeled))


def test_methods_that_cannot_do_the_job_are_refused(settings, monkeypatch):
    monkeypatch.setitem(registry.ALL, "Encode", registry.Entry("Encode", "a.b", "", takes="encoder"))
    monkeypatch.setitem(registry.ALL, "Rotate", registry.Entry("Rotate", "a.b", "", inputs="images"))
    with pytest.raises(InputError, match="trains an encoder"):
        replace(settings, method="Encode")
    with pytest.raises(InputError, match="needs pixels"):
        replace(settings, method="Rotate")
    assert replace(settings, method="Rotate", backbone="convnet").entry.name == "Rotate"
