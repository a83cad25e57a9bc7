import json

import pytest
from django.test import Client

from challenge.models import Challenge
from tests.site.support.world import api, quiz

TRUTH = quiz(open="OPEN-KEY", closed="CLOSED-KEY") | {
    "splits.csv": b"id,split\nopen,public\nclosed,private\n"
}
SENT = quiz(open="OPEN-GIVEN", closed="CLOSED-GIVEN")


def everything(person, id_):
    urls = [
        f"/submissions/{id_}/{rest}"
        for rest in ("", "result.json", "artifacts/open.txt", "artifacts/closed.txt")
    ]
    responses = [
        person.browser.get(f"{url}?split={split}") for url in urls for split in ("", "private", "all")
    ]
    return b"".join(response.getvalue() for response in responses).decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("feedback", "shown"),
    [("none", []), ("summary", []), ("cases", ["OPEN-GIVEN"]), ("full", ["OPEN-GIVEN", "OPEN-KEY"])],
)
def test_team_sees_its_public_split_as_far_as_the_feedback_level_goes(world, feedback, shown):
    ann = world.participant(phase := world.phase(TRUTH, kind="quiz", feedback=feedback))
    id_ = ann.submit(phase, SENT)
    world.work()
    markers = ["OPEN-GIVEN", "OPEN-KEY", "CLOSED-GIVEN", "CLOSED-KEY"]
    assert [marker for marker in markers if marker in everything(ann, id_)] == shown
    assert ann.run(id_)["metrics"] == (None if feedback == "none" else {"points": 0, "length": 10})
    assert world.board(phase, "length") == ([] if feedback == "none" else [(1, "ann", 10)])
    assert world.board(phase, "length", split="private") == []
    assert all(
        marker in everything(organizer, id_) for organizer in [world.organizer(phase)] for marker in markers
    )


def test_revealing_metric_is_removed_from_the_cases(world):
    ann = world.participant(phase := world.phase(TRUTH, kind="quiz", feedback="cases"))
    id_ = ann.submit(phase, SENT)
    world.work()
    assert json.loads(ann.page(f"/submissions/{id_}/result.json"))["cases"][0]["metrics"] == {"length": 10}


def test_problems_from_the_manifest_always_show(world):
    ann = world.participant(phase := world.phase(TRUTH, kind="quiz", feedback="none"))
    id_ = ann.submit(phase, quiz(open="a"))
    world.work()
    assert [problem["message"] for problem in ann.run(id_)["problems"]] == ["No answer to closed."]


def test_rival_cannot_open_a_submission(world):
    ann = world.participant(phase := world.phase(TRUTH, kind="quiz", feedback="full"))
    id_, bob = ann.submit(phase, SENT), world.participant(phase, "bob")
    world.work()
    assert "OPEN" not in everything(bob, id_)
    assert bob.run(id_)["code"] == "not-found"


def test_draft_is_for_its_organizers(world):
    phase = world.phase()
    Challenge.objects.update(published=False)
    assert "The challenge" not in Client().get("/").text
    assert Client().get(f"{api(phase)}/leaderboard").status_code == 404
    assert Client().get(phase.get_absolute_url()).status_code == 404
    assert "The challenge" in world.organizer(phase).page("/")
