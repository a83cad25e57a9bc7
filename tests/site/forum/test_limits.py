"""A post past a limit is refused in plain words, and what was typed comes back."""

from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client
from django.utils import timezone

from challenge.infrastructure import database
from challenge.models import Reply, Topic
from tests.site.forum.conftest import FORUM
from tests.site.support import forms
from tests.site.support.world import MANAGE


def typed(response, button):
    return {name: values[0] for name, values in forms.with_button(response, button).values().items()}


def test_the_limit_counts_characters_as_the_writer_sees_them(forum):
    text = "肝\r\n" * 9_999 + "😀😀"
    forum.ann.do(f"{FORUM}new/", title="t" * 200, text=text)
    assert len(Topic.objects.get().text) == 20_000
    refused = forum.ann.press(f"{FORUM}new/", "Post the topic", title="t" * 201, text="Kept.")
    assert "The title has 201 characters, but the limit is 200." in forms.errors(refused)[0]
    assert typed(refused, "Post the topic")["text"] == "Kept."


@pytest.mark.parametrize("length", [20_001, pytest.param(3_000_000, marks=pytest.mark.long)])
def test_a_text_that_is_too_long_comes_back_whole(forum, length):
    text = "x" * length
    url = forum.ask(forum.ann).get_absolute_url()
    for page, button in ((f"{FORUM}new/", "Post the topic"), (url, "Reply"), (f"{url}edit/", "Save")):
        refused = forum.ann.press(page, button, title="Title", text=text)
        assert f"has {length:,} characters, but the limit is 20,000" in forms.errors(refused)[0]
        assert typed(refused, button)["text"] == text
    assert ([each.text for each in Topic.objects.all()], Reply.objects.count()) == (["Is it 1 mm?"], 0)


def test_an_announcement_that_is_too_long_comes_back_whole(forum):
    refused = forum.olga.press(f"{MANAGE}announcements/", "Announce", title="News", text="x" * 1_100_000)
    assert "the limit is 100,000" in forms.errors(refused)[0]
    assert typed(refused, "Announce")["text"] == "x" * 1_100_000


def test_a_huge_body_is_refused_by_its_declared_length(forum):
    for client, megabytes in ((forum.ann.browser, 10), (Client(), 1)):
        refused = client.generic("POST", f"{FORUM}new/", CONTENT_LENGTH=str(megabytes * 10**6 + 1))
        assert (refused.status_code, f"larger than {megabytes} MB" in refused.text) == (413, True)


def test_the_eleventh_post_in_a_minute_is_refused_and_kept(forum, monkeypatch):
    now = datetime(2030, 1, 1, 12, 0, 45, tzinfo=UTC)
    monkeypatch.setattr(database, "now", lambda: now)
    topic = forum.ask(forum.ann)
    assert "limit is 20,000" in forum.ann.attempt(topic.get_absolute_url(), "reply", text="x" * 20_001)
    for _ in range(9):
        forum.reply(forum.ann, topic)
    refused = forum.ann.press(topic.get_absolute_url(), "Reply", text="A long thought.")
    assert forms.errors(refused) == ["Too many posts in one minute. Try again in 15 s."]
    assert (refused.status_code, refused["Retry-After"]) == (429, "15")
    now += timedelta(seconds=15)
    forum.ann.press(refused, "Reply")
    assert (Reply.objects.count(), Reply.objects.last().text) == (10, "A long thought.")


def test_a_participant_writes_a_hundred_posts_a_day(forum):
    topic = forum.ask(forum.ann)
    Reply.objects.bulk_create(Reply(topic=topic, author=forum.ann.user, text="More.") for _ in range(99))
    refused = forum.ann.press(topic.get_absolute_url(), "Reply", text="Kept.")
    assert (refused.status_code, "100 posts and messages" in forms.errors(refused)[0]) == (429, True)
    Topic.objects.update(created_at=timezone.now() - timedelta(hours=25))
    forum.ann.press(refused, "Reply")
    assert Reply.objects.last().text == "Kept."
