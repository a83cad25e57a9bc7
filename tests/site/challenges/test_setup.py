"""An organizer sets a challenge up in the browser."""

from datetime import UTC, datetime

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from challenge.models import AuditEvent, Challenge, Phase, Submission, Task
from tests.site.support.world import MANAGE, Person, api, as_a_browser_would_send, quiz, truth_page
from tests.support.files import nifti


def test_who_may_create_a_challenge_is_a_site_setting(world):
    ann, root = Person("ann"), world.admin()
    assert "must permit you" in ann.attempt("/new/", title="Mine", slug="c", preset="blank")
    root.page("/admin/challenge/sitesettings/")
    root.do("/admin/challenge/sitesettings/1/change/", challenge_creators="anyone")
    ann.do("/new/", title="Mine", slug="c", preset="blank")
    assert "already exists" in ann.attempt("/new/", title="Again", slug="c", preset="blank")
    assert list(Challenge.objects.values_list("published", "organizers__username")) == [(False, "ann")]
    assert AuditEvent.objects.get(action="sitesettings.changed").after == {"challenge_creators": "anyone"}


def test_amos_template_and_the_checklist(world):
    olga = Person("olga", may_create_challenges=True)
    olga.do("/new/", title="AMOS", slug="c", preset="amos")
    assert [task.kind for task in Task.objects.all()] == ["segmentation", "reports", "vqa"]
    Task.objects.exclude(kind="segmentation").delete()
    validation, test = Phase.objects.all()
    assert [(phase.slug, phase.private) for phase in (validation, test)] == [
        ("validation", False),
        ("test", True),
    ]
    assert "Validation has no ground truth" in olga.attempt(MANAGE, "publish")

    maps = {f"amos_0{n}.nii": nifti(np.full((2, 2, 2), n % 2, np.uint8)) for n in (499, 500, 501)}
    assert olga.correct(validation, maps) is None
    world.work()
    summary = olga.page(truth_page(validation))
    assert all(words in summary for words in ("3, from 3 files", "2 CT, 1 MRI", "3 in all"))
    checklist = olga.page(MANAGE)
    assert all(
        w in checklist
        for w in ("amos_0500.nii holds no label", "Test has no ground truth", "Upload a test submission")
    )
    olga.do(MANAGE, "publish")
    assert "normalized surface distance" in Client().get("/challenges/c/pages/evaluation/").text


def test_challenge_from_nothing(world):
    olga, _ = Person("olga", may_create_challenges=True), Person("otto")
    olga.do("/new/", title="Mine", slug="c", preset="blank")
    assert all(
        f"has no {part}" in olga.attempt(MANAGE, "publish") for part in ("description", "rules", "task")
    )
    olga.press(f"{MANAGE}details/", "Save", title="Mine", description="D", rules="R", team_size=2)
    olga.do(f"{MANAGE}pages/new/", title="Prizes", slug="prizes", text="**None**")
    assert "already exists" in olga.attempt(f"{MANAGE}pages/new/", title="Again", slug="prizes", text="x")
    olga.do(f"{MANAGE}tasks/new/", title="Quiz", slug="quiz", kind="quiz")
    task = Challenge.objects.get().tasks.get()
    fields = {
        "title": "P",
        "slug": "p",
        "opens_at": "2020-07-01T12:00",
        "zone": "Europe/Berlin",
        "feedback": "cases",
        "grace_minutes": 0,
        "paper": "none",
    }
    new_phase = f"{MANAGE}tasks/{task.pk}/phases/new/"
    assert "close after it opens" in olga.attempt(new_phase, closes_at="2019-01-01T00:00", **fields)
    olga.do(new_phase, **fields)
    phase = Phase.objects.get()
    assert phase.opens_at == datetime(2020, 7, 1, 10, tzinfo=UTC)

    assert 'type="number" name="settings-points" value="1"' in olga.page(truth_page(phase))
    assert "Enter a number" in olga.correct(phase, quiz(q="a"), **{"settings-points": "many"})
    olga.correct(phase, quiz(q="a"), **{"settings-points": "2.5"})
    world.work()
    assert Phase.objects.get().protocol.settings == {"exclude": [], "points": 2.5}
    assert "cannot change its kind or move it to another challenge" in olga.attempt(
        f"{MANAGE}tasks/{task.pk}/", title="Q", slug="quiz", kind="gap"
    )
    edit = f"{MANAGE}phases/{phase.pk}/edit/"
    ranking = {"primary_metric": "pints", "scheme": "mean-then-rank"}
    assert "pints is not one of" in olga.attempt(f"{MANAGE}phases/{phase.pk}/ranking/", "apply", **ranking)
    olga.do(edit, total_quota=9, **fields)
    assert AuditEvent.objects.first().after == {"total_quota": 9}

    assert "last organizer" in olga.attempt(f"{MANAGE}people/", "remove-organizer", id=olga.user.pk)
    olga.do(f"{MANAGE}people/", "add-organizer", username="otto")
    olga.do(MANAGE, "publish")
    assert "<strong>None</strong>" in Client().get("/challenges/c/pages/prizes/").text
    olga.do(f"{MANAGE}details/", "delete")
    assert (Challenge.objects.count(), AuditEvent.objects.first().action) == (0, "challenge.deleted")
    assert "challenge.deleted" in world.admin().page("/admin/challenge/auditevent/")


@pytest.mark.parametrize("url", [MANAGE + "phases/{}/edit/", "/admin/challenge/phase/{}/change/"])
def test_stale_form_undoes_no_other_change_and_a_year_must_be_plausible(world, url):
    root, phase = world.admin(), world.phase(None)
    root.browser.cookies["zone"] = "America/New_York"
    url = url.format(phase.pk)
    shown = as_a_browser_would_send(root.page(url))
    Phase.objects.update(private=True, reveal_at=(date := datetime(2100, 1, 1, tzinfo=UTC)))
    root.do(url, **shown | {"title": "Mended", "daily_quota": "", "truth": ""})
    assert Phase.objects.values_list("title", "daily_quota", "private", "reveal_at", "opens_at").get() == (
        ("Mended", None, True, date, phase.opens_at)
    )
    far = {"closes_at": "9999-12-31T23:59", "closes_at_0": "9999-12-31", "closes_at_1": "23:59"}
    assert "Give a year from 2000 to 2200" in root.attempt(url, **shown | far)


def test_what_has_submissions_cannot_be_deleted(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    ann.submit(phase, 7)
    for part in ("details/", f"tasks/{phase.task_id}/", f"phases/{phase.pk}/edit/"):
        assert "has submissions from teams" in olga.attempt(MANAGE + part, "delete")
    assert not AuditEvent.objects.filter(action__endswith="deleted").exists()


def test_tests_and_baselines_cost_no_quota_take_no_rank_and_follow_new_ground_truth(world):
    phase = world.phase(daily_quota=0, opens_at=datetime(2100, 1, 1, tzinfo=UTC))
    olga = world.organizer(phase)
    test = olga.submit(phase, 1)
    olga.do(
        f"{MANAGE}phases/{phase.pk}/",
        "upload",
        file=SimpleUploadedFile("b.txt", b"20"),
        role="baseline",
        method="Mean",
    )
    world.work()
    olga.correct(phase, {"references.csv": b"id,value\na,20\n"})
    world.work()
    assert olga.switch(phase) is None  # It drops a case, so it has a preview.
    assert olga.run(test)["metrics"] == {"gap": 19}

    Phase.objects.update(daily_quota=1, opens_at=datetime(2000, 1, 1, tzinfo=UTC))
    ann = world.participant(phase)
    ann.submit(phase, 18)
    world.work()
    baseline = str(Submission.objects.get(role="baseline").pk)
    assert world.board(phase) == [(1, "ann", 2)]
    [listed] = Client().get(f"{api(phase)}/leaderboard").json()["baselines"]
    assert listed.pop("standing")["rank"] is None
    assert listed == {
        "submission": baseline,
        "method": "Mean",
        "metrics": {"gap": 0},
        "part_metrics": {},
        "costs": None,
    }
    assert "Baseline" in ann.page(phase.get_absolute_url())
    assert ann.run(baseline)["code"] == "not-found"
