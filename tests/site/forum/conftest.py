"""A challenge with two participants and an organizer."""

from functools import cached_property

import pytest

from challenge.domain.forum import posting
from challenge.domain.jobs import mail
from challenge.models import Challenge, Job

FORUM = "/challenges/c/forum/"


class Forum:
    def __init__(self, world, outbox):
        self.phase = world.phase(None)
        self.olga = world.organizer(self.phase)
        self._world, self._outbox = world, outbox

    # A participant registers when a test first names them, which saves the other tests that time.
    @cached_property
    def ann(self):
        return self._world.participant(self.phase)

    @cached_property
    def bob(self):
        return self._world.participant(self.phase, "bob")

    @property
    def challenge(self):
        return Challenge.objects.get(slug="c")

    def set(self, **fields):
        Challenge.objects.filter(slug="c").update(**fields)

    def ask(self, person, title="Which spacing?", text="Is it 1 mm?"):
        return posting.start_topic(self.challenge, title=title, text=text, by=person.user)

    def reply(self, person, topic, text="It is 2 mm."):
        return posting.reply(topic, text=text, by=person.user)

    def deliver(self):
        """Sends the queued mail, and returns it."""
        self._outbox.clear()
        for job in Job.objects.filter(type=Job.Type.MAIL):
            mail.deliver(job)
        return list(self._outbox)

    def mailed(self):
        """Sends the queued mail, and returns the name of each mail's recipient."""
        return sorted(each.to[0].partition("@")[0] for each in self.deliver())


@pytest.fixture
def forum(world, mailoutbox):
    return Forum(world, mailoutbox)
