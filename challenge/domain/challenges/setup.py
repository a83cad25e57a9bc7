"""Creating and changing challenges, and their pages, tasks, phases and organizers."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain.access.visibility import Reader
from challenge.domain.challenges import checklist
from challenge.domain.common import audit, disclosures, phases, slugs
from challenge.domain.errors import Conflict, Forbidden, NotFound, Refused
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, snapshots
from challenge.domain.participants import membership, teams
from challenge.domain.protocols import ground_truth_uploads, rescoring, secrecy
from challenge.models import (
    Announcement,
    Challenge,
    Page,
    Phase,
    SiteSettings,
    Snapshot,
    Submission,
    Task,
    TruthUpload,
    User,
)

Part = TypeVar("Part", Challenge, Page, Task, Phase)
_SHAPES_THE_BOARD = {
    *ranking_schemes.FIELDS,
    "ranks_methods",
    "private",
    "board_hidden",
    "frozen_at",
    "closes_at",
}


def may_create_challenges(reader: Reader) -> bool:
    if not isinstance(reader, User):
        return False
    open_to_all = SiteSettings.objects.filter(challenge_creators=SiteSettings.Creators.ANYONE)
    return reader.is_superuser or reader.may_create_challenges or open_to_all.exists()


def require_creator(reader: Reader) -> None:
    if not may_create_challenges(reader):
        raise Forbidden("not-permitted", "On this site, an admin must permit you to create challenges.")


@transaction.atomic
def save(part: Part, values: Mapping[str, Any], *, by: User | None, confirmed: Collection[str] = ()) -> Part:
    """Create `part` with `values`, or change those of its fields. Returns it as it now is.

    A change that shows more than before raises Unconfirmed, unless `confirmed` has its disclosures' codes.
    """
    name = part._meta.model_name
    if part.pk is None:
        _require_valid(_with(part, values))
        if isinstance(part, Challenge):
            slugs.require_free(part.slug)
        part.save()
        audit.record(by, f"{name}.created", part, after=values)
        return part

    def reread() -> Part:
        return type(part).objects.select_for_update(no_key=True).get(pk=part.pk)

    stored = reread()
    changed = {field: value for field, value in values.items() if getattr(stored, field) != value}
    if isinstance(stored, Phase) and "reveal_at" in changed and stored.reveal_requested_at:
        changed["reveal_requested_at"] = (
            None  # Teams are told the new date, so it replaces a waiting request.
        )
    if isinstance(stored, Challenge) and changed.get("published"):
        _require_no_past_reveal(stored)
    _require_valid(candidate := _with(reread(), changed))
    if isinstance(candidate, Task) and {"kind", "challenge"} & changed.keys():
        _require_no_truth(candidate)
    ranking: dict[str, tuple[str, str]] = {}
    if isinstance(candidate, Phase):
        _require_rankable(candidate, changed)
        assert isinstance(stored, Phase)
        secrecy.require_safe_change(stored, candidate)
        disclosures.require_confirmed(disclosures.of_change(stored, candidate), confirmed)
        if ranking_schemes.FIELDS & changed.keys():
            ranking = _ranking_in_words(stored, candidate)
    if "slug" in changed:
        slugs.remember(stored)
    if isinstance(stored, Challenge) and changed.get("published") is False:
        snapshots.keep_public(stored)
    public = (
        isinstance(stored, Phase)
        and bool(_SHAPES_THE_BOARD & changed.keys())
        and ground_truth_uploads.has_entries(stored)
    )
    audit.change(by, f"{name}.changed", stored, changed, public=public, derived=ranking)
    if isinstance(stored, Phase):
        if "closes_at" in changed and not phases.has_closed(stored, at=timezone.now()):
            membership.bring_along(stored)
        leaderboard_entries.refresh(stored)
    return stored


@transaction.atomic
def delete(part: Challenge | Page | Task | Phase | Announcement, *, by: User | None) -> None:
    """Delete a part with the organizers' own uploads, unless it has teams' submissions or may be cited."""
    audit.record(by, f"{part._meta.model_name}.deleted", part, before={"title": part.title})
    if isinstance(part, Challenge | Task | Phase):
        _delete_rehearsals(part)
    part.delete()


@transaction.atomic
def publish(challenge: Challenge, *, by: User, published: bool = True) -> None:
    if published and (missing := [item.text for item in checklist.of(challenge) if item.blocks]):
        raise Conflict("incomplete", f"It cannot be published yet. {' '.join(missing)}")
    if challenge.published and not published:
        snapshots.keep_public(challenge)
    audit.change(
        by, "challenge.published" if published else "challenge.withdrawn", challenge, {"published": published}
    )


@transaction.atomic
def add_organizer(challenge: Challenge, username: str, *, by: User | None) -> None:
    phases.lock_all(challenge)
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    if user is None:
        raise NotFound("no-user", f"There is no user named {username}.")
    if teams.team_of(user, challenge):
        raise Conflict(
            "competes", f"{user} is on a team in this challenge, and organizers can see the truth."
        )
    challenge.registrations.filter(user=user).delete()
    challenge.organizers.add(user)
    audit.record(by, "organizer.added", challenge, after={"user": user})


@transaction.atomic
def remove_organizer(challenge: Challenge, user: User, *, by: User) -> None:
    phases.lock_all(challenge)
    if not challenge.organizers.exclude(pk=user.pk).exists():
        raise Conflict("last-organizer", "A challenge needs an organizer. Add another first.")
    challenge.organizers.remove(user)
    audit.record(by, "organizer.removed", challenge, before={"user": user})


def _require_no_past_reveal(challenge: Challenge) -> None:
    """The admin panel publishes without the checklist, which has the same rule."""
    unrevealed = Phase.objects.filter(task__challenge=challenge, revealed_at=None)
    if phase := unrevealed.filter(reveal_at__lte=timezone.now()).first():
        raise Conflict("past-reveal", f"{phase}: {checklist.PAST_REVEAL}")


def _delete_rehearsals(part: Challenge | Task | Phase) -> None:
    """Delete what the database protects from cascading: tests, baselines, and a draft's snapshots."""
    challenge = part if isinstance(part, Challenge) else part.challenge
    doomed = [phase for phase in phases.lock_all(challenge) if part in (challenge, phase.task, phase)]
    if any(ground_truth_uploads.has_entries(phase) for phase in doomed):
        raise Conflict("has-runs", f"{part.title} has runs of teams, so it cannot be deleted.")
    taken = Snapshot.objects.filter(phase__in=doomed)
    if taken.filter(Q(was_published=True) | Q(phase__task__challenge__published=True), withdrawn_at=None):
        message = f"{part.title} has a final ranking that may be cited. An admin must withdraw that first."
        raise Conflict("has-snapshots", message)
    taken.delete()
    Submission.objects.filter(phase__in=doomed).delete()


def _ranking_in_words(before: Phase, after: Phase) -> dict[str, tuple[str, str]]:
    """An empty primary metric means the kind's first, so the fields alone would not say what changed."""
    if (protocol := before.protocol) is None:
        return {}
    return {"ranking": (str(ranking_schemes.of(before, protocol)), str(ranking_schemes.of(after, protocol)))}


def _with(part: Part, values: Mapping[str, Any]) -> Part:
    for field, value in values.items():
        setattr(part, field, value)
    return part


def _require_valid(part: Part) -> None:
    try:
        part.full_clean(exclude=[field.name for field in part._meta.fields if not field.editable])
    except ValidationError as error:
        raise Refused("invalid", " ".join(error.messages)) from None


def _require_no_truth(task: Task) -> None:
    if TruthUpload.objects.filter(phase__task=task).exists():
        raise Conflict("fixed", "A task that has truth keeps its kind and its challenge.")


def _require_rankable(phase: Phase, changed: Mapping[str, Any]) -> None:
    if "task" in changed:
        raise Conflict("fixed", "A phase keeps its task.")
    if phase.revealed_at and {"opens_at", "closes_at", "private"} & changed.keys():
        raise Conflict("revealed", "This phase has been revealed, so its dates and its privacy are fixed.")
    rescore = rescoring.under_way(phase)
    for protocol in filter(None, (phase.protocol, rescore.new if rescore else None)):
        ranking_schemes.require_rankable(phase, protocol.metrics)
