"""Announcements are the forum's pinned kind of topic, and are public."""

from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client

from challenge.domain.forum import posting
from challenge.models import Announcement, Challenge, Reply, Topic
from tests.site.forum.conftest import FORUM
from tests.site.support import forms
from tests.site.support.world import MANAGE, Person


def test_an_announcement_is_public_but_its_replies_are_not(forum):
    forum.ann.do(FORUM, "follow")
    forum.bob.do(FORUM, "unfollow")
    forum.olga.do(f"{MANAGE}announcements/", "announce", title="More time", text="A week.")
    assert forum.mailed() == ["ann", "bob"]
    announcement = Announcement.objects.get()
    forum.reply(forum.ann, announcement, "MARKER")
    forum.ask(forum.bob)
    assert "More time announcement pinned" in forms.words(forum.bob.browser.get(FORUM)).split("Which")[0]
    assert "MARKER" in forum.bob.page(announcement.get_absolute_url())

    for client in (Client(), Person("stranger").browser):
        for url in ("/challenges/c/", FORUM, announcement.get_absolute_url()):
            shown = forms.words(client.get(url))
            assert "More time" in shown
            assert [word for word in ("MARKER", "1 reply", "last reply", "Which") if word in shown] == []
        assert "More time" not in client.get(f"{FORUM}?q=marker").text


def test_any_organizer_edits_or_deletes_an_announcement_and_the_log_names_it(forum, world):
    announcement = posting.announce(forum.challenge, title="More time", text="A day.", by=forum.olga.user)
    forum.reply(forum.ann, announcement)
    url, otto = announcement.get_absolute_url(), world.organizer(forum.phase, "otto")
    assert "only your own" in forum.ann.attempt(url, "edit", title="No time", text="None.")
    assert "cannot be hidden" in otto.attempt(url, "hide", reason="Wrong.")
    otto.press(f"{url}edit/", "Save", text="A week.")
    assert "A week." in Client().get("/challenges/c/").text
    assert "text: A day. → A week." in otto.page(f"{MANAGE}audit/")

    topic = forum.ask(forum.ann)
    assert "no longer exists" in otto.attempt(f"{MANAGE}announcements/", "delete", id=topic.pk)
    otto.press(f"{MANAGE}announcements/", "Delete")
    assert (list(Topic.objects.all()), Reply.objects.count()) == ([topic], 0)


@pytest.mark.long
@pytest.mark.commits
def test_stored_announcements_become_topics_with_their_ids_and_dates():
    before = [("challenge", "0020_forum_papers_and_qualifying")]
    executor = MigrationExecutor(connection)
    latest = executor.loader.graph.leaf_nodes()
    executor.migrate(before)
    old = executor.loader.project_state(before).apps
    written, text = datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC), "Grüße\r\n" * 30_000
    try:
        challenge = old.get_model("challenge.Challenge").objects.create(slug="c", title="C", published=True)
        olga = old.get_model("challenge.User").objects.create(username="olga")
        rows = old.get_model("challenge.Announcement").objects
        _, kept, last = (rows.create(challenge=challenge, title=title, text=text).pk for title in "ABC")
        rows.exclude(pk=kept).delete()
        rows.update(created_at=written)
        old.get_model("challenge.AuditEvent").objects.create(
            actor=olga, action="announcement.made", subject_type="announcement", subject_id=str(kept)
        )
    finally:
        MigrationExecutor(connection).migrate(latest)

    found = Announcement.objects.get()
    assert (found.pk, found.title, found.text, found.created_at) == (kept, "B", text, written)
    assert (found.author_name, found.pinned, found.by_organizer) == ("olga", True, True)
    assert Topic.objects.create(challenge=Challenge.objects.get(), title="New", text="Text.").pk > last
