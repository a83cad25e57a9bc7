"""Accepting an upload."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.files import File
from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain import audit, boards, evaluations, files, phases, quotas, runs, teams, visibility
from challenge.domain.refusals import Conflict
from challenge.models import Arrival, Evaluation, IdempotencyKey, Phase, Submission, Team, User

Role = Submission.Role


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    repeat: bool


@dataclass(frozen=True, kw_only=True)
class _Upload:
    by: User
    role: Role
    sha256: str
    filename: str
    received_at: datetime
    key_sha256: str | None
    details: Mapping[str, str]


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
    arrival = Arrival.objects.create(phase=phase, received_at=received_at)
    try:
        testing = visibility.organizes(by, phase.challenge) and not teams.team_of(by, phase.challenge)
        upload = _Upload(
            by=by,
            role=role or (Role.TEST if testing else Role.ENTRY),
            details=runs.valid_details(details or {}),
            sha256=files.digest(content),
            filename=content.name or "upload",
            received_at=received_at,
            key_sha256=hashlib.sha256(key.encode()).hexdigest() if key else None,
        )
        with transaction.atomic():  # So that a refusal stores nothing.
            _admit(phases.lock(phase), upload)
        files.store(content, upload.sha256)
        return _accept(phase, upload)
    finally:
        with suppress(DatabaseError):  # It expires by itself.
            arrival.delete()


@transaction.atomic
def _accept(phase: Phase, upload: _Upload) -> Receipt:
    phase = phases.lock(phase)  # Two uploads at once must not both take the last slot.
    if replayed := _by_key(phase, upload):
        return Receipt(replayed, repeat=True)
    team, earlier = _admit(phase, upload)
    submission = _send_again(phase, earlier, upload) if earlier else _create(phase, team, upload)
    if upload.key_sha256:
        IdempotencyKey.objects.create(
            user=upload.by, phase=phase, key_sha256=upload.key_sha256, submission=submission
        )
    return Receipt(submission, repeat=earlier is not None)


def _admit(phase: Phase, upload: _Upload) -> tuple[Team | None, Submission | None]:
    """The uploader's team, and the submission that this upload repeats, if any."""
    if replayed := _by_key(phase, upload):
        return replayed.team, replayed
    team = teams.require_team(upload.by, phase.challenge) if upload.role == Role.ENTRY else None
    phases.active_protocol(phase)
    if team is not None:
        teams.require_not_disqualified(team)
        phases.require_open(phase, team, at=upload.received_at)
    earlier = _same_bytes(phase, team, upload)
    if team is not None and earlier is None:
        quotas.require_quota(phase, team, at=upload.received_at)
    return team, earlier


def _by_key(phase: Phase, upload: _Upload) -> Submission | None:
    if upload.key_sha256 is None:
        return None
    used = IdempotencyKey.objects.filter(user=upload.by, phase=phase, key_sha256=upload.key_sha256).first()
    if used and used.submission.file_id != upload.sha256:
        raise Conflict("key-reused", "This Idempotency-Key was used for another file. Send a new key.")
    return used.submission if used else None


def _same_bytes(phase: Phase, team: Team | None, upload: _Upload) -> Submission | None:
    standing = Q(status__in=Evaluation.SCORED_OR_UNFINISHED)
    # A single file may have been invalid for its name alone.
    as_invalid = Q(status=Evaluation.Status.INVALID, submission__filename=upload.filename)
    same = phase.submissions.filter(team=team, role=upload.role, file=upload.sha256)
    earlier = Evaluation.objects.filter(
        standing | as_invalid, protocol=phase.protocol_id, submission__in=same
    ).last()
    return earlier.submission if earlier else None


def _send_again(phase: Phase, submission: Submission, upload: _Upload) -> Submission:
    latest = max(submission.last_sent_at, upload.received_at)
    Submission.objects.filter(pk=submission.pk).update(last_sent_at=latest)
    if not submission.verified:
        runs.set_details(submission, upload.details, by=upload.by)
    boards.refresh(phase, submission.team)
    return submission


def _create(phase: Phase, team: Team | None, upload: _Upload) -> Submission:
    submission = Submission.objects.create(
        phase=phase,
        team=team,
        role=upload.role,
        uploaded_by=upload.by,
        file_id=upload.sha256,
        filename=upload.filename,
        received_at=upload.received_at,
        last_sent_at=upload.received_at,
        charge=Submission.Charge.RESERVED if team else Submission.Charge.FREE,
        **upload.details,
    )
    if team is None:
        audit.record(upload.by, f"{upload.role}.uploaded", submission, public=upload.role == Role.BASELINE)
    else:
        submission.borne_by.set(team.memberships.values_list("user", flat=True))
    for protocol, priority in evaluations.protocols_in_use(phase):
        evaluations.queue(Submission.objects.filter(pk=submission.pk), protocol, priority)
    return submission
