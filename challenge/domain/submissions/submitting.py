"""Accepting an upload."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from django.core.files import File
from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.common import audit, files, names, phases
from challenge.domain.errors import Conflict, Forbidden
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import evaluations, team_actions
from challenge.infrastructure import logs
from challenge.models import Arrival, Evaluation, IdempotencyKey, Phase, Submission, Team, Upload, User

Role = Submission.Role
LONGEST_ARRIVAL = timedelta(hours=1)  # An older one was cut off by a crash, and never acknowledged.


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    repeat: bool


@dataclass(frozen=True, kw_only=True)
class Sent:
    """A file that has arrived in full."""

    by: User
    role: Role
    sha256: str
    filename: str
    received_at: datetime
    key_sha256: str
    details: Mapping[str, str]
    upload: Upload | None = None

    @classmethod
    def by_upload(cls, upload: Upload, sha256: str) -> Self:
        assert upload.completed_at is not None
        return cls(
            by=upload.user,
            role=Role.ENTRY if upload.team_id else Role.TEST,
            sha256=sha256,
            filename=upload.filename,
            received_at=upload.completed_at,
            key_sha256=upload.key_sha256,
            details=upload.details,
            upload=upload,
        )


def submit(
    *,
    phase: Phase,
    by: User,
    content: File[Any],
    key: str | None = None,
    details: Mapping[str, str] | None = None,
    role: Role | None = None,
) -> Receipt:
    """Accept an upload, or raise Refused. On return, its file and its row are durably stored.

    Only organizers' pages pass a `role`. Without one, an organizer who has no team makes a test upload.
    """
    received_at = timezone.now()
    files.require_size(content.size)
    with arriving(phase, at=received_at):
        sent = Sent(
            by=by,
            role=role or _usual_role(phase, by),
            details=team_actions.valid_details(details or {}),
            sha256=files.digest(content),
            filename=names.clean_line(content.name or "") or "upload",
            received_at=received_at,
            key_sha256=key_digest(key),
        )
        store(phase, sent, content)
        return accept(phase, sent)


def team_sent_for(phase: Phase, by: User) -> Team | None:
    """None for an organizer, whose uploads are tests."""
    return teams.require_team(by, phase.challenge) if _usual_role(phase, by) == Role.ENTRY else None


def require_room(phase: Phase, upload: Upload) -> Team | None:
    """What can be checked before the first byte. Returns the sender's team."""
    team = team_sent_for(phase, upload.user)
    phases.active_protocol(phase)
    if used := _keyed(phase, upload.user, upload.key_sha256):
        if used.file.size != upload.length:
            raise _key_reused()
    elif team is not None:
        teams.require_may_compete(team)
        phases.require_open(phase, team, at=upload.created_at)
        if not _same_bytes(phase, team, Role.ENTRY, upload.sha256, upload.filename):
            quotas.require_quota(phase, team, at=upload.created_at, sha256=upload.sha256)
    return team


def require_time(upload: Upload, *, at: datetime) -> None:
    """No use in sending more of a run that can no longer count."""
    if upload.phase and upload.team and not _keyed(upload.phase, upload.user, upload.key_sha256):
        phases.require_open(upload.phase, upload.team, at=at, begun_at=upload.created_at)


def key_digest(key: str | None) -> str:
    return hashlib.sha256(key.encode()).hexdigest() if key else ""


@contextmanager
def arriving(phase: Phase, *, at: datetime) -> Iterator[None]:
    """Holds a reveal back, from a run's last byte until it is on record."""
    arrival = Arrival.objects.create(phase=phase, received_at=at)
    try:
        yield
    finally:
        with suppress(DatabaseError):  # It expires by itself.
            arrival.delete()


def store(phase: Phase, sent: Sent, content: File[Any]) -> None:
    with transaction.atomic():  # So that a refusal stores nothing.
        _admit(phases.lock(phase), sent)
    files.store(content, sent.sha256)


@transaction.atomic
def accept(phase: Phase, sent: Sent) -> Receipt:
    phase = phases.lock(phase)  # Two uploads at once must not both take the last slot.
    if replayed := _by_key(phase, sent):
        return Receipt(replayed, repeat=True)
    team, earlier = _admit(phase, sent)
    submission = _send_again(phase, earlier, sent) if earlier else _create(phase, team, sent)
    if sent.key_sha256:
        IdempotencyKey.objects.create(
            user=sent.by, phase=phase, key_sha256=sent.key_sha256, submission=submission
        )
    transaction.on_commit(partial(_log_accepted, submission, repeat=earlier is not None))
    return Receipt(submission, repeat=earlier is not None)


def _log_accepted(submission: Submission, *, repeat: bool) -> None:
    with logs.about(submission=submission.pk):
        logging.getLogger(__name__).info("Accepted %s%s.", submission, " again" * repeat)


def _admit(phase: Phase, sent: Sent) -> tuple[Team | None, Submission | None]:
    """The uploader's team, and the submission that this upload repeats, if any."""
    if replayed := _by_key(phase, sent):
        return replayed.team, replayed
    team = teams.require_team(sent.by, phase.challenge) if sent.role == Role.ENTRY else None
    phases.active_protocol(phase)
    if team is not None:
        teams.require_may_compete(team)
        # The grace period is for the team that began the upload, not one that its sender joined since.
        begun_at = sent.upload.created_at if sent.upload and sent.upload.team == team else None
        phases.require_open(phase, team, at=sent.received_at, begun_at=begun_at)
    elif not visibility.organizes(sent.by, phase.challenge):
        raise Forbidden("not-organizer", "This is for the challenge's organizers.")
    earlier = _same_bytes(phase, team, sent.role, sent.sha256, sent.filename)
    if team is not None and earlier is None:
        quotas.require_quota(phase, team, at=sent.received_at, sha256=sent.sha256)
    return team, earlier


def _usual_role(phase: Phase, by: User) -> Role:
    testing = visibility.organizes(by, phase.challenge) and not teams.team_of(by, phase.challenge)
    return Role.TEST if testing else Role.ENTRY


def _by_key(phase: Phase, sent: Sent) -> Submission | None:
    used = _keyed(phase, sent.by, sent.key_sha256)
    if used and used.file_id != sent.sha256:
        raise _key_reused()
    return used


def _keyed(phase: Phase, by: User, key_sha256: str) -> Submission | None:
    used = key_sha256 and IdempotencyKey.objects.filter(user=by, phase=phase, key_sha256=key_sha256).first()
    return used.submission if used else None


def _key_reused() -> Conflict:
    return Conflict("key-reused", "This Idempotency-Key was used for another file. Send a new key.")


def _same_bytes(phase: Phase, team: Team | None, role: Role, sha256: str, filename: str) -> Submission | None:
    standing = Q(status__in=Evaluation.SCORED_OR_UNFINISHED)
    # A single file may have been invalid for its name alone.
    as_invalid = Q(status=Evaluation.Status.INVALID, submission__filename=filename)
    same = phase.submissions.filter(team=team, role=role, file=sha256)
    found = Evaluation.objects.shown_in(phase).filter(standing | as_invalid, submission__in=same)
    # After a merge, the team may have the file twice. The copy that counts comes first.
    earlier = found.order_by("submission__sanction", "-submission__chosen", "-pk").first()
    return earlier.submission if earlier else None


def _send_again(phase: Phase, submission: Submission, sent: Sent) -> Submission:
    latest = max(submission.last_sent_at, sent.received_at)
    Submission.objects.filter(pk=submission.pk).update(last_sent_at=latest)
    team_actions.set_details(submission, team_actions.missing_details(submission, sent.details), by=sent.by)
    leaderboard_entries.refresh(phase, submission.team)
    return submission


def _create(phase: Phase, team: Team | None, sent: Sent) -> Submission:
    submission = Submission.objects.create(
        phase=phase,
        team=team,
        role=sent.role,
        uploaded_by=sent.by,
        file_id=sent.sha256,
        filename=sent.filename,
        received_at=sent.received_at,
        last_sent_at=sent.received_at,
        charge=Submission.Charge.RESERVED if team else Submission.Charge.FREE,
        **sent.details,
    )
    if team is None:
        audit.record(sent.by, f"{sent.role}.uploaded", submission, public=sent.role == Role.BASELINE)
    else:
        submission.borne_by.set(team.memberships.values_list("user", flat=True))
    for protocol, priority in evaluations.protocols_in_use(phase):
        evaluations.queue(Submission.objects.filter(pk=submission.pk), protocol, priority)
    return submission
