"""A challenge's front page: its timeline and calendar, its tasks' leaders, and each reader's next step."""

from datetime import UTC, datetime, timedelta

import icalendar
import lxml.html
import pytest
import time_machine
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from challenge.domain.challenges import reveals, setup
from challenge.domain.participants import grants, invitations
from challenge.models import BoardEntry, Challenge, Phase, Protocol, Task
from tests.site.support.world import MANAGE, Person, close, references

URL = "/challenges/c/"


def day(month, number, *time):
    return datetime(2040, month, number, *time, tzinfo=UTC)


def texts(xpath, person=None, url=URL):
    page = lxml.html.fromstring((person.browser if person else Client()).get(url).text)
    return [" ".join(" ".join(element.itertext()).split()) for element in page.xpath(xpath)]


def card(person=None):
    return texts("//li[@class='task-card']//*[self::tr or @class='no-leaders']", person)


def next_step(person=None):
    """The filled buttons in the box for the next step."""
    buttons = "//*[@id='join']//*[self::button or contains(@class, 'button')][not(self::div)]"
    return texts(f"{buttons}[not(contains(@class, 'plain'))]", person)


@pytest.fixture
def twenty_tasks():
    """All have the same two phases, except that the last task's test phase closes a week later."""
    challenge = Challenge.objects.create(slug="c", title="Liver; kidney, spleen ✓", published=True)
    for number in range(1, 21):
        task = Task.objects.create(challenge=challenge, slug=f"t{number}", title=f"Task {number}", kind="gap")
        task.phases.create(
            slug="v", title="Validation", opens_at=day(3, 1, 9, number), closes_at=day(3, 11, 9)
        )
        task.phases.create(
            slug="t",
            title="Test",
            release_at=day(3, 20),
            opens_at=day(4, 1),
            closes_at=day(4, 15 if number == 20 else 8),
            reveal_at=day(5, 1),
        )
    return challenge


def test_timeline_names_shared_phases_once_and_counts_down_to_the_deadline(twenty_tasks):
    with time_machine.travel(day(3, 8, 3, 30), tick=False):
        assert texts("//ol[@class='timeline']/li") == [
            "Validation Open Opened 1 Mar 2040, 09:01 UTC Closes 11 Mar 2040, 09:00 UTC",
            "Test Upcoming Task 1, Task 2, Task 3 and 16 more Data 20 Mar 2040, 00:00 UTC "
            "Opens 1 Apr 2040, 00:00 UTC Closes 8 Apr 2040, 00:00 UTC Results 1 May 2040, 00:00 UTC",
            "Test Upcoming Task 20 Data 20 Mar 2040, 00:00 UTC "
            "Opens 1 Apr 2040, 00:00 UTC Closes 15 Apr 2040, 00:00 UTC Results 1 May 2040, 00:00 UTC",
        ]
        assert texts("//*[@class='countdown']") == ["Validation closes in 3 days, 5 hours"]
        assert 'x2="68%"' in Client().get(URL).text  # 162.5 of 240 hours have passed.


@pytest.mark.parametrize(
    ("now", "words"),
    [
        (day(3, 11, 7, 58, 30), ["Validation closes in 1 hour, 1 minute"]),
        (day(3, 11, 8, 59, 30), ["Validation closes in less than a minute"]),
        (day(3, 19), ["Test data is released in 1 day, 0 hours"]),
        (day(4, 7, 23), ["19 tasks: Test closes in 1 hour, 0 minutes"]),
        (day(4, 14, 23, 30), ["Task 20: Test closes in 30 minutes"]),
        (day(5, 2), []),
    ],
)
def test_countdown_is_to_what_comes_next(twenty_tasks, now, words):
    with time_machine.travel(now, tick=False):
        assert texts("//*[@class='countdown']") == words


def test_many_different_phases_are_folded_and_many_tasks_become_a_menu(twenty_tasks):
    for number, phase in enumerate(Phase.objects.filter(slug="t")):
        Phase.objects.filter(pk=phase.pk).update(closes_at=day(4, 2 + number))
    with time_machine.travel(day(4, 11, 12), tick=False):
        assert texts("//*[@id='timeline']/div/ol//*[contains(@class, 'badge')]") == ["Open"] * 6
        assert texts("//*[@id='timeline']//summary") == ["15 more phases"]
    menu = "//details[@class='tab-menu']//a"
    assert texts(menu) == [f"Task {number}" for number in range(1, 21)]
    assert texts(f"{menu}[@aria-current]", url=f"{URL}tasks/t20/") == ["Task 20"]


def test_calendar_has_each_shared_date_once_and_keeps_an_events_id_when_it_moves(twenty_tasks):
    def events():
        with time_machine.travel(day(3, 8), tick=False):
            response = Client().get(f"{URL}calendar.ics")
        assert response["Content-Type"] == "text/calendar; charset=utf-8"
        assert max(map(len, response.content.split(b"\r\n"))) <= 75  # RFC 5545, section 3.1
        assert rb"SUMMARY:Liver\; kidney\, spleen" in response.content
        return {str(event["uid"]): event for event in icalendar.Calendar.from_ical(response.content).events}

    before = events()
    assert [(str(each["summary"]).partition("✓: ")[2], each.start) for each in before.values()] == [
        ("Validation opens", day(3, 1, 9, 1)),
        ("Validation closes", day(3, 11, 9)),
        ("Test data is released", day(3, 20)),
        ("Test opens", day(4, 1)),
        ("Test closes", day(4, 8)),
        ("Test closes", day(4, 15)),
        ("Test results are published", day(5, 1)),
    ]
    assert str(list(before.values())[-2]["description"]) == "For Task 20.\nhttp://testserver/challenges/c/"
    Phase.objects.filter(slug="v").update(closes_at=day(3, 12))
    after = events()
    assert after.keys() == before.keys()
    assert after[list(before)[1]].start == day(3, 12)


@pytest.mark.slow
def test_leaders_are_the_first_three_teams_that_everyone_may_see(world):
    phase = world.phase(references(10, 20))
    olga = world.organizer(phase)
    assert card() == ["No team is on the leaderboard yet. Yours can be the first."]
    people = {name: world.participant(phase, name) for name in ("ann", "bob", "cy", "di", "eve")}
    for name, number in (("ann", 12), ("bob", 8), ("cy", 19), ("di", 17), ("eve", 10)):
        people[name].submit(phase, number)
    world.work()
    olga.decide_team(people["eve"].team, "hidden")
    public = ["Public leaderboard Gap", "1 ann 2.0000", "1 bob 2.0000", "3 di 7.0000"]
    assert card() == card(olga) == public

    hidden = ["The leaderboard is hidden until the final results are revealed."]
    for field, value, expected in (
        ("board_hidden", True, hidden),
        ("feedback", "none", hidden),
        ("frozen_at", timezone.now(), ["The leaderboard is frozen until the final results are revealed."]),
    ):
        old = getattr(phase, field)
        Phase.objects.update(**{field: value})
        assert card() == card(olga) == expected, field
        Phase.objects.update(**{field: old})

    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    assert card() == ["Final ranking Gap", "1 cy 1.0000", "2 di 3.0000", "3 ann 8.0000"]


def test_private_phase_has_no_leaders(world):
    phase = world.phase(private=True)
    world.participant(phase).submit(phase, 7)
    world.work()
    assert card(world.organizer(phase)) == ["The leaderboard is hidden until the final results are revealed."]


def test_leaders_follow_the_ranking_scheme(world):
    truth = {"answers.json": b'{"a": "", "b": "", "c": ""}'}
    phase = world.phase(truth, kind="quiz", primary_metric="length")
    # Ann has the best mean length, and Bob the best median.
    for name, answers in (("ann", ("x", "x", "x" * 13)), ("bob", ("xx", "xx", "xx"))):
        document = '{{"a": "{}", "b": "{}", "c": "{}"}}'.format(*answers)
        world.participant(phase, name).submit(phase, document, "answers.json")
    world.work()
    assert card()[1:] == ["1 ann 5.0000", "2 bob 2.0000"]
    setup.save(phase, {"scheme": "median-then-rank"}, by=None)
    assert card() == ["The ranking is being computed."]
    world.work()
    assert card() == ["Public leaderboard Median Length", "1 bob 2.0000", "2 ann 1.0000"]


def test_fifty_tasks_need_no_more_queries_than_one(world):
    phase = world.phase()
    ann = world.participant(phase)
    ann.submit(phase, 7)
    world.work()

    def queries():
        with CaptureQueriesContext(connection) as captured:
            ann.page(URL)
        return len(captured)

    queries()  # This fills the caches.
    with_one = queries()
    for number in range(49):
        task = Task.objects.create(challenge=phase.challenge, slug=f"t{number}", title="More", kind="gap")
        protocol, entry = Protocol.objects.get(pk=phase.protocol_id), BoardEntry.objects.first()
        protocol.pk, protocol.phase = None, task.phases.create(slug="p", title="The phase")
        protocol.save(force_insert=True)
        task.phases.update(protocol=protocol)
        entry.pk, entry.protocol = None, protocol
        entry.save()
    assert queries() == with_one
    assert card().count("1 ann 3.0000") == 50


def test_each_reader_has_one_next_step(world):
    phase = world.phase(closes_at=timezone.now() + timedelta(days=1))
    ann, bob, olga, guest = (
        world.participant(phase),
        world.participant(phase, "bob"),
        world.organizer(phase),
        Person("guest"),
    )
    assert [next_step(each) for each in (None, guest, ann, olga)] == [
        ["Sign up to join"],
        ["Join"],
        ["Make a submission"],
        ["Manage it"],
    ]
    for name in ("bob", "guest"):
        invitations.invite(challenge=phase.challenge, who=name, by=ann.user, team=ann.team)
    assert [texts("//*[@id='join']/*[1]", each) for each in (bob, guest)] == [["ann invites you"]] * 2
    assert (next_step(bob), next_step(guest)) == (["Accept"], ["Join"])
    guest.press(URL, "Join", accept="on")
    assert next_step(guest) == ["Accept"]
    guest.press(URL, "Accept")
    assert next_step(guest) == ["Make a submission"]

    close(phase)
    assert [next_step(each) for each in (None, Person("late"), ann)] == [["See the results"]] * 3
    assert next_step(bob) == ["Accept"]
    later = timezone.now() + timedelta(hours=1)
    grants.give(phase, ann.team, closes_at=later, extra_daily=0, extra_total=0, reason="Ill.", by=olga.user)
    assert next_step(ann) == ["Make a submission"]


def test_citation_and_contact_are_shown_as_typed(world):
    olga = world.organizer(world.phase(None))
    assert texts("//*[@id='cite' or @id='organizers' or @id='prizes' or @id='sponsors']") == []
    citation = "@misc{c,\r\n  title = {<b>$x$</b>}\r\n}"
    olga.press(f"{MANAGE}details/", "Save", citation=citation, contact_email="a+b@example.org")
    page = lxml.html.fromstring(Client().get(URL).text)
    assert page.get_element_by_id("citation").text == citation.replace("\r", "")
    assert page.xpath("//*[@id='organizers']//@href") == ["mailto:a%2Bb@example.org"]
