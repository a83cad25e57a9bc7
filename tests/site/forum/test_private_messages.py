"""Private messages reach the submission's team and the organizers, and nobody else."""

import pytest
from django.test import Client

from challenge.domain.challenges import setup
from challenge.domain.forum import moderating, posting, private_messages
from challenge.domain.participants import accounts, membership
from challenge.models import AuditText, Mail, PrivateMessage, Reply, Submission, Subscription, Topic
from tests.site.forum.conftest import FORUM
from tests.site.support import forms
from tests.site.support.world import MANAGE


@pytest.fixture
def submission(forum, world):
    found = Submission.objects.get(pk=forum.ann.submit(world.phase(slug="scored"), 7))
    forum.deliver()
    return found


def test_a_team_and_the_organizers_write_to_each_other_unseen(forum, submission):
    ann, bob, olga = forum.ann, forum.bob, forum.olga
    forum.set(forum="public")
    bob.press(FORUM, "Follow the forum")
    before = [bob.page(url).count("<") for url in (FORUM, "/my/", "/challenges/c/")]
    url = f"{submission.get_absolute_url()}messages/"
    assert f'"{url}">Write privately to the organizers' in ann.page(submission.get_absolute_url())

    sent = ann.press(url, "Send", text="Why did MARKER fail?")
    assert ("Why did MARKER fail?" in sent.text, "hidden scores" in sent.text) == (True, False)
    assert forum.mailed() == ["olga"]
    assert "Private messages about 1 submission</a> to answer" in olga.page(MANAGE)
    assert "1 to answer" in olga.page("/my/")
    assert "ann: run.txt awaits an answer" in forms.words(olga.browser.get(f"{MANAGE}messages/"))
    assert "Do not give hidden scores away" in olga.page(url)

    olga.press(url, "Send", text="MARKER had a typo.")
    assert forum.mailed() == ["ann"]
    assert "to answer" not in olga.page(MANAGE)
    assert "The organizers wrote about run.txt" in ann.page("/my/")
    assert "2 private messages" in ann.page(submission.get_absolute_url())

    assert [bob.page(each).count("<") for each in (FORUM, "/my/", "/challenges/c/")] == before
    assert "No post has all of these words" in bob.page(f"{FORUM}?q=marker")
    assert (bob.browser.get(url).status_code, Client().get(url).status_code) == (404, 302)
    assert "no such submission" in bob.attempt(url, "send", text="Me too.")
    assert "Only the challenge's organizers" in ann.attempt(
        url, "dismiss", id=PrivateMessage.objects.last().pk
    )
    assert "MARKER" not in olga.page(f"{MANAGE}audit/")


def test_dismissing_leaves_a_message_that_arrived_meanwhile(forum, submission):
    url = private_messages.send(submission, text="Thanks!", by=forum.ann.user).get_absolute_url()
    stale = forum.olga.browser.get(url)
    private_messages.send(submission, text="One more thing.", by=forum.ann.user)
    assert "awaits an answer" in forum.olga.press(stale, "No answer is needed").text
    assert "awaits an answer" not in forum.olga.press(url, "No answer is needed").text
    assert forum.olga.page(f"{MANAGE}audit/").count("messages.dismissed") == 2


def test_a_removed_member_loses_the_messages_even_about_their_own_upload(forum, submission):
    ann, olga = forum.ann, forum.olga
    membership.join(forum.bob.user, ann.team)
    forum.deliver()
    url = private_messages.send(submission, text="MARKER", by=olga.user).get_absolute_url()
    membership.remove(ann.user, ann.team, reason="Left the lab.", by=olga.user)
    assert [mail.to for mail in forum.deliver() if "MARKER" in mail.body] == [["bob@example.org"]]
    assert ann.browser.get(url).status_code == 404
    assert "private message" not in ann.page(submission.get_absolute_url())
    assert "organizers wrote" not in ann.page("/my/")
    assert "MARKER" in forum.bob.page(url)
    forum.set(published=False)
    assert forum.bob.browser.get(url).status_code == 404


@pytest.mark.parametrize("has_teammate", [False, pytest.param(True, marks=pytest.mark.long)])
def test_deleting_an_account_erases_its_name(forum, world, has_teammate):
    zoe, olga = world.participant(phase := world.phase(slug="scored"), "zoltana", "Team"), forum.olga
    submission = Submission.objects.get(pk=zoe.submit(phase, 7))
    if has_teammate:
        membership.join(forum.bob.user, zoe.team)
    topic = forum.ask(zoe)
    moderating.hide(forum.reply(zoe, topic), reason="Please stop, zoltana.", by=olga.user)
    private_messages.send(submission, text="Why?", by=zoe.user)
    accounts.delete(zoe.user, by=zoe.user)

    for url in (FORUM, topic.get_absolute_url(), f"{MANAGE}audit/", f"{MANAGE}messages/"):
        assert "zoltana" not in olga.page(url)
    assert "A former user" in forum.ann.page(topic.get_absolute_url())
    for model in (Mail, AuditText, Topic, Reply, PrivateMessage):
        assert "zoltana" not in str(list(model.objects.values()))
    assert not Subscription.objects.filter(user=zoe.user).exists()
    assert [each.author for each in PrivateMessage.objects.all()] == ([None] if has_teammate else [])
    assert sum(mail.body.startswith("A former user wrote:") for mail in forum.deliver()) == (
        4 if has_teammate else 2
    )


def test_deleting_a_challenge_deletes_its_forum_and_the_queued_mail(forum):
    posting.mark_answer(forum.reply(forum.bob, forum.ask(forum.ann)), by=forum.ann.user)
    assert Mail.objects.count() == 3
    setup.delete(forum.challenge, by=forum.olga.user)
    assert [model.objects.count() for model in (Topic, Reply, Subscription, Mail)] == [0] * 4
