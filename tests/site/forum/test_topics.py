"""Asking, answering, editing, moderating and searching, through the pages."""

import lxml.html
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.domain.forum import moderating, posting
from challenge.models import AuditEvent, Registration, Reply, Topic, User
from tests.site.forum.conftest import FORUM
from tests.site.support import forms
from tests.site.support.world import MANAGE, Person, at_once


def titles(client, query=""):
    return lxml.html.fromstring(client.get(FORUM + query).text).xpath("//a[@class='title']/text()")


def test_a_question_is_answered_and_leaves_the_organizers_list(forum):
    ann, olga = forum.ann, forum.olga
    asked = ann.press(f"{FORUM}new/", "Post the topic", title="Which spacing?", text="Is it **1 mm**?")
    assert "<strong>1 mm</strong>" in asked.text
    assert "1 topic in the forum</a> without an answer" in olga.page(MANAGE)
    assert titles(olga.browser, "?show=unanswered") == ["Which spacing?"]

    answered = olga.press(olga.press(forms.address(asked), "Reply", text="2 mm."), "Mark as the answer")
    headers = lxml.html.fromstring(answered.text).xpath("//article/header")
    assert [each.xpath("strong/text() | span/text()") for each in headers] == [
        ["ann"],
        ["olga", "organizer", "accepted answer"],
    ]
    assert "without an answer" not in olga.page(MANAGE)
    listed = forms.words(forum.bob.browser.get(FORUM))
    assert "Which spacing? answered ann" in listed
    assert listed.endswith("1 reply")


def test_only_the_asker_and_organizers_choose_the_one_answer(forum):
    topic = forum.ask(forum.ann)
    first, second = (forum.reply(forum.bob, topic) for _ in range(2))
    assert "Only the person who asked" in forum.bob.attempt(first.get_absolute_url(), "accept")
    forum.ann.do(first.get_absolute_url(), "accept")
    forum.olga.do(second.get_absolute_url(), "accept")
    forum.ann.do(first.get_absolute_url(), "unaccept")  # From a stale page, which must not unmark the second.
    assert list(Reply.objects.filter(is_answer=True)) == [second]
    forum.ann.do(second.get_absolute_url(), "unaccept")
    assert not Reply.objects.filter(is_answer=True).exists()


@pytest.mark.long
@pytest.mark.commits
def test_answers_that_are_marked_at_once_leave_one(forum):
    topic = forum.ask(forum.ann)
    replies = [forum.reply(forum.bob, topic) for _ in range(4)]
    at_once(lambda reply: posting.mark_answer(reply, by=forum.ann.user), replies)
    assert Reply.objects.filter(is_answer=True).count() == 1


def test_only_its_author_edits_a_post(forum):
    topic = forum.ask(forum.ann)
    reply = forum.reply(forum.bob, topic)
    for person in (forum.ann, forum.olga):
        assert "only your own posts" in person.attempt(reply.get_absolute_url(), "edit", text="Mine now.")
    assert "edited" not in forms.words(forum.bob.press(f"{reply.get_absolute_url()}edit/", "Save"))
    forum.bob.do(reply.get_absolute_url(), "edit", text="It is 3 mm.")
    shown = forms.words(forum.ann.press(f"{topic.get_absolute_url()}edit/", "Save", title="Which voxels?"))
    assert ("Which voxels?" in shown, "It is 3 mm." in shown, shown.count("edited")) == (True, True, 2)


@pytest.mark.parametrize(
    ("fields", "readers", "writers"),
    [
        ({"forum": "participants"}, "ann olga", "ann olga"),
        ({"forum": "public"}, "visitor pending ann olga", "pending ann olga"),
        ({"forum": "public", "published": False}, "olga", "olga"),
    ],
)
def test_the_setting_says_who_reads_and_writes(forum, fields, readers, writers):
    topic = forum.ask(forum.bob, "MARKER")
    forum.set(**fields)
    pending = Person("pending")
    Registration.objects.create(challenge=forum.challenge, user=pending.user, status="pending")
    clients = {"visitor": Client()} | {p.user.username: p.browser for p in (pending, forum.ann, forum.olga)}
    for url in (FORUM, f"{FORUM}?q=mm", topic.get_absolute_url()):
        assert [
            name for name, client in clients.items() if "MARKER" in client.get(url).text
        ] == readers.split()
    for client in clients.values():
        client.post(f"{FORUM}new/", {"title": "New", "text": "Text."})
        client.post(f"{topic.get_absolute_url()}reply/", {"text": "Text."})
    for written in (Topic.objects.filter(title="New").order_by("pk"), Reply.objects.all()):
        assert [post.author.username for post in written] == writers.split()


def test_a_topic_is_not_found_under_another_challenge(forum, world):
    topic = forum.ask(forum.ann)
    other = world.organizer(world.phase(None, challenge="other"), "otto")
    assert other.browser.get(f"/challenges/other/forum/{topic.pk}/").status_code == 404


def test_a_hidden_reply_shows_only_to_its_author_and_organizers_until_it_is_restored(forum):
    ann, bob, olga = forum.ann, forum.bob, forum.olga
    topic = forum.ask(ann)
    reply = forum.reply(bob, topic, "LEAKED labels")
    posting.mark_answer(reply, by=ann.user)
    url = reply.get_absolute_url()
    assert "Only the challenge's organizers" in ann.attempt(url, "hide", reason="Mine.")
    assert "required" in olga.attempt(url, "hide", reason=" ")
    olga.do(url, "hide", reason="Against RULE 4.")

    for person, sees in ((ann, False), (bob, True), (olga, True)):
        page = person.page(topic.get_absolute_url())
        assert ("LEAKED" in page, "RULE 4" in page, "accepted answer" in page) == (sees, sees, False)
    assert (titles(ann.browser, "?q=leaked"), "0 replies" in ann.page(FORUM)) == ([], True)
    assert "cannot be edited" in bob.attempt(url, "edit", text="Innocent.")
    assert "cannot be the answer" in ann.attempt(url, "accept")

    olga.do(url, "restore")
    assert "LEAKED" in ann.page(topic.get_absolute_url())
    log = olga.page(f"{MANAGE}audit/")
    assert [each in log for each in ("reply.hidden", "reply.restored", "RULE 4")] == [True] * 3
    assert "LEAKED" not in log


def test_a_hidden_topic_is_gone_for_others_and_takes_no_replies(forum):
    topic = forum.ask(forum.ann, "Cheap watches")
    reply = forum.reply(forum.bob, topic)
    moderating.hide(topic, reason="Spam.", by=forum.olga.user)
    assert (titles(forum.bob.browser), titles(forum.ann.browser)) == ([], ["Cheap watches"])
    for url in (topic.get_absolute_url(), reply.get_absolute_url(), f"{reply.get_absolute_url()}edit/"):
        assert forum.bob.browser.get(url).status_code == 404
    assert "takes no more replies" in forum.ann.attempt(topic.get_absolute_url(), "reply", text="Why?")


def test_pinned_topics_come_first_and_then_the_latest_post(forum):
    first, second, _ = (forum.ask(forum.ann, title) for title in "ABC")
    reply = forum.reply(forum.bob, second)
    assert "Only the challenge's organizers" in forum.ann.attempt(first.get_absolute_url(), "pin")
    forum.olga.do(first.get_absolute_url(), "pin")
    assert titles(forum.bob.browser) == ["A", "B", "C"]
    forum.olga.do(first.get_absolute_url(), "unpin")
    moderating.hide(reply, reason="Spam.", by=forum.olga.user)
    assert titles(forum.bob.browser) == ["C", "B", "A"]
    assert [event.action for event in AuditEvent.objects.all()[1:3]] == ["topic.unpinned", "topic.pinned"]


def test_search_needs_every_word_and_leads_to_the_reply(forum):
    spacing = forum.ask(forum.ann, "Voxel spacing", "Is it 100% isotropic?")
    forum.ask(forum.ann, "Deadline", "Which zone?")
    reply = forum.reply(forum.bob, spacing, "Resample with SimpleITK.")
    client = forum.bob.browser
    for words in ("VOXEL+isotropic", "simpleitk", "spacing+resample", "%25", "voxel%00"):
        assert titles(client, f"?q={words}") == ["Voxel spacing"]
    assert titles(client, "?q=voxel+zone") == []
    assert reply.get_absolute_url() in client.get(f"{FORUM}?q=simpleitk").text
    assert reply.get_absolute_url() not in client.get(f"{FORUM}?q=voxel").text


def test_a_link_to_a_reply_finds_its_page(forum):
    topic = forum.ask(forum.ann)
    replies = Reply.objects.bulk_create(Reply(topic=topic, text=f"Number {n}.") for n in range(1, 22))
    for reply, page in ((replies[19], 1), (replies[20], 2)):
        shown = forum.bob.browser.get(reply.get_absolute_url(), follow=True)
        assert shown.redirect_chain == [(f"{topic.get_absolute_url()}?page={page}#reply-{reply.pk}", 302)]
        assert reply.text in shown.text
    assert Client().get(replies[0].get_absolute_url()).url.startswith("/accounts/login/?next=")


@pytest.mark.slow
def test_a_forum_of_10000_posts_takes_as_many_queries_as_one_of_10(forum):
    challenge, topic = forum.challenge, forum.ask(forum.ann)
    authors = User.objects.bulk_create(User(username=f"user{n}") for n in range(40))

    def add(topics, replies):
        text = "On $x^2$: ![a plot](plot.png)"
        Topic.objects.bulk_create(
            Topic(challenge=challenge, author=authors[n % 40], title="More", text=text) for n in range(topics)
        )
        Reply.objects.bulk_create(
            Reply(topic=topic, author=authors[n % 40], text=text) for n in range(replies)
        )

    def queries():
        counts = []
        for url in (FORUM, f"{FORUM}?q=plot", topic.get_absolute_url(), MANAGE):
            with CaptureQueriesContext(connection) as captured:
                (forum.ann if url == FORUM else forum.olga).page(url)
            # A rate limit takes more queries for its first request.
            counts.append(sum("challenge_" in q["sql"] and "_tally" not in q["sql"] for q in captured))
        return counts

    add(4, 5)
    few = queries()
    add(1_990, 8_000)
    assert Topic.objects.count() + Reply.objects.count() == 10_000
    assert queries() == few
