import json

import pytest

from kerasssl import InputError, cluster
from kerasssl.workflow import devices


@pytest.mark.parametrize(
    ("capability", "replicas", "images", "bfloat16", "expected"),
    [
        (None, 1, True, True, ("mixed_bfloat16", False)),
        (None, 1, True, False, ("float32", False)),
        (None, 1, False, True, ("float32", False)),
        (6, 1, True, True, ("float32", True)),
        (7, 1, True, True, ("mixed_float16", True)),
        (9, 4, True, False, ("mixed_bfloat16", False)),
    ],
)
def test_the_set_up_suits_the_hardware(capability, replicas, images, bfloat16, expected, monkeypatch):
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: bfloat16)
    setup = devices.choose(capability, replicas, images)
    assert (setup.policy, setup.jit_compile) == expected
    assert replicas == 1 or setup.steps_per_execution == 1


@pytest.mark.parametrize(
    ("roles", "task", "chief"),
    [
        (["worker"], ("worker", 0), True),
        (["worker"], ("worker", 1), False),
        (["chief", "worker"], ("worker", 0), False),
    ],
)
def test_one_task_is_the_chief(roles, task, chief, monkeypatch):
    config = {"cluster": {role: ["a:1", "b:1"] for role in roles}, "task": {"type": task[0], "index": task[1]}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert (cluster.is_chief(), cluster.workers()) == (chief, 2 * len(roles))


def test_a_broken_tf_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{cluster")
    with pytest.raises(InputError, match="TF_CONFIG"):
        cluster.workers()
