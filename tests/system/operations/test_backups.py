"""Backups of whole sites, taken while uploads and cleaning go on, and restored on other set-ups."""

import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from tests.support import backup_site
from tests.support.backup_site import GAP, QUIZ, inside, leaderboards, medalist, wait_for_jobs
from tests.support.running_site import RunningSite
from tests.support.servers import postgres, redis_server, s3_server, wait_for

pytestmark = pytest.mark.long
FROZEN = sorted(Path(__file__).with_name("backups").glob("*/expected.json"))


@pytest.fixture(scope="module")
def servers():
    with postgres() as empty_database, s3_server() as s3:
        yield empty_database, s3


@pytest.fixture
def new_site(servers, tmp_path, toy_kinds):
    empty_database, s3 = servers

    def make(*parts, **environment):
        if "postgresql" in parts:
            environment |= {
                "DATABASE_URL": empty_database(),
                "REDIS_URL": stack.enter_context(redis_server()).url,
            }
        (folder := tmp_path / f"site-{next(numbers)}").mkdir()
        return stack.enter_context(
            RunningSite(folder, **environment | (s3.environment() if "s3" in parts else {}))
        )

    with ExitStack() as stack:
        numbers = count()
        yield make


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def back_up_under_load(site, folder):
    """Returns the digests of all acknowledged runs by id, and the ids of those acknowledged beforehand."""
    sent, ended, end_file = {}, threading.Event(), site.folder / "end"

    def upload():
        for number in count(100):  # Each is worse than the first, so the board stays as it is.
            data = str(number).encode()
            sent[site.submit(GAP, data)] = sha256(data)
            if len(sent) > 20:  # A team may have only so many unscored runs.
                site.outcome([*sent][-20])
            if ended.wait(0.6):
                return

    with ThreadPoolExecutor(2) as pool:
        uploads, cleaning = pool.submit(upload), pool.submit(inside, site, "keep_cleaning", end_file)
        try:
            wait_for(lambda: Path(f"{end_file}.removed").exists() or cleaning.done(), seconds=120)
            medalist(site, "backup", folder)
            medalist(site, "verify")
            before = set(sent.copy())
            medalist(site, "backup", folder)
            assert len(sent) > len(before)
        finally:
            ended.set()
            end_file.touch()
        uploads.result()
        assert cleaning.result() > 0
    return sent, before


@pytest.mark.parametrize(
    ("source", "targets"),
    [([], [["postgresql", "s3"]]), (["postgresql", "s3"], [["postgresql"], []])],
    ids=["from-embedded", "from-production"],
)
def test_a_backup_taken_during_uploads_and_cleaning_restores_the_same_site(
    new_site, tmp_path, source, targets
):
    key = {"MEDALIST_SECRET_KEY": sha256(b"a key for the tests")} if source else {}
    old, folder = new_site(*source, **key), tmp_path / "backup"
    backup_site.populate(old)
    old.submit(GAP, b"11")
    wait_for_jobs(old)
    sent, acknowledged = back_up_under_load(old, folder)
    wait_for_jobs(old)
    records, old_boards = inside(old, "records"), leaderboards(old)
    assert sent.items() <= records["runs"].items()
    assert [entry["metrics"]["gap"] for entry in old_boards[0]["entries"]] == [1, 2, 3, 4]
    kit = old.get(f"{QUIZ}/kit").content
    assert json.loads(medalist(old, "verify", "--json").stdout)["ok"]
    assert "Would remove" in medalist(old, "clean", "--dry-run").stdout
    assert "running" in medalist(old, "restore", folder, status=2).stderr
    old.kill()

    for parts in targets:
        new = new_site(*parts, MEDALIST_SECRET_KEY=sha256(b"another key"))
        new.token = old.token
        fix = medalist(new, "restore", folder, status=2).stderr
        named = None if key else Path(re.search(r"key, which is in (\S+)\. ", fix)[1])
        new.environment |= key or {"MEDALIST_SECRET_KEY": named.read_text()}
        if parts == ["postgresql"]:
            medalist(new, "migrate")
        copy = folder / "files" / sha256(b"11")[:2] / sha256(b"11")
        copy.write_bytes(b"10")
        assert f"{copy} has other bytes" in medalist(new, "restore", folder, status=2).stderr
        copy.write_bytes(b"11")
        medalist(new, "restore", folder)
        assert "has users" in medalist(new, "restore", folder, status=2).stderr

        restored = inside(new, "records")
        assert restored["audit"] == records["audit"]
        assert acknowledged <= restored["runs"].keys()
        assert restored["runs"].items() <= records["runs"].items()
        wait_for_jobs(new.start())
        assert leaderboards(new) == old_boards
        assert new.get(f"{QUIZ}/kit").content == kit
        assert {new.outcome(run)["status"] for run in sent.keys() & restored["runs"].keys()} == {"scored"}
        assert backup_site.logs_in_with_totp(new)
        assert new.outcome(new.submit(GAP, b"10.5"))["metrics"] == {"gap": 0.5}

        report = json.loads(medalist(new, "verify", "--rescore", 1_000, "--json").stdout)
        assert report["checked"]["rescored"] == len(restored["runs"])  # One more, and one is invalid.
        inside(new, "flip", sha256(b"11"))
        report = json.loads(medalist(new, "verify", "--json", status=3).stdout)
        assert [(each["code"], each["subject"]) for each in report["faults"]] == [("file", sha256(b"11"))]
        assert "is left out" in medalist(new, "backup", new.folder / "backup", status=3).stderr
        new.kill()


def has_all_of(found, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        return all(name in found and has_all_of(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(has_all_of, found, expected))
    return found == expected


@pytest.mark.parametrize("frozen", [None, *FROZEN], ids=lambda path: path.parent.name if path else "current")
def test_the_backup_of_each_release_still_restores(new_site, tmp_path, frozen):
    if frozen is None:
        backup_site.freeze(tmp_path)
        frozen = tmp_path / "expected.json"
    expected = json.loads(frozen.read_text())
    for entry in expected["boards"][1]["entries"]:  # The first release gave verdicts even on two cases.
        if entry["standing"]["verdict"] == "level":
            entry["standing"]["verdict"] = "too-few"
    for site in (new_site(), new_site("postgresql")):
        site.token = expected["token"]
        medalist(site, "restore", frozen.with_name("backup"))
        medalist(site, "verify", "--rescore", 10)
        assert has_all_of(inside(site, "records"), expected["records"])
        pairs = site.django("results_from_sections")
        assert pairs
        assert all(has_all_of(in_sections, document) for in_sections, document in pairs)
        wait_for_jobs(site.start())  # Statistics are derived, and a later release may compute them again.
        assert has_all_of(leaderboards(site), expected["boards"])
        assert backup_site.logs_in_with_totp(site)
        site.kill()
