"""What the client waits out, and what it reports at once."""

from types import SimpleNamespace

import pytest

from challenge.cli.client import connection, retrying
from tests.cli.test_client import config, medalist, new_site, task  # noqa: F401
from tests.support.files import write

BEGUN = 201, {}, {"Location": "/u", "Upload-Offset": "0"}
STORED = 204, {}, {"Upload-Offset": "1", "Submission-Id": "s", "Submission-Repeat": "false"}
RUN = {"id": "s", "status": "queued", "finished": False, "metrics": None, "problems": []}


def refusal(status, code, **headers):
    return status, {"code": code, "message": f"It is {code}."}, headers


class InTurn(dict):
    """Each route's last answer stays."""

    def __getitem__(self, route):
        answers = super().__getitem__(route)
        return answers.pop(0) if len(answers) > 1 else answers[0]


@pytest.fixture
def submit(new_site, tmp_path, monkeypatch):  # noqa: F811
    def run(**answers):
        site, waits = new_site(), []
        clock = SimpleNamespace(monotonic=lambda: 1 + sum(waits), sleep=waits.append)
        for module in (connection, retrying):
            monkeypatch.setattr(module, "time", clock)
        shown = 200, RUN | {"challenge": "c", "task": "t", "phase": "p"}, {}
        site.answers = InTurn({"t": [task("p")], "uploads": [BEGUN], "u": [STORED], "s": [shown]} | answers)
        status, answer = medalist(
            "submit", "c/t", write(tmp_path / "run", b"7"), "--no-check", "--site", site.url
        )
        return status, answer.get("code"), sum(waits)

    return run


@pytest.mark.slow
def test_rate_limits_and_outages_are_waited_out(submit):
    limited, away = refusal(429, "rate-limited", **{"Retry-After": "17"}), refusal(503, "no-database")
    assert submit(uploads=[limited, limited, BEGUN]) == (0, None, 34)
    status, _, waited = submit(t=[*[away] * 30, task("p")], u=[*[away] * 30, STORED])
    assert (status, waited > 480) == (0, True)
    assert submit(uploads=[limited]) == (2, "rate-limited", 170)


def test_spent_quota_and_full_disk_are_told_at_once(submit):
    assert submit(uploads=[refusal(429, "over-quota")]) == (2, "over-quota", 0)
    assert submit(u=[refusal(507, "disk-full")]) == (1, "disk-full", 0)
    status, code, _ = submit(
        u=[refusal(503, "no-storage"), refusal(507, "disk-full")], uploads=[BEGUN, refusal(400, "anew")]
    )
    assert (status, code) == (1, "disk-full")  # From HEAD, which has no words, and with no new upload.
