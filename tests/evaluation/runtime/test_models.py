"""Fetching from a mirror of the hub, which holds `main` at an older commit than it says is the newest."""

import hashlib
import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evaluation.runtime import models
from tests.support.running_site import MEDALIST
from tests.support.servers import serving

FILES = {
    "config.json": b'{"model_type": "dinov2"}',
    "model.safetensors": b"weights",
    "README.md": b"Not wanted.",
    "onnx/model.safetensors": b"Nor this.",
}


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        listing = [{"type": "file", "oid": "0", "size": len(FILES[name]), "path": name} for name in FILES]
        served = {f"/a/b/resolve/main/{name}": data for name, data in FILES.items()} | {
            "/api/models/a/b/revision/main": json.dumps({"id": "a/b", "sha": "2" * 40}).encode(),
            "/api/models/a/b/tree/main": json.dumps(listing).encode(),
            "/api/models/a/empty/tree/main": b"[]",
        }
        data = served.get(self.path.partition("?")[0], b"")
        self.send_response(200 if data else 404)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("X-Repo-Commit", "1" * 40)
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def fetch(tmp_path):
    """In a process of its own, since the hub's client reads its address once."""

    def fetch(name):
        command = [*MEDALIST, "models", "fetch", "dinov2", "--model", name]
        return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Mirror)) as server:
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "MEDALIST_VERIFIER_MODELS": str(tmp_path),
        }
        yield fetch


def test_only_the_requested_files_are_downloaded(fetch, tmp_path):
    assert (done := fetch("a/b")).returncode == 0, done.stderr
    model, wanted = models.installed(tmp_path, "a/b"), ("config.json", "model.safetensors")
    assert model.files == {name: hashlib.sha256(FILES[name]).hexdigest() for name in wanted}
    assert {path.name for path in model.folder.iterdir()} == {*wanted, "medalist.json", ".cache"}


@pytest.mark.parametrize(("name", "words"), [("a/c", "cannot be downloaded"), ("a/empty", "does not hold")])
def test_a_missing_or_empty_model_is_refused_with_its_cause(fetch, tmp_path, name, words):
    done = fetch(name)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert models.installed(tmp_path, name) is None
