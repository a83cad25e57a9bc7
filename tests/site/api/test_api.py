from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from challenge.api import pagination
from challenge.models import Challenge
from tests.site.support.world import Person, api, quiz


def test_health_and_description():
    assert Client().get("/healthz").json() == {"status": "ok"}
    assert "/api/v1/submissions/{id}" in Client().get("/api/v1/openapi.json").json()["paths"]


@pytest.mark.parametrize("route", ["quota", "sample", "leaderboard"])
def test_wrong_token_is_refused(world, route):
    response = Client().get(f"{api(world.phase())}/{route}", headers={"Authorization": "Bearer wrong"})
    assert (response.status_code, response.json()["code"]) == (401, "unauthorized")


def test_a_session_is_no_token_and_a_deactivated_users_token_is_void(world):
    ann = world.participant(phase := world.phase())
    assert ann.browser.get(f"{api(phase)}/quota").status_code == 401
    ann.user.is_active = False
    ann.user.save()
    assert ann.api.get(f"{api(phase)}/quota").status_code == 401


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/api/v1/challenges/none/tasks/gap/quota", 404),
        ("/api/v1/challenges/c/tasks/a%00b/quota", 404),
        ("/api/v1/challenges/c/tasks/gap/quota?phase=%00", 404),
        ("/api/v1/challenges/c/tasks/gap/leaderboard?page=0", 400),
        ("/api/v1/challenges/c/tasks/gap/uploads", 405),
        ("/api/v1/submissions/not-an-id", 404),
        ("/api/v1/nothing", 404),
    ],
)
def test_every_error_has_a_code_and_a_message(world, url, status):
    response = world.participant(world.phase()).api.get(url)
    assert (response.status_code, set(response.json())) == (status, {"code", "message"})


def test_reads_default_to_the_current_phase_but_an_upload_must_name_one_of_several(world):
    now, day = timezone.now(), timedelta(days=1)
    world.phase(slug="past", opens_at=now - 2 * day, closes_at=now - day)
    phase = world.phase(slug="open", opens_at=now - 3 * day)
    world.phase(slug="future", opens_at=now + day)
    assert Client().get(f"{api(phase)}/leaderboard").json()["phase"] == "open"
    ann = world.participant(phase)
    response = ann.api.post(f"{api(phase)}/submissions", {"file": SimpleUploadedFile("run.txt", b"7")})
    assert (response.status_code, response.json()["code"]) == (400, "phase-needed")
    assert ann.api.get(f"{api(phase)}/sample?phase=future").status_code == 403
    assert ann.api.get(f"{api(phase)}/sample?phase=past").status_code == 200
    assert Person("eve").api.get(f"{api(phase)}/sample").status_code == 403


def test_challenges_and_tasks_are_listed_and_a_draft_only_to_its_organizers(world):
    phase = world.phase(closes_at=datetime(2100, 1, 2, tzinfo=UTC), grace_minutes=15)
    olga = world.organizer(world.phase(None, challenge="draft"))
    Challenge.objects.filter(slug="draft").update(published=False)
    for client, slugs in ((Client(), ["c"]), (olga.api, ["draft", "c"])):
        assert [each["slug"] for each in client.get("/api/v1/challenges").json()["challenges"]] == slugs
    assert Client().get("/api/v1/challenges/draft/tasks").status_code == 404
    [task] = Client().get("/api/v1/challenges/c/tasks").json()["tasks"]
    assert task == Client().get(api(phase)).json()
    assert (task["kind"], task["current_phase"]) == ("gap", "p")
    assert (
        task["phases"][0].items()
        >= {
            "closes_at": "2100-01-02T00:00:00Z",
            "grace_minutes": 15,
            "qualified_only": False,
            "paper": "none",
            "paper_closes_at": None,
            "metrics": [
                {
                    "name": "gap",
                    "label": "Gap",
                    "higher_is_better": False,
                    "headline": True,
                    "own_board": False,
                    "caveat": False,
                }
            ],
            "primary_metric": "gap",
        }.items()
    )


def test_teams_submissions_are_listed_latest_first_in_pages(world, monkeypatch):
    monkeypatch.setattr(pagination, "PAGE", 2)
    ann, bob = world.participant(phase := world.phase()), world.participant(phase, "bob")
    for number in (1, 2, 3):
        ann.submit(phase, number)
    bob.submit(phase, 4)
    world.work()
    first = ann.api.get(f"{api(phase)}/submissions").json()
    second = ann.api.get(first["next"]).json()
    assert [run["metrics"]["gap"] for run in first["submissions"] + second["submissions"]] == [7, 8, 9]
    assert second["next"] is None
    assert ann.api.get("/api/v1/me").json() == {
        "username": "ann",
        "teams": [{"id": str(ann.team.pk), "name": "ann", "challenge": "c"}],
    }


def test_full_result_is_the_one_that_the_page_offers(world):
    ann = world.participant(phase := world.phase(quiz(q1="a", q2="b"), kind="quiz", feedback="full"))
    run = ann.submit(phase, quiz(q1="a", q2="c"))
    assert ann.api.get(f"/api/v1/submissions/{run}/result").status_code == 404
    assert ann.run(run)["waiting_for"] == "No worker is serving the cpu queue now."
    world.work()
    result = ann.api.get(f"/api/v1/submissions/{run}/result").json()
    assert [case["metrics"]["points"] for case in result["cases"]] == [1, 0]
    assert result == ann.browser.get(f"/submissions/{run}/result.json").json()
