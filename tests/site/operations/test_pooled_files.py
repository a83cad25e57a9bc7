"""The stored records and bootstrap values of pooled metrics: kept, checked, compared, and shown to nobody."""

import hashlib
import json
from datetime import timedelta

import pytest

from challenge.domain.analysis import pooled_files
from challenge.domain.operations import cleaning
from challenge.domain.operations.backup import backups, restoring
from challenge.domain.operations.integrity import verifying
from challenge.models import Phase, SplitResult
from evaluation.pipeline import kinds
from tests.site.operations.test_backups import become_empty
from tests.site.protocols.test_upgrades import age, upgrade
from tests.site.support.backups import own_storage, stored_path  # noqa: F401
from tests.site.support.contest import standings
from tests.site.support.pooled import IDS, SCORES, auroc, result_for, screening, send_scores
from tests.site.support.world import api

TASK = "/challenges/c/tasks/screening/"


def faults(**options):
    return " ".join(each.message for each in verifying.verify(**options).faults)


@pytest.mark.slow
def test_each_split_stores_its_own_records_and_no_page_shows_them(world):
    rows = "".join(f"{id_},{'public' if n < 50 else 'private'}\n" for n, id_ in enumerate(IDS))
    phase, ann, _ = screening(world, "ann", "bob", splits=f"id,split\n{rows}".encode(), feedback="full")
    stored = SplitResult.objects.filter(evaluation__submission=ann.sent)
    assert {each.split: pooled_files.read_records(each.records_id).ids for each in stored} == {
        "public": IDS[:50],
        "private": IDS[50:],
    }
    secrets = [
        "positive",
        "patient0",
        *(digest for each in stored for digest in (each.records_id, each.draws_id)),
    ]
    pages = [f"/submissions/{ann.sent}/", f"/submissions/{ann.sent}/result.json"]
    pages += [f"{TASK}{name}" for name in ("", "analysis/", "compare/", "board.json")]
    texts = [
        *map(ann.page, pages),
        json.dumps(result_for(ann, ann.sent)),
        ann.api.get(f"{api(phase)}/leaderboard").text,
    ]
    assert [secret for secret in secrets if any(secret in text for text in texts)] == []
    assert result_for(ann, ann.sent)["artifacts"] == []


@pytest.mark.slow
@pytest.mark.commits
def test_cleaning_keeps_the_files_and_a_restored_site_gives_intervals_from_them(world, settings, tmp_path):
    phase, _ = screening(world, "ann")
    interval = standings(phase)["ann"]["low"]
    for _ in range(2):
        cleaning.clean(grace=timedelta(0))
    backups.take(tmp_path / "backup")
    become_empty(settings)
    assert restoring.restore(tmp_path / "backup").problems == []
    send_scores(world.participant(phase, "bob"), phase, SCORES["bob"])
    world.work()
    assert 0.5 < standings(phase)["ann"]["low"] == interval
    assert faults() == ""


@pytest.mark.commits
def test_verify_finds_scores_and_draws_that_do_not_follow_from_the_records(world):
    _, ann, bob = screening(world, "ann", "bob")
    assert faults(rescore=2) == ""
    anns, bobs = (SplitResult.objects.filter(evaluation__submission=each.sent) for each in (ann, bob))
    anns.update(draws=bobs.get().draws)
    assert "bootstrap values of auroc differ" in faults(rescore=2)
    anns.update(records=bobs.get().records)
    assert "has an overall auroc that does not match its records" in faults()
    stored_path(bobs.get().records_id).write_bytes(b"damaged")
    assert "has no readable records" in faults()


def test_a_lost_file_of_draws_leaves_ranks_without_intervals(world):
    phase, _ = screening(world, "ann")
    stored_path(SplitResult.objects.get().draws_id).unlink()
    send_scores(world.participant(phase, "bob"), phase, SCORES["bob"])
    world.work()
    assert [(own["rank"], own["score"], own["low"], own["verdict"]) for own in standings(phase).values()] == [
        (1, pytest.approx(auroc("ann")), None, ""),
        (2, pytest.approx(auroc("bob")), None, ""),
    ]


@pytest.mark.slow
def test_intervals_outlive_the_version_of_the_kind_that_scored(world, monkeypatch):
    phase, _, _, cy = screening(world)
    before = standings(phase)
    age(phase.protocol)
    monkeypatch.setattr(kinds.load("screening"), "pool", None)
    world.organizer(phase).decide(cy.sent, "hidden")
    world.work()
    after = standings(phase)
    assert {name: (own["low"], own["high"]) for name, own in after.items()} == {
        name: (before[name]["low"], before[name]["high"]) for name in ("ann", "bob")
    }


@pytest.mark.parametrize("changed", ["nothing", "draws", "subgroup"])
def test_an_upgrade_switches_by_itself_only_if_nothing_behind_the_statistics_changes(world, changed):
    phase, ann, bob = screening(world, "ann", "bob")
    age(phase.protocol)
    anns, bobs = (SplitResult.objects.get(evaluation__submission=each.sent) for each in (ann, bob))
    if changed == "draws":
        anns.draws = bobs.draws
    if changed == "subgroup":
        anns.document = json.dumps(
            json.loads(anns.document) | {"groups": json.loads(bobs.document)["groups"]}
        )
        anns.sha256 = hashlib.sha256(anns.document.encode()).hexdigest()
    anns.save()
    upgrade(world)
    assert Phase.objects.get().protocol.verifier_version == (1 if changed == "nothing" else 0)
