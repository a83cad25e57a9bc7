"""Visitors share stored leaderboards, which are never stale and never reach or come from another reader."""

import gzip
import threading
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.http import HttpResponse
from django.test import Client, RequestFactory
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from challenge.domain.challenges import reveals, setup
from challenge.http.visitor_cache import cached_for_visitors
from challenge.infrastructure import revision
from challenge.models import Challenge, SiteSettings, Submission, Task, Team, User
from tests.site.support.world import at_once, references
from tests.support.servers import wait_for

PAGE = "/challenges/c/tasks/gap/"
API = "/api/v1/challenges/c/tasks/gap/leaderboard"
OVERALL = "/challenges/c/overall/"


@pytest.fixture
def phase(world):
    """Ann's 7 is 3 from the public references, and 763 from the private ones."""
    phase = world.phase(references(10, 770), closes_at=timezone.now() + timedelta(days=2))
    Challenge.objects.update(overall_board=True)
    phase.ann = world.participant(phase, team="Owls")
    phase.ann.submit(phase, 7)
    world.work()
    return phase


def get(url, **headers):
    return Client().get(url, headers=headers)


def is_stored(url):
    """Ask three times, since a process's first rendering also reads tables that it then remembers."""
    get(url), get(url)
    with CaptureQueriesContext(connection) as queries:
        assert get(url).status_code == 200
    return not any("challenge_boardentry" in query["sql"] for query in queries)


def test_visitor_gets_the_stored_page_compressed_or_not_at_all_if_unchanged(phase):
    for url in (PAGE, API, OVERALL):
        assert is_stored(url)
        plain, packed = get(url), get(url, accept_encoding="br, gzip;q=0.5")
        assert "Owls" in plain.text
        assert (gzip.decompress(packed.content), packed["Content-Encoding"]) == (plain.content, "gzip")
        assert int(packed["Content-Length"]) == len(packed.content) < len(plain.content)
        assert get(url, accept_encoding="gzip;q=0").content == plain.content
        unchanged = get(url, if_none_match=plain["ETag"])
        assert (unchanged.status_code, unchanged.content) == (304, b"")
        for response in (plain, packed, unchanged):
            assert response["Cache-Control"] == "no-cache"
            assert response["Vary"] == "Cookie, Authorization, Accept-Encoding"
            assert "default-src 'self'" in response["Content-Security-Policy"]


def test_every_change_shows_at_once_however_it_is_written(world, phase):
    def rename_by_sql():
        with connection.cursor() as cursor:
            cursor.execute("UPDATE challenge_team SET name = 'Larks'")

    def score_a_rival():
        world.participant(phase, "bob", team="Wrens").submit(phase, 9)
        world.work()

    def reveal():
        reveals.force(phase, reason="The end.", by=None)
        world.work()

    changes = [
        (rename_by_sql, "Larks", (PAGE, API, OVERALL)),
        (lambda: Submission.objects.update(method="U-Net"), "U-Net", (PAGE, API)),
        (lambda: Task.objects.update(title="Livers"), "Livers", (PAGE, OVERALL)),
        (lambda: SiteSettings.objects.update_or_create(pk=1, defaults={"name": "Arena"}), "Arena", (PAGE,)),
        (score_a_rival, "Wrens", (PAGE, API, OVERALL)),
        (reveal, "763", (PAGE, API)),
    ]
    for change, shown, urls in changes:
        assert all(map(is_stored, urls))
        before = {url: get(url) for url in urls}
        change()
        for url in urls:
            after = get(url, if_none_match=before[url]["ETag"])
            assert (f">{shown}" in before[url].text, after.status_code, shown in after.text) == (
                False,
                200,
                True,
            )
    assert is_stored(PAGE)
    Challenge.objects.update(published=False)
    assert {get(url).status_code for url in (PAGE, API, OVERALL)} == {404}


def test_hidden_leaderboard_is_gone_at_once(phase):
    assert all(map(is_stored, (PAGE, API, OVERALL)))
    setup.save(phase, {"board_hidden": True}, by=None)
    assert not any("Owls" in get(url).text for url in (PAGE, API, OVERALL))


def test_page_follows_the_clock_without_any_write(phase, monkeypatch):
    assert is_stored(PAGE)
    assert ">Open<" in get(PAGE).text
    for time, state in (
        (phase.closes_at, "Open"),
        (phase.closes_at + timedelta(microseconds=1), "Closed"),
        (phase.opens_at - timedelta(seconds=1), "Upcoming"),
        (phase.opens_at, "Open"),
    ):
        monkeypatch.setattr(timezone, "now", lambda time=time: time)
        assert f">{state}<" in get(PAGE).text


def test_other_readers_neither_get_nor_leave_a_stored_response(world, phase):
    olga = world.organizer(phase)
    for url, client in ((f"{PAGE}?split=private", olga.browser), (f"{API}?split=private", olga.api)):
        for _ in range(3):
            own = client.get(url, headers={"Accept-Encoding": "gzip", "If-None-Match": "*"})
            assert "Owls" in own.text
            assert (own["Cache-Control"], own.has_header("ETag")) == ("private, no-cache", False)
            assert "Owls" not in get(url).text
    assert is_stored(PAGE)
    assert "Your team" in phase.ann.page(PAGE)
    assert "Your team" not in get(PAGE).text
    assert is_stored(API)
    assert get(API, authorization="Bearer wrong").status_code == 401


def test_message_reaches_only_the_visitor_whom_it_is_for(phase):
    assert is_stored(PAGE)
    phase.ann.browser.post("/accounts/logout/")
    del phase.ann.browser.cookies["sessionid"]
    assert "signed out" in phase.ann.page(PAGE).replace("logged", "signed")
    assert 'role="status"' not in get(PAGE).text.split("<h1")[0]


def test_time_zones_and_hosts_do_not_share_a_page(phase):
    assert is_stored(PAGE)
    in_tokyo = Client()
    in_tokyo.cookies["zone"] = "Asia/Tokyo"
    assert (" JST<" in in_tokyo.get(PAGE).text, " JST<" in get(PAGE).text) == (True, False)
    assert "http://localhost/" in get(PAGE, host="localhost").text
    assert "http://localhost/" not in get(PAGE).text


def test_new_teams_and_uploads_keep_the_stored_page(world, phase):
    before = revision.current()
    world.participant(phase, "bob").submit(phase, 9)
    assert revision.current() == before


def test_view_that_reads_an_unwatched_table_is_never_stale():
    view = cached_for_visitors(lambda request: HttpResponse(User.objects.count()))
    for count in range(3):
        assert view(RequestFactory().get("/")).text == str(count)
        User.objects.create(username=f"user{count}")


@pytest.mark.commits
def test_change_that_commits_late_shows_and_delays_no_other(world):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer at a time")
    challenge = Challenge.objects.create(slug="c", title="Before")
    Team.objects.create(challenge=challenge, name="Before")
    view = cached_for_visitors(
        lambda request: HttpResponse(f"{Challenge.objects.get()} {Team.objects.get()}")
    )
    written, seen = threading.Event(), []

    def slow_writer():
        with transaction.atomic():
            Challenge.objects.update(title="Slow")
            written.set()
            wait_for(lambda: seen, seconds=10)

    def quick_writer():
        written.wait(10)
        Team.objects.update(name="Quick")
        seen.append(view(RequestFactory().get("/")).text)

    at_once(lambda write: write(), [slow_writer, quick_writer])
    assert [*seen, view(RequestFactory().get("/")).text] == ["Before Quick", "Slow Quick"]


@pytest.mark.commits
def test_change_during_a_rendering_shows_to_the_next_visitor():
    Challenge.objects.create(slug="c", title="Before")

    @cached_for_visitors
    def view(request):
        title = Challenge.objects.get().title
        at_once(lambda _: Challenge.objects.filter(title="Before").update(title="After"), [1])
        return HttpResponse(title)

    assert [view(RequestFactory().get("/")).text for _ in range(2)] == ["Before", "After"]
