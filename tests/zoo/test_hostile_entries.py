"""A damaged or hostile entry is refused with one line, and nothing in it runs."""

import json
import os

import keras
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kerasssl import InputError, zoo
from kerasssl.workflow.zoo.verify import verify
from kerasssl.zoo.card import MOST_CARD_BYTES, Card, parse_card
from kerasssl.zoo.describing import model_card

FILE = {"sha256": "0" * 64, "bytes": 1}


def refused(entry, message, action=zoo.load):
    with pytest.raises(InputError, match=message) as raised:
        action(entry.path)
    assert str(raised.value).isprintable()


def last_layer(config):
    return config["config"]["layers"][-1]


@pytest.mark.parametrize("name", ["network.json", "network.safetensors", "reference.safetensors"])
def test_one_changed_bit_is_found_in_any_file(entry, name):
    content = bytearray((entry.path / name).read_bytes())
    content[-2] ^= 1
    (entry.path / name).write_bytes(content)
    refused(entry, f"{name} does not have the SHA-256")
    (entry.path / name).unlink()
    refused(entry, f"has lost its {name}")
    os.mkfifo(entry.path / name)  # which would never end
    refused(entry, f"has lost its {name}")


@pytest.mark.parametrize(
    "name", ["../network.json", "/tmp/network.json", "a\\..\\network.json", "network.json\n", "x.py"]
)
def test_a_card_names_no_file_but_its_own(entry, name):
    entry.state(files=entry.json("card.json")["files"] | {name: FILE})
    refused(entry, "not valid at 'files'")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2}, "has format version 2; this kerasssl reads version 1"),
        ({"files": {"network.json": FILE}}, "files lacks network.safetensors"),
        ({"files": {"network.json": {"bytes": 1}}}, "'sha256'"),
        ({"name": "../up"}, "'name'"),
        ({"summary": "\x1b]0;a title\x07"}, "'summary'"),
        ({"accuracy": float("nan")}, "'accuracy'"),
        ({"input_shape": [8]}, "cannot have the input_shape"),
        ({"input_shape": [10**6, 10**6, 3]}, "does not take the input"),
        ({"class_names": ["only"]}, "does not have the 1 classes"),
        ({"backbone": {"parts": [{"address": "/home", **FILE}], "detailed": True}}, "'backbone'"),
        ({"backbone": {"parts": [{"address": "hf://a/b@main", **FILE}], "detailed": True}}, "'backbone'"),
        ({"recipe": {"padding": " " * MOST_CARD_BYTES}}, "is larger than"),
    ],
)
def test_a_wrong_card_is_refused(entry, fields, message):
    entry.state(**fields)
    refused(entry, message)


def test_files_above_the_limit_are_refused_unread(entry):
    entry.state(files=entry.json("card.json")["files"] | {"network.safetensors": FILE | {"bytes": 10**12}})
    refused(entry, "the limit is 2,000,000,000")


@pytest.mark.parametrize("content", [b"", b"<html>", b"[]", b"\xff\xfe\x00", b"[" * 10**5], ids=len)
def test_what_is_no_card_is_refused(entry, content):
    (entry.path / "card.json").write_bytes(content)
    refused(entry, "not a JSON object")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    st.sampled_from(sorted(Card.model_fields)),
    st.recursive(st.none() | st.integers() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=3)),
)
def test_any_value_in_a_card_is_refused_or_shown_as_text(entry, field, value):
    try:
        shown = model_card(parse_card(json.dumps(entry.json("card.json") | {field: value}).encode(), "it"))
    except InputError as error:
        shown = str(error)
    assert "\x1b" not in shown and "<" not in shown.replace("\\<", "")


def test_stored_code_does_not_run_even_where_keras_is_told_to_allow_it(entry, tmp_path):
    mark = str(tmp_path / "ran")
    code = keras.layers.Lambda(lambda x, mark=mark: [open(mark, "w").close(), x][1])  # noqa: PTH123
    config = entry.json("network.json")
    last_layer(config).update(keras.saving.serialize_keras_object(code))
    entry.forge("network.json", config)
    with keras.src.saving.serialization_lib.SafeModeScope(False):
        refused(entry, "only plain Keras layers")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"class_name": "StringLookup"},  # its vocabulary may be a local file
        {"class_name": "TFSMLayer"},
        {"class_name": "TorchModuleWrapper"},
        {"class_name": "get", "module": "keras.initializers"},
        {"class_name": "BertBackbone", "module": "keras_hub.models"},
        {"module": None},  # Keras's reader of old files
        {"registered_name": "kerasssl>FixMatch"},
        {"config": {"activation": {"class_name": "function", "module": "keras.utils", "config": "set_random_seed"}}},
    ],
)
def test_only_plain_layers_are_built(entry, change):
    config = entry.json("network.json")
    last_layer(config).update(change)
    entry.forge("network.json", config)
    refused(entry, "only plain Keras layers")


def test_a_layer_gets_no_memory_beyond_the_stored_weights(entry):
    original, config = entry.json("network.json"), entry.json("network.json")
    last_layer(config)["config"]["units"] = 10**13
    entry.forge("network.json", config)
    refused(entry, "do not have the shapes")
    entry.forge("network.json", original)
    assert zoo.load(entry.path).predict_on_batch(np.zeros((1, 8, 8, 3))).shape == (1, 2)


@pytest.mark.parametrize("name", ["network.json", "network.safetensors"])
@pytest.mark.parametrize("content", [b"{}", b"\xff" * 9])
def test_what_is_no_network_is_refused(entry, name, content):
    entry.forge(name, content)
    refused(entry, "cannot be loaded")


@pytest.mark.parametrize("change", [{"method": "FixMatch"}, {"settings": {"n_layers": 10**9}}, {"features": 10**13}])
def test_a_graph_entry_builds_only_a_graph_network_of_its_weights(graph_entry, change):
    graph_entry.forge("network.json", graph_entry.json("network.json") | change)
    refused(graph_entry, "cannot be loaded")


def test_verify_finds_weights_that_match_their_hash_but_not_the_reference(entry):
    weights = (entry.path / "network.safetensors").read_bytes()
    entry.forge("network.safetensors", weights[:-200] + bytes(200))
    refused(entry, "reference input is .* off", verify)
    entry.forge("reference.safetensors", b"none")
    refused(entry, "cannot be run on its reference input", verify)
