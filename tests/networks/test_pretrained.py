import shutil
import socket
from pathlib import Path

import huggingface_hub.constants
import keras
import keras_hub
import numpy as np
import presets
import pytest
from scipy.special import erf, softmax

from kerasssl.errors import InputError
from kerasssl.networks import pretrained
from kerasssl.networks.presets import Preset
from kerasssl.networks.pretrained import load_backbone


def pictures(size, count=3):
    return np.random.default_rng(0).integers(0, 256, (count, *size, 3), "uint8")


def normalized(images):
    return ((images / 255 - presets.MEAN) / presets.STD).astype("float32")


def features(model, images):
    return keras.ops.convert_to_numpy(model(images.astype("float32")))


def cosines(first, second):
    return (first * second).sum(axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def reference_dinov2(weights, image):
    """One image through the published weights, in plain NumPy."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T + weights[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    side, corners = presets.PATCH, range(0, presets.SIDE, presets.PATCH)
    patches = np.array([image[i : i + side, j : j + side].transpose(2, 0, 1).ravel() for i in corners for j in corners])
    x = np.concatenate([weights["embeddings.cls_token"][0], linear("embeddings.patch_embeddings.projection", patches)])
    x += weights["embeddings.position_embeddings"][0]
    x = np.concatenate([x[:1], weights["embeddings.register_tokens"][0], x[1:]])
    for block in (f"encoder.layer.{i}" for i in range(presets.DEPTH)):
        parts = [
            linear(f"{block}.attention.attention.{n}", norm(f"{block}.norm1", x)) for n in ("query", "key", "value")
        ]
        heads = zip(*(np.hsplit(part, presets.HEADS) for part in parts), strict=True)
        mixed = np.hstack([softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in heads])
        x = x + weights[f"{block}.layer_scale1.lambda1"] * linear(f"{block}.attention.output.dense", mixed)
        hidden = linear(f"{block}.mlp.fc1", norm(f"{block}.norm2", x))
        hidden *= (1 + erf(hidden / np.sqrt(2))) / 2
        x = x + weights[f"{block}.layer_scale2.lambda1"] * linear(f"{block}.mlp.fc2", hidden)
    x = norm("layernorm", x)
    return np.concatenate([x[0], x[-len(patches) :].mean(axis=0)])


@pytest.mark.parametrize("model_type", ["dinov2", "dinov2_with_registers"])
def test_dinov2_computes_what_its_weights_say(tmp_path, model_type):
    weights = presets.transformer(tmp_path, model_type)
    backbone = load_backbone(tmp_path)
    images = pictures(backbone.image_size)
    expected = [reference_dinov2(weights, image) for image in normalized(images)]
    np.testing.assert_allclose(features(backbone.model, images), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("write", "size", "pool"),
    [
        (presets.transformer, 20, lambda tokens: np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])),
        (lambda folder: presets.transformer(folder, "vit"), None, lambda tokens: tokens[:, 0]),
        (presets.resnet18, None, lambda maps: maps.mean(axis=(1, 2))),
    ],
    ids=["dinov2", "vit", "resnet"],
)
def test_every_family_agrees_with_keras_hub_and_survives_saving(tmp_path, write, size, pool, monkeypatch):
    monkeypatch.setattr("kerasssl.networks.backbone.BATCH_IMAGES", (8, 8))
    write(tmp_path)
    backbone = load_backbone(tmp_path, size)
    images = pictures(backbone.image_size, 9)
    original = keras_hub.models.Backbone.from_preset(str(tmp_path), image_shape=images.shape[1:])
    expected = pool(original.predict_on_batch(keras.tree.pack_sequence_as(original.input, [normalized(images)])))

    backbone.model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(features(reloaded, images), expected, atol=1e-3)
    embedded = backbone.embed(images)
    assert embedded.dtype == np.float32 and cosines(embedded, expected).min() > 0.998
    np.testing.assert_allclose(backbone.embed(images[-1:]), embedded[-1:], atol=1e-5)
    assert backbone.embed(images[:0]).shape == (0, expected.shape[1])
    assert keras.config.dtype_policy().name == "float32"


@pytest.mark.parametrize("model_type", ["dinov2", "dinov2_with_registers"])
def test_dinov2_in_int8_is_near_the_floats_and_blind_to_the_batch(tmp_path, model_type, monkeypatch):
    monkeypatch.setattr("kerasssl.networks.backbone.BATCH_IMAGES", (8, 8))
    monkeypatch.setattr(pretrained, "_fastest_precision", lambda preset: "int8")
    presets.transformer(tmp_path, model_type)
    backbone = load_backbone(tmp_path).detailed
    images = pictures(backbone.image_size, 11)
    images[0], images[1] = 0, 255
    embedded, expected = backbone.embed(images), features(backbone.model, images)
    assert 0 < np.abs(embedded - expected).mean() < 0.03 * expected.std(axis=0).mean()
    np.testing.assert_allclose(backbone.embed(images[5:6]), embedded[5:6], atol=1e-5)
    np.testing.assert_array_equal(load_backbone(tmp_path).detailed.embed(images), embedded)
    assert backbone.embed(images[:0]).shape == (0, backbone.width) and "int8" in backbone.key


@pytest.mark.parametrize(
    ("bfloat16", "width", "precision"), [(True, 384, "int8"), (True, 768, "mixed_bfloat16"), (False, 384, "float32")]
)
def test_int8_is_only_for_the_dinov2_and_the_cpus_that_it_was_measured_on(monkeypatch, bfloat16, width, precision):
    monkeypatch.setattr(pretrained, "cpu_has_bfloat16", lambda: bfloat16)
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])

    assert pretrained.Dinov2(Preset(Path(), "dinov2", (224, 224), 14, width, [], []), (224, 224)).precision == precision


def test_fine_tuning_moves_every_weight_and_is_saved_but_leaves_embed_alone(tmp_path):
    presets.transformer(tmp_path)
    backbone = load_backbone(tmp_path, 8)
    images = pictures(backbone.image_size, 4)
    before = backbone.model.get_weights()
    network = keras.Sequential([keras.Input((8, 8, 3)), backbone.model, keras.layers.Dense(2)])
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), run_eagerly=True)
    network.fit(images.astype("float32"), np.arange(4) % 2, epochs=2, verbose=0)
    moved = [not np.array_equal(*pair) for pair in zip(before, backbone.model.get_weights(), strict=True)]
    assert sum(moved) >= len(moved) - presets.DEPTH  # a key's bias cancels in the softmax

    network.save(tmp_path / "tuned.keras")
    reloaded = keras.saving.load_model(tmp_path / "tuned.keras")
    np.testing.assert_array_equal(features(reloaded, images), features(network, images))
    np.testing.assert_array_equal(backbone.embed(images), load_backbone(tmp_path, 8).embed(images))


def test_the_key_follows_weights_size_and_precision_but_not_the_place(tmp_path, monkeypatch):
    presets.transformer(tmp_path / "a")
    presets.transformer(tmp_path / "b", seed=1)
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    keys = [load_backbone(tmp_path / "a").key, load_backbone(tmp_path / "b").key, load_backbone(tmp_path / "a", 8).key]
    assert load_backbone(tmp_path / "copy").key == keys[0]
    monkeypatch.setattr(pretrained, "_fastest_precision", lambda preset: "mixed_float16")
    assert len({*keys, load_backbone(tmp_path / "a").key}) == 4


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """An empty cache, and a Hub at a loopback port where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
        yield tmp_path


def test_without_a_network_the_offline_choices_are_named(offline_hub):
    with pytest.raises(
        InputError, match=r"Cannot download hf://facebook/dinov2-small.*local folder.*convnet\|mlp"
    ) as e:
        load_backbone("dinov2-small")
    assert "\n" not in str(e.value)


def test_a_downloaded_backbone_works_offline_unless_the_download_was_cut(offline_hub):
    repository, commit = offline_hub / "models--facebook--dinov2-small", "a" * 40
    presets.transformer(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    assert load_backbone("dinov2-small").key == load_backbone("hf://facebook/dinov2-small").key
    presets.transformer(repository / "snapshots" / ("b" * 40), seed=1)
    pinned = [load_backbone(f"hf://facebook/dinov2-small@{letter * 40}").key for letter in "ab"]
    assert load_backbone("dinov2-small").key == pinned[0] != pinned[1]

    (repository / "snapshots" / commit / "model.safetensors").unlink()
    with pytest.raises(InputError, match="Cannot download"):
        load_backbone("dinov2-small")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", "cut", "Cannot load"),
        ("preprocessor_config.json", None, "preprocessor_config.json"),
        ("config.json", "{", "Cannot read"),
        ("config.json", '{"model_type": "bert"}', "bert backbone is not supported"),
    ],
)
def test_a_damaged_folder_is_named(tmp_path, file, content, message):
    presets.transformer(tmp_path)
    (tmp_path / file).unlink()
    if content:
        (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        load_backbone(tmp_path).model.summary()


def test_wrong_names_and_sizes_are_refused(tmp_path, offline_hub):
    presets.transformer(tmp_path / "dino")
    presets.transformer(tmp_path / "vit", "vit")
    for name, size, message in [
        ("dinov3-tiny", None, "no backbone 'dinov3-tiny'"),
        ("hf://a/b/c", None, "hf://owner/name"),
        (tmp_path / "dino", 10, "multiple of 4"),
        (tmp_path / "dino", (8, 12), "square"),
        (tmp_path / "dino", 0, "positive"),
        (tmp_path / "vit", 8, "own image size"),
    ]:
        with pytest.raises(InputError, match=message):
            load_backbone(name, size)


def test_two_backbones_stand_side_by_side_and_share_their_caches(tmp_path):
    presets.transformer(tmp_path / "a")
    presets.transformer(tmp_path / "b", "vit")
    both, first = load_backbone(f"{tmp_path / 'a'}, {tmp_path / 'b'}"), load_backbone(tmp_path / "a")
    images = pictures(both.image_size, 3)
    for backbone in (both, both.detailed):
        assert cosines(backbone.embed(images), features(backbone.model, images)).min() > 0.99
    assert both.split == first.width and both.parts[0].key == first.parts[0].key
    np.testing.assert_allclose(both.embed(images)[:, : both.split], keras.utils.normalize(first.embed(images)), 1e-5)
    views = both.detailed.views
    assert sum(views.widths) == both.detailed.width
    assert [sum(shares) for shares in views.mixtures.values()] == pytest.approx([1] * 5)
