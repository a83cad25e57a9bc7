"""The bucket against a stand-in for S3 on loopback, which can break its answers and mistreat strangers."""

import os
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.files.base import ContentFile

from challenge.domain.operations.doctor import services
from challenge.domain.submissions import attachments
from challenge.infrastructure.storage import StorageUnavailable
from tests.site.support.world import api
from tests.support.servers import NO_AWS, serving

DATA = os.urandom(2_000_000)


class S3(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # For `Expect: 100-continue`.

    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200)

    def do_DELETE(self):
        del self.server.objects[self.path]
        self.answer(204)

    def do_GET(self):
        server = self.server
        if "Authorization" not in self.headers:
            return self.answer(server.for_strangers)
        if self.path not in server.objects:
            return self.answer(404)
        start = int(self.headers.get("Range", "0").strip("bytes=-")) if server.takes_ranges else 0
        server.starts.append(start)
        return self.answer(206 if start else 200, server.objects[self.path][start:])

    do_HEAD = do_GET

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-amz-bucket-region", "eu-west-1" if status == 301 else "us-east-1")
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "GET":
            with suppress(OSError):
                self.wfile.write(body[: self.server.breaks_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def use_bucket(settings, monkeypatch):
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), S3)) as server:
        server.objects, server.starts = {}, []
        server.for_strangers, server.breaks_after, server.takes_ranges = 403, None, True
        access = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "medalist",
            "AWS_SECRET_ACCESS_KEY": "a key",
            "no_proxy": "127.0.0.1",
        }
        for name, value in (NO_AWS | access).items():
            monkeypatch.setenv(name, value)

        def use():
            bucket = {
                "BACKEND": "challenge.infrastructure.bucket.Bucket",
                "OPTIONS": {"bucket_name": "medalist"},
            }
            settings.STORAGES, settings.S3_URL = settings.STORAGES | {"default": bucket}, "s3://medalist"
            return server

        yield use


def test_the_doctor_calls_a_bucket_private_only_when_a_stranger_is_denied(use_bucket, settings):
    server, settings.UPLOAD_LIMIT_BYTES = use_bucket(), 1

    def complaints(status):
        server.for_strangers = status
        return [f"{each.status}: {each.message}" for each in services.storage() if each.status != "ok"]

    assert complaints(403) == []
    assert complaints(200)[0].startswith("failed: Anyone can read s3://medalist/")
    for status in (301, 404):
        [complaint] = complaints(status)
        assert complaint.startswith("warning: It is not known whether s3://medalist/ is private")
        assert f"the status {status}" in complaint
    assert server.objects == {}


def test_a_download_goes_on_where_the_buckets_answer_broke(world, use_bucket):
    ann = world.participant(phase := world.phase())
    ann.api.get(api(phase))  # The rubric is read from the first storage, and kept.
    server = use_bucket()
    attached = attachments.add(phase, title="Scans", by=None, content=ContentFile(DATA, "scans.zip"))
    url = f"{api(phase)}/attachments/{attached.pk}"

    server.breaks_after, server.starts = 300_000, []
    assert ann.api.get(url).getvalue() == DATA
    assert (len(server.starts) >= 7, server.starts) == (True, sorted({*server.starts}))
    assert ann.api.get(url, headers={"Range": "bytes=1234567-"}).getvalue() == DATA[1_234_567:]

    server.takes_ranges = False  # Its first bytes must not be taken for the rest.
    with pytest.raises(StorageUnavailable, match="did not send"):
        ann.api.get(url).getvalue()
    server.breaks_after, server.takes_ranges = 0, True
    with pytest.raises(StorageUnavailable):
        ann.api.get(url).getvalue()
