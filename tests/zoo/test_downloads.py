"""Entries at an address, on a server of the test's own."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import entry_server
import huggingface_hub.constants
import numpy as np
import pytest
import trustme

from kerasssl import InputError, zoo
from kerasssl.data import cache_files
from kerasssl.data.cache_files import cache_folder
from kerasssl.networks import load_backbone
from kerasssl.networks.names import is_zoo_entry

WEIGHTS = "/entry/network.safetensors"


@pytest.fixture
def server(monkeypatch, tmp_path):
    with entry_server.as_hub(monkeypatch, tmp_path / "hub") as server:
        yield server


def test_an_entry_is_downloaded_once_and_then_works_offline(server, entry, capsys):
    address, image = server.offer(entry.path), np.ones((1, 8, 8, 3))
    np.testing.assert_array_equal(zoo.load(address)(image), zoo.load(entry.path)(image))
    for same in (f"{address}/", f"{address}/card.json", Path(address)):
        assert zoo.find(same).digest == zoo.find(entry.path).digest
    assert server.asked.count(WEIGHTS) == 1 and not any(server.tokens)
    server.stop()
    assert zoo.find(address).card == zoo.info(entry.path)
    assert "the copy in the cache" in capsys.readouterr().err


def test_info_downloads_the_card_alone(server, entry):
    assert zoo.info(server.offer(entry.path)).class_names == zoo.info(entry.path).class_names
    assert server.asked == ["/entry/card.json"]


def test_progress_counts_every_byte(server, entry, monkeypatch, capsys):
    monkeypatch.setattr("kerasssl.progress.FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr("kerasssl.progress.LINE_SECONDS", 0)
    total = zoo.find(server.offer(entry.path)).card.bytes
    assert f"{total:,}/{total:,}" in capsys.readouterr().err


def test_a_new_version_is_noticed_unless_the_address_pins_the_old_one(server, entry):
    old = zoo.find(address := server.offer(entry.path))
    entry.state(summary="Newer.")
    server.offer(entry.path)
    assert zoo.find(address).card.summary == "Newer."
    server.asked.clear()
    assert zoo.find(f"{address}#sha256={old.digest}") == old and not server.asked
    with pytest.raises(InputError, match="SHA-256 that the address states"):
        zoo.find(f"{address}#sha256={'0' * 64}")


def endless(handler, moved_to=None):
    handler.send_response(302 if moved_to else 200)
    handler.send_header("Location", moved_to)
    handler.end_headers()
    with suppress(OSError):
        while True:
            handler.wfile.write(bytes(2**16))


@pytest.mark.parametrize(
    ("path", "fault", "message"),
    [
        (WEIGHTS, lambda good: good[:-1] + bytes([good[-1] ^ 1]), "does not have the SHA-256"),
        (WEIGHTS, lambda good: good[:100], "does not have the SHA-256"),
        (WEIGHTS, lambda good: good + b"!", "does not have the SHA-256"),
        (WEIGHTS, lambda good: lambda to: to.answer(200, good[:100], {"Content-Length": len(good)}), "Cannot download"),
        (WEIGHTS, lambda good: endless, "does not have the SHA-256"),
        (WEIGHTS, lambda good: lambda to: endless(to, "/gone"), "no network.safetensors at .* 404"),
        (WEIGHTS, lambda good: None, "no network.safetensors at .* 404"),
        (WEIGHTS, lambda good: lambda to: to.answer(503), "503"),
        ("/entry/card.json", lambda good: endless, "is larger than"),
        ("/entry/card.json", lambda good: good[:100], "not a JSON object"),
        ("/entry/card.json", lambda good: good.replace(b'"network.json"', b'"../network.json"'), "not valid"),
    ],
)
def test_a_cut_or_altered_download_leaves_nothing_in_the_cache(server, entry, path, fault, message):
    address = server.offer(entry.path)
    server.files[path] = fault(server.files[path])
    with pytest.raises(InputError, match=message):
        zoo.find(address)
    assert not list(cache_folder().rglob("*"))
    assert zoo.find(server.offer(entry.path)).card == zoo.info(entry.path)


def test_a_damaged_cache_is_downloaded_again(server, entry):
    weights = zoo.find(address := server.offer(entry.path)).path / "network.safetensors"
    for path in (weights, *cache_folder().glob("*.latest")):
        path.write_bytes(b"\xff" * path.stat().st_size)
    assert zoo.find(address).read("network.safetensors") == server.files[WEIGHTS] and server.asked.count(WEIGHTS) == 2


def test_a_read_only_cache_serves_offline(server, entry, monkeypatch):
    found = zoo.find(address := server.offer(entry.path))
    server.stop()
    monkeypatch.setattr(cache_files, "_is_writable", lambda folder: False)
    assert zoo.find(address) == found and cache_folder() not in found.path.parents


def test_several_downloads_at_once_all_get_the_entry(server, entry):
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(zoo.find, [server.offer(entry.path)] * 4))
    assert {each.checked().digest for each in found} == {zoo.find(entry.path).digest}


def test_https_needs_a_trusted_certificate_and_is_never_left(server, entry, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with entry_server.serving(monkeypatch, context) as secure, authority.cert_pem.tempfile() as certificate:
        with pytest.raises(InputError, match="SSLError"):
            zoo.find(address := secure.offer(entry.path))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
        assert zoo.find(address).card == zoo.info(entry.path)
        plain = {"Location": f"{server.offer(entry.path)}/card.json"}
        secure.files["/entry/card.json"] = lambda to: to.answer(302, headers=plain)
        with pytest.raises(InputError, match="redirects"):
            zoo.find(address)
    assert not server.asked


def test_plain_http_to_another_host_needs_the_cards_hash(server, entry, monkeypatch):
    monkeypatch.setattr("kerasssl.zoo.download.LOOPBACK", ())
    with pytest.raises(InputError, match="could be altered"):
        zoo.find(address := server.offer(entry.path))
    assert not server.asked
    assert zoo.find(f"{address}#sha256={zoo.find(entry.path).digest}").card == zoo.info(entry.path)


def test_messages_keep_the_secrets_of_an_address(server):
    with pytest.raises(InputError, match="404") as raised:
        zoo.find(f"{server.url.replace('//', '//me:secret@')}/entry?token=secret")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("address", ["hf://one", "hf://a/b/c", "hf://../b", "hf://a/b#md5=1", "https://[", "https://"])
def test_a_wrong_address_is_refused(server, address):
    with pytest.raises(InputError):
        zoo.find(address)
    assert not server.asked


def test_the_hub_gets_the_token_and_its_storage_does_not(server, entry, monkeypatch):
    server.offer(entry.path, "/me/pets/resolve/v1")
    with entry_server.serving(monkeypatch) as storage:
        elsewhere = {"Location": f"{storage.offer(entry.path)}/network.safetensors"}
        server.files["/me/pets/resolve/v1/network.safetensors"] = lambda to: to.answer(302, headers=elsewhere)
        assert zoo.find("hf://me/pets@v1").card == zoo.info(entry.path)
    assert server.tokens[-1] == f"Bearer {entry_server.TOKEN}" and storage.tokens == [None]

    server.asked.clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert load_backbone("hf://me/pets@v1").key == load_backbone(entry.path).key and not server.asked


def test_a_backbone_on_the_hub_is_an_entry_if_it_has_a_card(server, entry):
    server.offer(entry.path, "/me/pets/resolve/main")
    assert is_zoo_entry("hf://me/pets") and not is_zoo_entry("hf://me/dinov2")
