"""Find the forum and the post that a URL names."""

from django.http import HttpRequest

from challenge.domain.access import lookups
from challenge.domain.forum import reading
from challenge.models import Reply, Topic


def access_to(request: HttpRequest, challenge: str) -> reading.Access:
    return reading.access_of(request.user, lookups.challenge(request.user, challenge))


def post_in(access: reading.Access, topic: int, reply: int | None) -> Topic | Reply:
    """Find a reply, or the topic itself if the URL names no reply."""
    found = reading.topic(access, topic)
    return found if reply is None else reading.reply(access, found, reply)
