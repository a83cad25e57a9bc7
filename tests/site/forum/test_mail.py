"""Who gets a mail about a post."""

import pytest

from challenge.domain.forum import moderating, posting
from tests.site.forum.conftest import FORUM
from tests.site.support.world import Person


def test_each_follower_gets_one_mail_and_the_author_none(forum):
    ann, bob, olga = forum.ann, forum.bob, forum.olga
    ann.do(FORUM, "follow")
    topic = forum.ask(ann)
    assert forum.mailed() == ["olga"]
    bob.do(FORUM, "follow")
    bob.do(topic.get_absolute_url(), "follow")
    reply = forum.reply(olga, topic, "It is 2 mm.\n\nSee the header.")
    posting.mark_answer(reply, by=olga.user)
    posting.edit(topic, title="Which spacing?", text="Is it 1.5 mm?", by=ann.user)

    mails = forum.deliver()
    assert sorted(each.to for each in mails) == [["ann@example.org"], ["bob@example.org"]]
    assert mails[0].subject == "[Medalist] The challenge: a reply to “Which spacing?”"
    assert mails[0].body.startswith("olga (organizer) wrote:\n\n> It is 2 mm.\n> \n> See the header.\n\n")
    assert reply.get_absolute_url() in mails[0].body


def test_a_choice_about_a_topic_overrides_that_about_the_forum(forum):
    ann, bob, olga = forum.ann, forum.bob, forum.olga
    bob.press(FORUM, "Follow the forum")
    olga.press(FORUM, "Stop following the forum")
    topic = forum.ask(ann)
    assert forum.mailed() == ["bob"]
    bob.press(topic.get_absolute_url(), "Stop following")
    forum.reply(bob, topic)
    assert forum.mailed() == ["ann"]
    olga.press(topic.get_absolute_url(), "Follow this topic by email")
    forum.reply(ann, topic)
    assert forum.mailed() == ["olga"]


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize("loss", ["forum closed", "draft", "hidden"])
def test_nobody_gets_a_post_after_losing_the_right_to_read_it(forum, loss, is_queued):
    forum.set(forum="public")
    Person("stranger").do(FORUM, "follow")
    topic = forum.ask(forum.olga)
    assert forum.mailed() == ["stranger"]
    if is_queued or loss == "hidden":
        reply = forum.reply(forum.olga, topic)
    if loss == "hidden":
        moderating.hide(reply if is_queued else topic, reason="Wrong.", by=forum.olga.user)
    else:
        forum.set(**{"published": False} if loss == "draft" else {"forum": "participants"})
        if not is_queued:
            forum.ask(forum.olga)
    assert forum.mailed() == []


def test_a_queued_mail_has_the_edited_text(forum):
    topic = forum.ask(forum.ann, text="My token is SECRET.")
    posting.edit(topic, title="Help", text="My token fails.", by=forum.ann.user)
    [mail] = forum.deliver()
    assert ("SECRET" in mail.body, "> My token fails." in mail.body) == (False, True)


def test_the_author_is_told_why_a_post_was_hidden(forum):
    topic = forum.ask(forum.ann)
    forum.deliver()
    moderating.hide(topic, reason="Off topic.", by=forum.olga.user)
    [mail] = forum.deliver()
    assert (mail.to, "Their reason: Off topic." in mail.body) == (["ann@example.org"], True)


def test_a_follower_who_has_turned_mail_off_is_told_so(forum, settings):
    settings.MAIL_TO_CONSOLE = False
    forum.bob.do("/account/mail/")
    assert "you have turned email off" in forum.bob.press(FORUM, "Follow the forum").text
    forum.ask(forum.olga)
    assert forum.mailed() == []
