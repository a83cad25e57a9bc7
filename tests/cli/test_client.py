"""The client against stand-ins for sites that misbehave. tests/system/browser/test_participating.py has a
real one.
"""

import json
import subprocess
import sys
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from challenge.cli import app
from challenge.cli.client import retrying, targets
from challenge.cli.client.errors import ClientError
from tests.support.files import write
from tests.support.servers import free_port, serving

ME = {"username": "ann", "teams": []}


class Canned(BaseHTTPRequestHandler):
    def answer(self):
        self.server.heard.append((self.path, self.headers["Authorization"]))
        status, body, headers = self.server.answers[self.path.partition("?")[0].rpartition("/")[2]]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def new_site():
    def start(**answers):
        server = HTTPServer(("127.0.0.1", 0), Canned)
        server.url, server.heard = f"http://127.0.0.1:{server.server_port}", []
        server.answers = {"me": (200, ME, {})} | answers
        return started.enter_context(serving(server))

    with ExitStack() as started:
        yield start


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDALIST_CONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("MEDALIST_SITE", raising=False)


def medalist(*arguments, typed=None):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], input=typed, catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)


def task(*phases):
    return 200, {"current_phase": phases[0], "phases": [{"slug": slug, "metrics": []} for slug in phases]}, {}


def board(*names, following=None):
    entries = [{"rank": 1, "team": {"name": name}, "method": "", "metrics": {}} for name in names]
    return 200, {"split": "all", "next": following, "entries": entries, "baselines": []}, {}


def test_token_goes_to_its_own_site_alone(new_site, tmp_path):
    other = new_site(leaderboard=board())
    own = new_site(
        t=task("p"),
        submissions=(307, {}, {"Location": f"{other.url}/me"}),
        uploads=(201, {}, {"Location": f"{other.url}/me", "Upload-Offset": "0"}),
        leaderboard=board("a", following=f"{other.url}/more"),
        more=board("b"),
    )
    assert medalist("login", own.url, typed="secret\r\n") == (0, ME | {"site": own.url})
    assert medalist("status", "c/t")[1]["code"] == "moved"
    assert medalist("submit", "c/t", write(tmp_path / "run", b"7"), "--no-check")[1]["code"] == "other-site"
    assert [entry["team"]["name"] for entry in medalist("leaderboard", "c/t")[1]["entries"]] == ["a", "b"]
    assert other.heard == []
    assert {token for _, token in own.heard} == {"Bearer secret"}
    medalist("leaderboard", "c/t", "--site", other.url)
    medalist("leaderboard", f"{other.url}/challenges/c/tasks/t/")
    assert [token for _, token in other.heard] == [None, None]


def test_each_error_names_its_cause(new_site, tmp_path):
    run, site = write(tmp_path / "run", b"7"), new_site(t=task("val", "test"))
    newer = {"kind": "segmentation", "verifier_version": 99, "settings": {}, "manifest": {}}
    stops = [
        (["status", "c/t"], 2, "medalist login"),
        (["login", new_site(me=(401, {}, {})).url, "--token", "wrong"], 2, "does not know your token"),
        (["login", site.url, "--token", "two words"], 2, "not an API token"),
        (["login", f"127.0.0.1:{free_port()}", "--token", "t"], 1, "cannot be reached"),
        (["login", "ftp://localhost", "--token", "t"], 2, "not a valid URL for a site"),
        (["submit", "c/t", run, "--site", site.url], 2, "c/t/val or c/t/test"),
        (["leaderboard", "c", "--site", site.url], 2, "names no task"),
        (["kit", "c/t", tmp_path, "--site", site.url], 2, "is not empty"),
        (["check", write(tmp_path / "a.json", b"[]"), run], 2, "not a starter kit's"),
        (["check", tmp_path / "absent.json", run], 2, "No such file"),
        (["check", write(tmp_path / "b.json", json.dumps(newer).encode()), run], 2, "version 99"),
    ]
    for arguments, status, words in stops:
        code, answer = medalist(*arguments)
        assert (code, words in answer["message"]) == (status, True), answer
    assert not (tmp_path / "config").exists()


def test_names_cannot_steer_the_terminal(new_site):
    site = new_site(t=task("p"), leaderboard=board("a\x1b[2J[red]b"))
    out = CliRunner().invoke(app, ["leaderboard", "c/t", "--site", site.url]).stdout
    assert out.splitlines()[1] == "1     a\ufffd[2J[red]b"


@pytest.mark.parametrize(
    ("typed", "site"),
    [
        ("Example.org", "https://example.org"),
        ("HTTPS://user:word@example.org:443/account/", "https://example.org"),
        ("localhost:8000", "http://localhost:8000"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
    ],
)
def test_a_site_has_one_spelling(typed, site):
    assert targets.parse_site(typed) == site


def test_client_loads_no_heavy_library(new_site):
    site = new_site(t=task("p"), leaderboard=board("a"))
    script = (
        "import sys; from challenge.cli import app;"
        f"app(['leaderboard', 'c/t', '--site', '{site.url}'], standalone_mode=False);"
        "print(sorted({'django', 'numpy', 'torch'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "[]"


def test_unusable_proxy_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1")
    assert medalist("leaderboard", "c/t", "--site", f"127.0.0.1:{free_port()}")[1]["code"] == "proxy"


def test_retrying_counts_the_time_that_requests_took(monkeypatch):
    monkeypatch.setattr(
        retrying, "time", SimpleNamespace(monotonic=count(1, 120).__next__, sleep=lambda _: None)
    )
    attempts = count(1)

    def time_out():
        raise ClientError("unreachable", f"Attempt {next(attempts)}.", 0)

    with pytest.raises(ClientError, match="Attempt 5"):
        retrying.Retrier(print, seconds=600).call(time_out)
