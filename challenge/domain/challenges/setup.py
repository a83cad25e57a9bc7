"""Create, change, publish and delete challenges, with their pages, tasks, phases and organizers."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain.challenges import checklist
from challenge.domain.common import audit, disclosures, locks, phases, slugs
from challenge.domain.errors import Conflict, NotFound, Refused
from challenge.domain.leaderboards import leaderboard_entries, ranking_checks, ranking_schemes, snapshots
from challenge.domain.participants import membership, teams
from challenge.domain.protocols import ground_truth_uploads, rescoring, secrecy
from challenge.models import (
    Announcement,
    Challenge,
    Page,
    Phase,
    Snapshot,
    Submission,
    Task,
    TruthUpload,
    User,
)

Part = TypeVar("Part", Challenge, Page, Task, Phase)
# A change to any of these fields of a phase appears in its leaderboard's public history.
_AFFECTS_LEADERBOARD = {
    *ranking_schemes.FIELDS,
    "ranks_methods",
    "private",
    "board_hidden",
    "frozen_at",
    "closes_at",
    "paper",
}


@transaction.atomic
def save(
    part: Part, values: Mapping[str, object], *, by: User | None, confirmed: Collection[str] = ()
) -> Part:
    """Create a challenge, page, task or phase with the given field values, or change an existing one, and
    return it.

    A change that would show teams something hidden so far, such as private scores, raises Unconfirmed unless
    `confirmed` lists the code of that disclosure.
    """
    if part.pk is None:
        return _create(part, values, by=by)
    if isinstance(part, Phase):
        return _change_phase(part, values, by=by, confirmed=confirmed)
    stored = type(part).objects.select_for_update(no_key=True).get(pk=part.pk)
    changes = _differing(stored, values)
    if isinstance(stored, Challenge) and changes.get("published"):
        _require_no_past_reveal(stored)
    if isinstance(stored, Challenge) and "forum" in changes:
        disclosures.require_confirmed(disclosures.caused_by_forum(stored, str(changes["forum"])), confirmed)
    changed = _with_values(type(part).objects.get(pk=part.pk), changes)
    _require_valid(changed)
    if isinstance(changed, Task) and {"kind", "challenge"} & changes.keys():
        _require_no_ground_truth(changed)
    if "slug" in changes:
        slugs.remember(stored)
    if isinstance(stored, Challenge) and changes.get("published") is False:
        snapshots.keep_public(stored)
    audit.save_changes(by, f"{part._meta.model_name}.changed", stored, changes)
    return stored


def _create(part: Part, values: Mapping[str, object], *, by: User | None) -> Part:
    _require_valid(_with_values(part, values))
    if isinstance(part, Challenge):
        slugs.require_free(part.slug)
    part.save()
    audit.record(by, f"{part._meta.model_name}.created", part, after=values)
    return part


def _change_phase(
    phase: Phase, values: Mapping[str, object], *, by: User | None, confirmed: Collection[str]
) -> Phase:
    if "closes_at" in values:  # Reopening a phase finishes merges, which change teams.
        locks.lock_challenge(phase.challenge)
    stored = locks.lock_phase(phase)
    changes = _differing(stored, values)
    if "reveal_at" in changes and stored.reveal_requested_at:
        # Teams are told the new date, so it replaces a reveal that was requested by hand.
        changes["reveal_requested_at"] = None
    changed = _with_values(Phase.objects.get(pk=phase.pk), changes)
    _require_valid(changed)
    _require_allowed_change(changed, changes)
    secrecy.require_safe_change(stored, changed)
    disclosures.require_confirmed(disclosures.caused_by_change(stored, changed), confirmed)

    if "slug" in changes:
        slugs.remember(stored)
    ranking = _ranking_in_words(stored, changed) if ranking_schemes.FIELDS & changes.keys() else {}
    public = bool(_AFFECTS_LEADERBOARD & changes.keys()) and ground_truth_uploads.has_team_submissions(stored)
    audit.save_changes(by, "phase.changed", stored, changes, public=public, derived=ranking)
    if "closes_at" in changes and not phases.has_closed(stored, at=timezone.now()):
        membership.finish_merges(stored)
    leaderboard_entries.refresh(stored)
    return stored


def _differing(part: Part, values: Mapping[str, object]) -> dict[str, object]:
    return {field: value for field, value in values.items() if getattr(part, field) != value}


@transaction.atomic
def delete(part: Challenge | Page | Task | Phase | Announcement, *, by: User | None) -> None:
    """Delete a challenge, page, task or phase, unless it has teams' submissions or a ranking that may be
    cited.
    """
    audit.record(by, f"{part._meta.model_name}.deleted", part, before={"title": part.title})
    if isinstance(part, Challenge | Task | Phase):
        _delete_protected_rows(part)
    part.delete()


@transaction.atomic
def publish(challenge: Challenge, *, by: User, published: bool = True) -> None:
    """Publish a challenge if nothing on its checklist blocks that, or make it a draft again."""
    if published and (missing := [item.text for item in checklist.of(challenge) if item.blocks]):
        raise Conflict("incomplete", f"The challenge cannot be published yet. {' '.join(missing)}")
    if challenge.published and not published:
        snapshots.keep_public(challenge)
    audit.save_changes(
        by, "challenge.published" if published else "challenge.withdrawn", challenge, {"published": published}
    )


@transaction.atomic
def add_organizer(challenge: Challenge, username: str, *, by: User | None) -> None:
    locks.lock_challenge(challenge)
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    if user is None:
        raise NotFound("no-user", f"There is no user named {username}.")
    if teams.team_of(user, challenge):
        raise Conflict(
            "competes",
            f"{user} is on a team in this challenge, so cannot become an organizer: organizers can "
            "see the ground truth.",
        )
    challenge.registrations.filter(user=user).delete()
    challenge.organizers.add(user)
    audit.record(by, "organizer.added", challenge, after={"user": user})


@transaction.atomic
def remove_organizer(challenge: Challenge, user: User, *, by: User) -> None:
    locks.lock_challenge(challenge)
    if not challenge.organizers.exclude(pk=user.pk).exists():
        raise Conflict(
            "last-organizer", "You cannot remove the challenge's last organizer. Add another first."
        )
    challenge.organizers.remove(user)
    audit.record(by, "organizer.removed", challenge, before={"user": user})


def _require_no_past_reveal(challenge: Challenge) -> None:
    """Refuse to publish a challenge if the date for revealing a phase's final results has already passed.

    The organizers' pages check this themselves, but Django's admin panel does not.
    """
    unrevealed = Phase.objects.filter(task__challenge=challenge, revealed_at=None)
    if phase := unrevealed.filter(reveal_at__lte=timezone.now()).first():
        raise Conflict("past-reveal", f"{phase}: {checklist.PAST_REVEAL}")


def _delete_protected_rows(part: Challenge | Task | Phase) -> None:
    """Delete the test submissions, baselines and saved leaderboard copies that block deleting a challenge,
    task or phase.

    Refuse if teams have submitted, or if a saved copy is public and so may be cited.
    """
    challenge = part if isinstance(part, Challenge) else part.challenge
    affected = [phase for phase in locks.lock_challenge(challenge) if part in (challenge, phase.task, phase)]
    if any(ground_truth_uploads.has_team_submissions(phase) for phase in affected):
        raise Conflict("has-runs", f"{part.title} has submissions from teams, so it cannot be deleted.")
    their_snapshots = Snapshot.objects.filter(phase__in=affected)
    if their_snapshots.filter(
        Q(was_published=True) | Q(phase__task__challenge__published=True), withdrawn_at=None
    ):
        message = (
            f"{part.title} cannot be deleted, because it has a final ranking that may be cited. Ask an "
            "admin to withdraw that ranking first."
        )
        raise Conflict("has-snapshots", message)
    their_snapshots.delete()
    Submission.objects.filter(phase__in=affected).delete()


def _ranking_in_words(before: Phase, after: Phase) -> dict[str, tuple[str, str]]:
    """Describe a phase's ranking scheme before and after a change, for the audit log.

    The fields alone would not say what changed, because an empty primary metric means the task's first
    metric.
    """
    if (protocol := before.protocol) is None:
        return {}
    return {"ranking": (str(ranking_schemes.of(before, protocol)), str(ranking_schemes.of(after, protocol)))}


def _with_values(part: Part, values: Mapping[str, object]) -> Part:
    for field, value in values.items():
        setattr(part, field, value)
    return part


def _require_valid(part: Part) -> None:
    try:
        part.full_clean(exclude=[field.name for field in part._meta.fields if not field.editable])
    except ValidationError as error:
        raise Refused("invalid", " ".join(error.messages)) from None


def _require_no_ground_truth(task: Task) -> None:
    if TruthUpload.objects.filter(phase__task=task).exists():
        raise Conflict(
            "fixed",
            "This task already has ground truth, so you cannot change its kind or move it to another "
            "challenge.",
        )


def _require_allowed_change(phase: Phase, changed: Mapping[str, object]) -> None:
    if "task" in changed:
        raise Conflict("fixed", "A phase cannot be moved to another task.")
    uploads = phase.truth_uploads.filter(
        status__in=(TruthUpload.Status.VALIDATING, TruthUpload.Status.ACCEPTED)
    )
    if "takes_algorithms" in changed and uploads.exists():
        raise Conflict(
            "fixed",
            "This phase has ground truth, so it cannot change between result files and algorithms. Add a new "
            "phase instead.",
        )
    if phase.revealed_at and {"opens_at", "closes_at", "private"} & changed.keys():
        raise Conflict(
            "revealed",
            "This phase's final results have been revealed, so its dates and its privacy can no longer "
            "change.",
        )
    if ranking_schemes.SETTINGS & changed.keys():
        rescore = rescoring.under_way(phase)
        for protocol in filter(None, (phase.protocol, rescore.new if rescore else None)):
            ranking_checks.require_rankable(phase, protocol)
