from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from tests.site.world import Person, api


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
        ("/api/v1/challenges/c/tasks/gap/submissions", 405),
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
