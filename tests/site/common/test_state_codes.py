"""State that the first release kept in sentences is migrated to codes, and no sentence decides anything."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from challenge.domain import errors
from challenge.domain.challenges import reveals
from challenge.domain.leaderboards import ranking_schemes, statistics
from challenge.domain.submissions import finalize
from challenge.models import Job, Snapshot, Submission, Upload

migration = import_module("challenge.migrations.0010_fill_state_codes")


def test_postponed_jobs_get_the_code_of_their_obstacle():
    for type_, reason in (
        ("mail", "The mail server cannot be used: no"),
        ("score", "No model."),
        ("kit", ""),
    ):
        Job.objects.create(type=type_, queue="cpu", waiting_for=reason)
    migration.name_obstacles(apps, None)
    obstacles = dict(Job.objects.values_list("type", "obstacle"))
    assert obstacles == {"mail": "mail-server", "score": "unavailable", "kit": ""}


def test_a_cleared_hold_stays_cleared_and_a_cleared_flag_does_not_clear_its_hold(world):
    phase = world.phase()
    world.participant(phase).submit(phase, 9)
    Submission.objects.update(cleared_flags=["copied", "copied hold", "odd"])
    migration.separate_cleared_holds(apps, None)
    submission = Submission.objects.get()
    assert (submission.cleared_flags, submission.cleared_holds) == (["copied", "odd"], ["copied"])
    assert submission.has_cleared("copied", hold=True)
    assert not submission.has_cleared("odd", hold=True)


@pytest.mark.parametrize(("status", "error_class"), [(400, errors.Refused), (429, errors.OverQuota)])
def test_a_refused_upload_is_refused_in_the_same_way(world, status, error_class):
    now, refusal = timezone.now(), {"code": "no", "message": "No.", "status": status}
    fields = {"user": world.admin().user, "length": 1, "created_at": now, "expires_at": now}
    Upload.objects.create(**fields, refusal=refusal)
    Upload.objects.create(**fields)
    migration.categorize_refusals(apps, None)
    with pytest.raises(errors.Refused) as caught:
        finalize.finish(Upload.objects.get(refusal__isnull=False))
    assert (type(caught.value), caught.value.code, caught.value.message) == (error_class, "no", "No.")


def test_rewording_the_ranking_scheme_makes_no_new_snapshot(world, monkeypatch):
    phase = world.phase()
    world.participant(phase).submit(phase, 9)
    world.work()
    reveals.force(phase, reason="It is over.", by=world.admin().user)
    world.work()
    monkeypatch.setattr(ranking_schemes.RankingScheme, "__str__", lambda self: "other words")
    statistics.request_job(phase)
    world.work()
    assert json.loads(Snapshot.objects.get().document)["method"]["words"] == "Gap; lower is better"
