"""A forum survives a backup and restore."""

import pytest

from challenge.domain.forum import moderating, posting, private_messages
from challenge.domain.operations.backup import backups, restoring
from challenge.models import Submission
from tests.site.operations.test_backups import become_empty, every_row
from tests.site.support.backups import own_storage  # noqa: F401


@pytest.mark.long
@pytest.mark.commits
def test_a_restored_forum_has_every_post_and_sends_its_queued_mail(forum, world, settings, tmp_path):
    ann, bob, olga = forum.ann, forum.bob, forum.olga
    submission = Submission.objects.get(pk=ann.submit(world.phase(slug="scored"), 7))
    private_messages.send(submission, text="Why?", by=ann.user)
    posting.announce(forum.challenge, title="Grüße", text="Welcome. 😀", by=olga.user)
    topic = forum.ask(ann)
    posting.mark_answer(forum.reply(olga, topic), by=ann.user)
    moderating.hide(forum.reply(bob, topic), reason="Spam.", by=olga.user)
    expected = every_row()

    assert backups.take(tmp_path / "backup").problems == []
    become_empty(settings)
    assert restoring.restore(tmp_path / "backup").problems == []
    assert every_row() == expected
    assert forum.mailed() == ["ann", "ann", "bob", "bob", "olga", "olga", "olga"]
