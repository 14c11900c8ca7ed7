import pytest

from kerasssl.errors import InputError
from kerasssl.workflow import runs

JOB = {"seed": 0, "data": "abc"}


def interrupt(out):
    with pytest.raises(KeyboardInterrupt), runs.claimed(out, JOB):
        (out / runs.WORKSPACE / "checkpoint").write_text("step 5")
        raise KeyboardInterrupt


def test_an_interrupted_run_resumes_and_then_is_closed(tmp_path):
    interrupt(tmp_path)
    with pytest.raises(InputError, match="not finished"):
        runs.read_record(tmp_path)
    (tmp_path / ".partial-1").mkdir()
    with runs.claimed(tmp_path, JOB):
        assert (tmp_path / runs.WORKSPACE / "checkpoint").read_text() == "step 5"
        runs.finish(tmp_path, {"accuracy": 0.5})
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]
    assert runs.read_record(tmp_path) == {"format_version": 1, "accuracy": 0.5}
    with pytest.raises(InputError, match="finished run"), runs.claimed(tmp_path, JOB):
        pass


@pytest.mark.parametrize(("change", "message"), [({"seed": 1}, "seed was 0"), ({"data": "xyz"}, "other data")])
def test_another_job_is_refused_and_destroys_nothing(tmp_path, change, message):
    interrupt(tmp_path)
    with pytest.raises(InputError, match=message), runs.claimed(tmp_path, JOB | change):
        pass
    assert (tmp_path / runs.WORKSPACE / "checkpoint").exists()


def test_a_job_that_was_stopped_with_nothing_to_lose_gives_way_to_another(tmp_path):
    with pytest.raises(KeyboardInterrupt), runs.claimed(tmp_path, JOB | {"seed": 1}):
        raise KeyboardInterrupt
    interrupt(tmp_path)
    with pytest.raises(InputError, match="seed was 0"), runs.claimed(tmp_path, JOB | {"seed": 1}):
        pass


def test_a_second_writer_is_refused(tmp_path):
    with runs.claimed(tmp_path, JOB), pytest.raises(InputError, match="Another"), runs.claimed(tmp_path, JOB):
        pass


@pytest.mark.parametrize("checkpointed", [False, True])
def test_a_failure_leaves_a_folder_only_if_there_is_work_to_resume(tmp_path, checkpointed):
    out = tmp_path / "run"
    if checkpointed:
        interrupt(out)
    with pytest.raises(OSError, match="full"), runs.claimed(out, JOB):
        raise OSError("The disk is full")
    assert out.exists() == checkpointed


@pytest.mark.parametrize(("content", "message"), [('{"format_version": 2}', "version 2"), ("{", "damaged")])
def test_an_unreadable_record_is_refused(tmp_path, content, message):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(InputError, match=message):
        runs.read_record(tmp_path)
