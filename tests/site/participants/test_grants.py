"""More time and more submissions for one team."""

from datetime import UTC, datetime

import pytest

from challenge.models import Grant, Notice, Phase
from tests.site.support.world import MANAGE, close

TEAM = "/challenges/c/team/"


@pytest.fixture
def phase(world):
    return world.phase(daily_quota=2, total_quota=4, closes_at=datetime(2100, 1, 1, tzinfo=UTC))


@pytest.fixture
def ann(world, phase):
    return world.participant(phase)


@pytest.fixture
def grant(world, phase, ann):
    olga = world.organizer(phase)

    def send(action="grant", **fields):
        usual = {"team": ann.team.pk, "reason": "A power cut.", "extra_daily": 0, "extra_total": 0}
        return olga.attempt(f"{MANAGE}phases/{phase.pk}/", action, **usual | fields)

    send.page = lambda: olga.page(f"{MANAGE}phases/{phase.pk}/")
    return send


def test_second_grant_cannot_shorten_an_extension(phase, grant):
    grant(closes_at="2100-01-08T12:00")
    assert "already has until 8 Jan 2100" in grant(closes_at="2100-01-02T12:00")
    assert Grant.objects.get().closes_at == datetime(2100, 1, 8, 12, tzinfo=UTC)


def test_second_grant_adds_to_the_first_and_each_notice_says_what_holds(phase, ann, grant):
    assert grant(closes_at="2100-01-08T12:00") is None
    assert Notice.objects.first().text == (
        "You were granted time until 8 Jan 2100, 12:00 UTC. Your limit on submissions is 2 a day and 4 in "
        "total. Your deadline is 8 Jan 2100, 12:00 UTC.\nA power cut."
    )
    assert [grant(extra_daily=3, extra_total=1), grant(extra_total=1)] == [None, None]
    assert (
        "You were granted 1 more submission in total. Your limit on submissions is 5 a day and 6 in total. "
        "Your deadline is 8 Jan 2100, 12:00 UTC."
    ) in ann.page(TEAM)
    listed = "Time until 8 Jan 2100, 12:00 UTC and 3 more submissions a day and 2 more submissions in total"
    assert listed in grant.page()
    close(phase)
    assert (ann.post(phase, 7).status_code, ann.remaining(phase)) == (201, 4)


@pytest.mark.parametrize(
    ("change", "fields", "refusal"),
    [
        ({}, {"closes_at": "2099-12-01T00:00"}, "Every team has until 1 Jan 2100, 00:00 UTC."),
        ({"closes_at": None}, {"closes_at": "2099-12-01T00:00"}, "This phase has no deadline"),
        ({"daily_quota": None}, {"extra_daily": 1}, "This phase has no daily limit"),
        ({"total_quota": None}, {"extra_total": 1}, "This phase has no limit in total"),
        ({}, {"extra_total": 2**40}, "up to 1,000,000 more"),
        (
            {"opens_at": datetime(2001, 1, 1, tzinfo=UTC), "closes_at": datetime(2002, 1, 1, tzinfo=UTC)},
            {"closes_at": "2003-01-01T00:00"},
            "1 Jan 2003, 00:00 UTC has passed",
        ),
    ],
)
def test_grant_that_would_give_nothing_is_refused_with_what_was_typed(grant, change, fields, refusal):
    Phase.objects.update(**change)
    page = grant(**fields) or "granted"
    assert (refusal in page, "A power cut.</textarea>" in page) == (True, True)
    assert (Grant.objects.count(), Notice.objects.count()) == (0, 0)


@pytest.mark.long
def test_grant_can_be_withdrawn(phase, ann, grant):
    grant(closes_at="2100-01-08T12:00", extra_daily=1)
    assert (ann.remaining(phase), grant("withdraw-grant"), ann.remaining(phase)) == (3, None, 2)
    assert "2 a day and 4 in total. Your deadline is 1 Jan 2100, 00:00 UTC." in ann.page(TEAM)


@pytest.mark.long
def test_organizers_page_drops_an_extension_that_the_deadline_has_overtaken(grant):
    grant(closes_at="2100-01-08T12:00")
    Phase.objects.update(closes_at=datetime(2100, 2, 1, tzinfo=UTC))
    assert "Nothing beyond what every team has" in grant.page()
