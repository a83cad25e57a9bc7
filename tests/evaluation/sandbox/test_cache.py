"""Archives of weights, and the cache that they share with images."""

import bz2
import gzip
import lzma
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluation.sandbox.bubblewrap.engine import Bubblewrap
from evaluation.sandbox.description import Mount
from evaluation.sandbox.host import cache as cache_module
from evaluation.sandbox.host.settings import read_settings
from evaluation.sandbox.images import ImageRefused
from tests.evaluation.sandbox.conftest import carry_on, files_in
from tests.support.container_images import Link, key_of, tar_of
from tests.support.files import write, zipped

CHECKPOINT = zipped({"model/data.pkl": b"tensors", "model/version": b"3"})


@pytest.fixture(autouse=True)
def _without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(cache_module, "_flush_to_disk", lambda folder, supervise: None)


class Worker:
    """An engine with room for two archives of weights, which notes what it has to fetch."""

    def __init__(self, folder):
        self.folder, self.fetched = folder, []
        self.engine = Bubblewrap(read_settings(), folder / "cache", 2_500_000)

    def weights(self, key, data=None, while_fetching=carry_on, supervise=carry_on):
        def fetch():
            self.fetched.append(key)
            while_fetching()
            return write(self.folder / key, tar_of({"w": key * 10**6}) if data is None else data)

        return self.engine.folder(key, fetch, supervise)

    def use(self, key, *arguments, **options):
        with self.weights(key, *arguments, **options) as folder:
            return {
                str(path.relative_to(folder)): path.read_bytes()
                for path in folder.rglob("*")
                if path.is_file()
            }


@pytest.mark.parametrize(
    "pack",
    [
        zipped,
        tar_of,
        lambda files: gzip.compress(tar_of(files)),
        lambda files: lzma.compress(tar_of(files), preset=0),
        lambda files: bz2.compress(tar_of(files)),
    ],
)
def test_weights_are_unpacked_as_packed_and_a_checkpoint_stays_one_file(tmp_path, pack):
    files = {"fold_0/checkpoint.pth.tar": CHECKPOINT, "plans.json": b"{}"}
    assert Worker(tmp_path).use("a", pack(files | {"__MACOSX/._plans.json": b"x"})) == files


def test_links_in_weights_work_inside_the_sandbox_only(engine, run, tmp_path):
    planted = write(tmp_path / "truth", b"the answers")
    same = tarfile.TarInfo()
    same.type, same.linkname = tarfile.LNKTYPE, "blobs/1"
    files = {"blobs/1": "w\n", "snapshot/model": Link("../blobs/1"), "same": same, "out": Link(str(planted))}
    archive = write(tmp_path / "weights", tar_of(files))
    with engine.folder(key_of(archive), lambda: archive, carry_on) as folder:
        outcome = run("cd /opt/ml/model; cat snapshot/model same out", [Mount(folder, "/opt/ml/model")])
    assert outcome.log == "w\nw\ncat: can't open 'out': No such file or directory\n"


def test_weights_cannot_write_outside_their_folder(tmp_path):
    planted = tmp_path / "planted"
    planted.mkdir()
    assert Worker(tmp_path).use("a", tar_of({"../../../../../planted/x": "x"})) == {"planted/x": b"x"}
    with pytest.raises(ImageRefused, match="has a name twice"):
        Worker(tmp_path).use("b", tar_of({"link": Link(str(planted)), "link/x": "x"}))
    assert list(planted.iterdir()) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"just some bytes", "is not a tar or zip archive"),
        (CHECKPOINT, "is a bare PyTorch checkpoint"),
        (tar_of({"w": "w" * 9000})[:5000], "is cut off"),
        (tar_of({"folder": None}), "holds no files"),
        (zipped({"w": bytes(3 * 10**6)}), "unpacks to more than 2.5 MB, which is all the disk"),
    ],
    ids=range(5),
)
def test_unusable_weights_are_refused_and_leave_nothing(tmp_path, data, message):
    with pytest.raises(ImageRefused, match=f"The archive of weights {message}"):
        Worker(tmp_path).use("a", data)
    assert files_in(tmp_path / "cache/entries") == files_in(tmp_path / "cache/scratch") == {}


def test_what_was_used_longest_ago_makes_room(tmp_path):
    worker = Worker(tmp_path)
    for key in "abacab":
        assert worker.use(key) == {"w": key.encode() * 10**6}
        assert sum(path.stat().st_size for path in (tmp_path / "cache").rglob("w")) <= 2_500_000
    assert worker.fetched == list("abcb")


def test_what_another_worker_is_using_stays(tmp_path):
    first, second = Worker(tmp_path), Worker(tmp_path)
    with first.weights("a") as held:
        for key in "bcda":
            second.use(key)
        assert files_in(held) == {"w": "a" * 10**6}
    assert second.fetched == list("bcd")


def test_of_two_workers_one_unpacks_while_the_other_waits(tmp_path):
    first, second = Worker(tmp_path), Worker(tmp_path)
    is_fetching, is_waiting = threading.Event(), threading.Event()

    def hold_up():
        is_fetching.set()
        assert is_waiting.wait(20)

    with ThreadPoolExecutor() as pool:
        building = pool.submit(first.use, "a", while_fetching=hold_up)
        assert is_fetching.wait(20)
        assert second.use("a", supervise=is_waiting.set) == building.result() == {"w": b"a" * 10**6}
    assert (first.fetched, second.fetched) == (["a"], [])
