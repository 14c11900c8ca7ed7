import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kerasssl.data import cache, decoding
from kerasssl.data.cache import cache_folder, cached_embeddings, cached_pixels, embeddings_of_arrays
from kerasssl.errors import InputError


class Embedder:
    def __init__(self):
        self.seen = 0

    def __call__(self, batch):
        self.seen += len(batch)
        return batch.mean(axis=(1, 2))


@pytest.fixture
def files(paint):
    return [paint(f"{shade}.png", shade) for shade in range(40)]


def shades(pool):
    return pool.x[:].reshape(len(pool), -1)[:, 0].tolist()


@pytest.mark.parametrize("index", [3, -1, slice(5, 20, 3), slice(0, 0), [7, 7, 2], np.arange(40) % 3 == 0])
def test_rows_read_like_an_array(files, index):
    expected = np.broadcast_to(np.arange(40, dtype="uint8")[:, None, None, None], (40, 2, 3, 3))
    np.testing.assert_array_equal(cached_pixels(files, (2, 3)).x[index], expected[index], strict=True)


def test_embeddings_follow_content_and_not_names_or_dates(files, paint):
    embed = Embedder()
    assert shades(cached_embeddings(files, "mean", 4, embed)) == list(range(40))
    before = os.stat(files[0])  # noqa: PTH116
    paint("0.png", 200)
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert shades(cached_embeddings([*files[:2], paint("renamed.png", 5)], "mean", 4, embed)) == [200, 1, 5]
    assert embed.seen == 41
    assert not list(cache_folder().glob("pixels*"))


def test_another_backbone_or_size_is_another_cache(files):
    embed = Embedder()
    for key, size in [("a", 4), ("b", 4), ("a", 5), ("a", 4)]:
        cached_embeddings(files, key, size, embed)
    assert embed.seen == 120


WORKER = """
import os, signal, sys
from kerasssl.data import cache
cache.BATCH_IMAGES = 4
def embed(batch):
    if batch.max() >= int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    return batch.mean(axis=(1, 2))
cache.cached_embeddings(sys.argv[2:], "mean", 4, embed)
"""


def test_a_killed_pass_keeps_what_it_finished(files):
    assert subprocess.run([sys.executable, "-c", WORKER, "24", *files]).returncode == -signal.SIGKILL
    embed = Embedder()
    assert shades(cached_embeddings(files, "mean", 4, embed)) == list(range(40))
    assert embed.seen == 16


def test_processes_share_a_cache(files):
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, "999", *files[::step]]) for step in (1, -1, 1)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    embed = Embedder()
    assert shades(cached_embeddings(files, "mean", 4, embed)) == list(range(40))
    assert embed.seen == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"junk" * 500,
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(bytes([7]) * 768, bytes([8]) * 768),
    ],
    ids=["overwritten", "truncated", "flipped bits"],
)
def test_a_damaged_cache_is_rebuilt(files, damage):
    cached_pixels(files, 16)
    [path] = cache_folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert shades(cached_pixels(files, 16)) == list(range(40))


def test_a_cache_deleted_while_in_use_gives_no_wrong_rows(files):
    pool = cached_pixels(files, 4)
    next(cache_folder().iterdir()).unlink()
    with pytest.raises(InputError, match="run again"):
        pool.x[:3]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(page=st.integers(0, 3), offset=st.integers(0, 120) | st.integers(3000, 4095), byte=st.integers(0, 255))
def test_no_damaged_byte_gives_a_wrong_row_or_stops_the_job(files, page, offset, byte):
    shutil.rmtree(cache_folder())
    cached_pixels(files, 8)
    [path] = cache_folder().iterdir()
    with path.open("rb+") as file:
        file.seek(4096 * page + offset)
        file.write(bytes([byte]))
    cached_pixels(files[:39], 8)
    assert shades(cached_pixels(files, 8)) == list(range(40))


def test_a_cache_that_cannot_be_made_stops_nothing(files, monkeypatch, capsys):
    monkeypatch.setenv("KERASSSL_CACHE", files[0])
    assert shades(cached_pixels(files, 4)) == shades(cached_pixels(files, 5)) == list(range(40))
    assert capsys.readouterr().err.count("Set KERASSSL_CACHE") == 1


READ_ONLY = """
import os, sys
from kerasssl.data import cache
def embed(batch):
    print(len(batch))
    return batch.mean(axis=(1, 2))
cache.cached_embeddings(sys.argv[1:31], "mean", 4, embed)
for path in (*cache.cache_folder().iterdir(), cache.cache_folder()):
    path.chmod(0o555)
if os.geteuid() == 0:  # whom no permission stops
    os.setuid(65534)
print(cache.cached_embeddings(sys.argv[1:], "mean", 4, embed).x[:][:, 0].sum())
"""


def test_a_read_only_cache_is_still_read(files):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # which every user can reach
        Path(folder).chmod(0o755)
        command = [sys.executable, "-c", READ_ONLY, *(shutil.copy(file, folder) for file in files)]
        environment = os.environ | {"KERASSSL_CACHE": f"{folder}/cache", "TMPDIR": "/tmp"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, umask=0o022)
    assert done.stdout.split() == ["30", "10", "780.0"] and "cannot be written" in done.stderr


FULL_DISK = """
import resource, sys
from kerasssl.data import cache
cache.BATCH_IMAGES = 4
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
cache.cached_embeddings(sys.argv[1:], "flat", 20, lambda batch: batch.reshape(len(batch), -1))
"""


def test_a_full_disk_is_named_and_keeps_what_was_finished(files):
    done = subprocess.run([sys.executable, "-c", FULL_DISK, *files], capture_output=True, text=True)
    assert "InputError" in done.stderr and "make room" in done.stderr
    seen = []
    pool = cached_embeddings(files, "flat", 20, lambda batch: seen.extend(batch) or batch.reshape(len(batch), -1))
    assert shades(pool) == list(range(40)) and 0 < len(seen) < 30


def test_a_new_store_evicts_only_stores_that_were_long_unused(files):
    for size in (4, 5):
        cached_pixels(files, size)
    cached_embeddings(files, "mean", 4, Embedder())
    for name in ("embeddings-voyage", "pixels-video", "arrays-2024"):  # the user's own
        (cache_folder() / f"{name}.sqlite").touch()
    for path in cache_folder().iterdir():
        os.utime(path, (time.time() - 100 * 24 * 3600,) * 2)
    for size in (5, 6):
        cached_pixels(files, size)
    kept = {path.stem.rpartition("-")[2] for path in cache_folder().iterdir()}
    assert kept == {"voyage", "video", "2024", "5x5", "6x6"}


@pytest.mark.parametrize("channels", [(), (1,), (3,)])
def test_arrays_are_embedded_once(channels):
    images, embed = np.stack([np.full((5, 6, *channels), shade, "uint8") for shade in (7, 9, 7, 3)]), Embedder()
    assert embeddings_of_arrays(images[:3], "mean", (4, 4), embed)[:, 0].tolist() == [7, 9, 7]
    assert embeddings_of_arrays(images[::-1], "mean", (4, 4), embed)[:, 0].tolist() == [3, 7, 9, 7]
    assert embed.seen == 3


def test_batches_keep_their_order_whichever_thread_decodes_them(files, monkeypatch):
    monkeypatch.setattr(cache, "BATCH_IMAGES", 7)
    for file in files[::3]:
        Path(file).write_bytes(Path(file).read_bytes() + bytes(decoding.SMALL_BYTES))
    Path(files[9]).unlink()
    batches = list(cache.decoded(files, (1, 1)))
    assert [pixels[0, 0, 0] for loaded, _ in batches for _, pixels in loaded.values()] == [*range(9), *range(10, 40)]
    assert [line for _, lines in batches for line in lines] == [f"{files[9]}: No such file or directory"]
