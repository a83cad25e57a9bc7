"""The figures on the organizers' overview of a challenge."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone

from challenge.models import Evaluation, Submission
from tests.site.challenges.test_my_page import texts
from tests.site.support.world import MANAGE


def error(code, message):
    return {"severity": "error", "code": code, "message": message}


def test_the_totals_and_days_count_the_teams_submissions(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    world.participant(phase, "idle")
    assert "No team has submitted yet." in olga.page(MANAGE)
    old, *_ = ann.submit(phase, 9), ann.submit(phase, "x"), bob.submit(phase, 8), olga.submit(phase, 7)
    world.work()
    bob.submit(phase, 6)
    earlier = timezone.now() - timedelta(days=3)
    Submission.objects.filter(pk=old).update(received_at=earlier)

    assert texts(olga, MANAGE, "//dl[@id='totals']//dd") == [
        "3 3 participants",
        "2",
        "4 1 invalid",
        "3 1 being scored",
    ]
    days = texts(olga, MANAGE, "//section[@id='days']//tbody/tr")
    assert [day.split()[2:] for day in days] == [["3", "1"], ["1", "0"]]
    assert days[1].startswith(f"{earlier.day} {earlier:%b}")


def test_a_finished_challenge_shows_its_last_days_in_the_readers_time_zone(world):
    phase = world.phase()
    olga = world.organizer(phase)
    world.participant(phase).submit(phase, 9)
    Submission.objects.update(received_at=datetime(2021, 6, 30, 20, tzinfo=UTC))
    assert texts(olga, MANAGE, "//section[@id='days']//tbody/tr") == ["30 Jun 1 0"]
    olga.browser.cookies["zone"] = "Asia/Tokyo"
    assert texts(olga, MANAGE, "//section[@id='days']//tbody/tr") == ["1 Jul 1 0"]


def test_a_reason_counts_once_for_each_submission_and_warnings_do_not_count(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    problems = [
        (ann, [error("shape", "Old a."), error("shape", "Old b."), error("shape", "Old c.")]),
        (ann, [error("missing", "Old.")]),
        (ann, [error("missing", "Old."), error("stray", "A warning.") | {"severity": "warning"}]),
        (bob, [error("missing", "<b>New</b>."), error("missing", "Second.")]),
    ]
    sent = [person.submit(phase, f"x{at}") for at, (person, _) in enumerate(problems)]
    world.work()
    for id_, (_, stored) in zip(sent, problems, strict=True):
        Evaluation.objects.filter(submission=id_).update(problems=stored)
    assert texts(olga, MANAGE, "//section[@id='invalid']/div[@class='row']") == [
        "<b>New</b>. The task 3 from 2 teams",
        "Old a. The task 1 from 1 team",
    ]
