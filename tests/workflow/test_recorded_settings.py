from pathlib import Path

from kerasssl.workflow.settings import Settings


def test_an_address_is_recorded_without_its_password_or_token():
    address, pin = "https://me:secret@example.org/entry?token=secret", "#sha256=" + "0" * 64
    recorded = Settings(Path("labeled"), teacher=Path(address), backbone=address + pin).as_json()
    assert recorded["teacher"] == "https://example.org/entry" and recorded["backbone"] == recorded["teacher"] + pin
    assert Path(recorded["labeled"]).is_absolute()


def test_a_bundled_teacher_is_recorded_by_its_name():
    assert Settings(None, teacher=Path("mnist-uda")).as_json()["teacher"] == "mnist-uda"
