"""Build a small site to back up, and check what must be true once it is restored.

`python -m tests.support.backup_site tests/system/operations/backups/NAME` saves a backup made by this
version, which the long tests of every later version must restore.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support import toys
from tests.support.data import ROOT
from tests.support.files import zipped
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.support.totp import code

PASSWORD, TOTP_KEY = "only for the tests", "A" * 32
GAP, QUIZ = (f"/api/v1/challenges/c/tasks/{slug}" for slug in ("gap", "quiz"))


def medalist(site, *arguments, status=0):
    command = [*site.command, *map(str, arguments)]
    done = subprocess.run(command, env=site.environment, cwd=site.folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def inside(site, action, *arguments):
    command = [
        sys.executable,
        "-m",
        "tests.support.inside_backup_site",
        action,
        json.dumps(arguments, default=str),
    ]
    done = subprocess.run(command, env=site.environment, cwd=ROOT, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def answers(**given):
    return zipped({"answers.json": json.dumps(given).encode()})


def populate(site):
    """Start a site, fill it with tasks, teams and submissions, and wait until all its jobs are done."""
    (gap := site.folder / "references.csv").write_text("id,value\na,8\nb,12\n")
    (quiz := site.folder / "truth.zip").write_bytes(answers(a="x", b="y"))
    site.start()
    site.add_task("gap", gap, slug="gap", quota=None)
    site.add_task("quiz", quiz, slug="quiz", quota=None)
    inside(site, "add_organizer", PASSWORD, TOTP_KEY)
    for number, token in enumerate(site.django("add_teams", 3)):
        for task, file in (
            (GAP, ("run.txt", f"{12 + number}")),
            (QUIZ, ("run.zip", answers(a="x", b="xyz"[number]))),
        ):
            assert site.request("POST", f"{task}/submissions", token, files={"file": file}).status_code == 201
    site.submit(GAP, b"not a number")
    wait_for_jobs(site)


def wait_for_jobs(site):
    wait_for(lambda: not site.django("open_jobs"), seconds=300, what="the jobs")


def leaderboards(site):
    return [site.get(f"{task}/leaderboard").json() for task in (GAP, QUIZ)]


def logs_in_with_totp(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as browser:
        steps = {
            "/accounts/login/": {"login": "olga", "password": PASSWORD},
            "/accounts/2fa/authenticate/": {"code": code(TOTP_KEY)},
        }
        for path, fields in steps.items():
            assert browser.get("/account/").status_code == 302
            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(path).text)[1]
            browser.post(path, data=fields | {"csrfmiddlewaretoken": token})
        return browser.get("/account/").status_code == 200


def freeze(target):
    with tempfile.TemporaryDirectory() as folder, RunningSite(Path(folder)) as site:
        populate(site)
        medalist(site, "backup", target / "backup")
        expected = {"token": site.token, "boards": leaderboards(site), "records": inside(site, "records")}
    (target / "expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as kinds, toys.installed(Path(kinds)):
        freeze(Path(sys.argv[1]).resolve())
