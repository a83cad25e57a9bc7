"""The cards of the home page, and its search and filters."""

from datetime import UTC, datetime

import lxml.html
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.models import Challenge, Phase, Task, Team
from tests.site.support.world import quiz


def year(number):
    return datetime(number, 3, 5, 12, tzinfo=UTC)


def cards(query="", client=None):
    page = lxml.html.fromstring((client or Client()).get(f"/{query}").text)
    return [
        (card.findtext(".//h2/a"), " ".join(card.find_class("state")[0].text_content().split()))
        for card in page.xpath("//ul[@class='cards']/li")
    ]


def titles(query):
    return [title for title, _ in cards(query)]


def plant(world):
    ended = world.phase(challenge="ended", opens_at=year(2020), closes_at=year(2021))
    running = world.phase(challenge="running", opens_at=year(2020), closes_at=year(2091))
    world.phase(challenge="running", slug="sooner", opens_at=year(2020), closes_at=year(2090))
    world.phase(None, challenge="running", slug="over", opens_at=year(2019), closes_at=year(2020))
    world.phase(None, challenge="paused", opens_at=year(2019), closes_at=year(2020))
    world.phase(None, challenge="paused", slug="final", opens_at=year(2080))
    world.phase(quiz(a="x"), kind="quiz", challenge="endless")
    for challenge in Challenge.objects.all():
        Challenge.objects.filter(pk=challenge.pk).update(title=challenge.slug.capitalize())
    for name in ("ann", "bob", "hidden"):
        world.participant(running, name)
    Team.objects.filter(name="hidden").update(sanction="hidden")
    world.participant(ended, "cy")


def test_cards_give_the_status_the_next_date_and_the_teams_and_can_be_searched_and_filtered(world):
    plant(world)
    Challenge.objects.filter(slug="paused").update(summary="Tumours of the ŒSOPHAGUS")
    assert cards() == [
        ("Endless", "Open No deadline 0 teams"),
        ("Running", "Open Deadline 5 Mar 2090 2 teams"),
        ("Paused", "Upcoming Opens 5 Mar 2080 0 teams"),
        ("Ended", "Finished Ended 5 Mar 2021 1 team"),
    ]
    assert titles("?status=open") == ["Endless", "Running"]
    assert titles("?status=open&kind=gap") == ["Running"]
    assert titles("?q=œsophagus+TUMOUR") == ["Paused"]
    assert titles("?q=tumour+liver") == titles("?q=%00") == titles("?status=nonsense") == []
    assert "No challenge matches." in Client().get("/?q=liver").text


def test_a_phase_without_ground_truth_does_not_make_a_challenge_open(world):
    world.phase(None, closes_at=year(2090))
    assert cards() == [("The challenge", "Upcoming 0 teams")]


def test_a_draft_is_listed_only_for_its_organizers(world):
    phase = world.phase(None, kind="quiz")
    olga = world.organizer(phase)
    Challenge.objects.update(published=False)
    assert cards(client=olga.browser) == [("The challenge", "Draft 0 teams")]
    assert cards() == cards("?status=draft") == []
    assert "quiz" not in Client().get("/").text


def test_forty_challenges_take_as_many_queries_as_one_and_fill_two_pages(world):
    counts = []
    for number in range(40):
        challenge = Challenge.objects.create(slug=f"c{number}", title=f"C{number}", published=True)
        task = Task.objects.create(challenge=challenge, slug="t", title="T", kind="gap")
        Phase.objects.create(task=task, slug="p", title="P")
        if number in (0, 39):
            with CaptureQueriesContext(connection) as queries:
                Client().get("/")
            counts.append(len(queries))
    assert counts[0] == counts[1]
    assert titles("") + titles("?page=2") == [f"C{number}" for number in reversed(range(40))]
