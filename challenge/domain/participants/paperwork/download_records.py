"""Keep the record of who downloaded which of a challenge's data, under which version of its agreement."""

from django.db import transaction
from django.db.models import QuerySet

from challenge.infrastructure.database import in_seconds
from challenge.models import Acceptance, Challenge, Download, Phase, User

Kind = Download.Kind

# A download manager sends many requests for one file, and so does a download that is resumed.
_REPEAT_SECONDS = 3_600


def record(user: User, phase: Phase, kind: Download.Kind, name: str, *, sha256: str = "") -> None:
    """Record that a user gets some of a phase's data, unless they got the same within the last hour.

    Call this once the visibility rule has allowed the download. Nothing is recorded for organizers, or while
    the challenge has no agreement.
    """
    of_challenge = user.acceptances.filter(agreement__challenge=phase.task.challenge_id)
    # Take the latest acceptance even if its version has been replaced since the download was allowed.
    acceptance = of_challenge.first()
    if acceptance is None or not phase.challenge.agreements.filter(ended_at=None).exists():
        return
    what = {"phase_name": f"{phase.task.slug}/{phase.slug}", "kind": kind, "name": name, "sha256": sha256}
    recent = acceptance.downloads.filter(at__gt=in_seconds(-_REPEAT_SECONDS), **what)
    if recent.exists():
        return
    with transaction.atomic():
        Acceptance.objects.select_for_update(no_key=True).get(pk=acceptance.pk)  # Requests may be parallel.
        if not recent.exists():
            acceptance.downloads.create(**what)


def of_challenge(challenge: Challenge) -> QuerySet[Download]:
    """Return a challenge's recorded downloads, latest first."""
    found = Download.objects.filter(acceptance__agreement__challenge=challenge)
    with_people = found.select_related("acceptance__agreement", "acceptance__user")
    return with_people.defer("acceptance__agreement__text")
