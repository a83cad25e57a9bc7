"""Decide who may read a method paper."""

from django.db.models import Q, QuerySet

from challenge.domain.access.visibility.readers import challenges
from challenge.models import Paper, User


def papers(reader: User) -> QuerySet[Paper]:
    """Return the papers that a user can download: their teams', and all in the challenges they organize."""
    found = Paper.objects.filter(file__isnull=False, team__challenge__in=challenges(reader))
    if not reader.is_superuser:
        own = Q(team__in=reader.memberships.values("team")) | Q(team__last_member=reader)
        found = found.filter(own | Q(team__challenge__in=reader.organized.all()))
    return found.select_related("file", "team", "phase__task__challenge")
