"""Create or change a challenge so that it matches its definition (blueprint), either completely or not at
all.

A preview does the same work and then rolls it back, so it is checked by every rule that applies to the real
change.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db import transaction

from challenge.domain.access import permissions, visibility
from challenge.domain.blueprints import BlueprintProblem, ChallengeBlueprint, FileContent, InvalidBlueprint
from challenge.domain.common import audit, locks
from challenge.domain.definitions import phase_scoring, structure
from challenge.domain.definitions.edit_session import EditSession
from challenge.domain.definitions.plans import Plan
from challenge.domain.errors import Conflict, Refused
from challenge.models import Challenge, SiteSettings, StoredFile, User


@dataclass(frozen=True)
class Proposal:
    """A challenge's definition, together with the files that it names, ready to be previewed or applied."""

    blueprint: ChallengeBlueprint
    contents: dict[str, FileContent]  # The files, by the paths that the blueprint gives them.
    organizer: str | None = None  # The username of a user to add as an organizer.


@transaction.atomic
def create(
    blueprint: ChallengeBlueprint, *, organizer: User, contents: Mapping[str, FileContent] | None = None
) -> Challenge:
    """Create a challenge with all its pages, tasks and phases from its definition, or create nothing if any
    fails.

    `contents` describes the files that the definition names, which must already be in the file storage.
    """
    proposal = Proposal(blueprint, dict(contents or {}), organizer.username)
    session = _start_session(proposal, by=organizer, reason="")
    return structure.update_challenge(session, Challenge(), blueprint, organizer=proposal.organizer)


@transaction.atomic
def preview(proposal: Proposal, *, by: User | None) -> Plan:
    """Return the changes that importing a challenge's definition would make, and leave the site as it is.

    Raise InvalidBlueprint with everything that the site would refuse. If `by` is None, the site's operator is
    acting from the command line, and needs no permission.
    """
    session = _start_session(proposal, by=by, reason="A preview.")
    challenge = _lock_or_new(proposal.blueprint.slug, by)
    _keep_from_cleaning(proposal)
    # The files are not stored yet, so these rows stand in for them until the rollback.
    placeholders = [StoredFile(sha256=file.sha256, size=file.size) for file in proposal.contents.values()]
    StoredFile.objects.bulk_create(placeholders, ignore_conflicts=True)
    structure.update_challenge(session, challenge, proposal.blueprint, organizer=proposal.organizer)
    transaction.set_rollback(True)
    return session.plan


@transaction.atomic
def apply(proposal: Proposal, approved: Plan, *, by: User | None, reason: str = "") -> Plan:
    """Import a challenge's definition, making exactly the changes that were previewed and approved, and
    return them.

    A second call does nothing. The files listed in `approved.uses` must already be in the file storage. The
    approval also covers any hidden scores that the changes would show to teams.
    """
    if approved.needs_reason and not reason.strip():
        raise Refused(
            "no-reason",
            "This import re-scores submissions. Give a reason for the re-score, which teams will see.",
        )
    session = _start_session(proposal, by=by, reason=reason)
    try:
        challenge = _lock_or_new(proposal.blueprint.slug, by)
        _keep_from_cleaning(proposal)
        challenge = structure.update_challenge(
            session, challenge, proposal.blueprint, organizer=proposal.organizer
        )
    except InvalidBlueprint as error:
        raise _stale(f" {error.message}") from None
    plan = session.plan
    if plan.changes:
        discloses_more = not set(plan.disclosures) <= set(approved.disclosures)
        if discloses_more or plan.start != approved.start or plan.changes != approved.changes:
            raise _stale()
        audit.record(by, "challenge.imported", challenge, reason=reason)
    return plan


def _start_session(proposal: Proposal, *, by: User | None, reason: str) -> EditSession:
    """Check the scoring settings in a challenge's definition, and return the object that tracks the edits of
    its import.

    This runs scoring plug-ins, which may be slow, so call it before taking any database lock.
    """
    checker = phase_scoring.check_settings_in_advance(proposal.blueprint)
    return EditSession(proposal.contents, checker, by=by, reason=reason)


def _keep_from_cleaning(proposal: Proposal) -> None:
    """Mark the stored files that a challenge's import needs as in use, so that the cleanup job does not
    delete them.

    If that job is deleting one of them right now, this waits for it.
    """
    digests = [each.sha256 for each in proposal.contents.values()]
    StoredFile.objects.filter(pk__in=digests).exclude(unwanted_since=None).update(unwanted_since=None)


def _stale(why: str = "") -> Conflict:
    return Conflict(
        "stale",
        "The challenge has changed on the site since you previewed this import, so nothing was "
        f"imported.{why} Import again.",
    )


def _lock_or_new(slug: str, by: User | None) -> Challenge:
    """Lock and return the challenge with this slug, or an unsaved one. Refuse a user who lacks permission."""
    found = Challenge.objects.select_for_update(no_key=True).filter(slug=slug)
    if not found.exists():
        # A new challenge has no row to lock, so two imports of it take turns on the site's settings instead.
        SiteSettings.objects.select_for_update().get_or_create(pk=1)
    challenge = found.first()
    if challenge is None:
        if by is not None:
            permissions.require_creator(by)
        return Challenge()
    if by is not None and not visibility.organizes(by, challenge):
        message = f"The slug {slug} is taken by someone else's challenge. Choose another."
        raise InvalidBlueprint([BlueprintProblem(("slug",), message)])
    locks.lock_challenge(challenge)
    return challenge
