"""The short form of deadline night, and the bucket that it runs on. `make drills` has the long forms."""

import os
import random
import zipfile

import pytest
from django.core.files.base import ContentFile

from benchmarks.drills import night
from benchmarks.drills.cluster import Servers
from challenge.infrastructure.bucket import Bucket
from challenge.infrastructure.storage import StorageUnavailable
from tests.support.files import zipped


@pytest.fixture(scope="module")
def servers():
    with Servers() as started:
        yield started


@pytest.mark.long
def test_every_acknowledged_upload_is_scored_and_charged_once_while_each_part_fails(servers, toy_kinds):
    assert "24 submissions were acknowledged" in night.run(servers, night.SHORT)


def test_bucket_behaves_as_a_folder_does(servers, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in servers.storage.environment().items():
        monkeypatch.setenv(name, value)
    bucket, neighbour = (Bucket(bucket_name="medalist", location=name) for name in ("site", "site-2"))
    large = random.Random(0).randbytes(20 << 20)  # It goes in several parts.
    archive = zipped({"large": large, "small": b"last"}, zipfile.ZIP_STORED)
    for name, data in (("a/archive", b"replaced"), ("a/archive", archive), ("a/b/empty", b"")):
        assert bucket.save(name, ContentFile(data)) == name
    neighbour.save("a/other", ContentFile(b"1"))

    assert {(each.name, each.size) for each in bucket.objects()} == {
        ("a/archive", len(archive)),
        ("a/b/empty", 0),
    }
    assert bucket.listdir("a")[1] == ["archive"]
    with bucket.open("a/archive") as stream, zipfile.ZipFile(stream) as opened:
        assert (opened.read("small"), opened.read("large") == large) == (b"last", True)
    with bucket.open("a/b/empty") as stream:
        assert stream.read() == b""
    assert not bucket.is_open_to_all("a/archive")
    for _ in range(2):
        bucket.delete("a/archive")
    assert (bucket.exists("a/archive"), bucket.exists("a/b/empty")) == (False, True)
    with pytest.raises(FileNotFoundError):
        bucket.open("a/archive")

    with pytest.raises(StorageUnavailable, match="NoSuchBucket"):
        Bucket(bucket_name="mistyped").open("a/b/empty")
    with pytest.raises(StorageUnavailable):
        Bucket(bucket_name="medalist", secret_key="wrong").exists("a/b/empty")
