"""Accepting an upload."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain import evaluations, files, phases, quotas, teams
from challenge.domain.refusals import Conflict
from challenge.models import Evaluation, IdempotencyKey, Phase, Submission, Team, User


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    repeat: bool


@dataclass(frozen=True, kw_only=True)
class _Upload:
    team: Team
    by: User
    sha256: str
    filename: str
    received_at: datetime
    key_sha256: str | None


def submit(*, phase: Phase, by: User, content: File[Any], key: str | None = None) -> Receipt:
    """Accept an upload, or raise Refused. On return, its file and its row are durably stored."""
    received_at = timezone.now()
    files.require_size(content.size)
    upload = _Upload(
        team=teams.require_team(by, phase.challenge),
        by=by,
        sha256=files.digest(content),
        filename=content.name or "upload",
        received_at=received_at,
        key_sha256=hashlib.sha256(key.encode()).hexdigest() if key else None,
    )
    _admit(phase, upload)  # A refusal stores nothing.
    files.store(content, upload.sha256)
    with transaction.atomic():
        phase = phases.lock(phase)  # Two uploads at once must not both take the last slot.
        earlier = _admit(phase, upload)
        submission = earlier or _create(phase, upload)
        if upload.key_sha256:
            IdempotencyKey.objects.get_or_create(
                user=by, phase=phase, key_sha256=upload.key_sha256, defaults={"submission": submission}
            )
    return Receipt(submission, repeat=earlier is not None)


def _admit(phase: Phase, upload: _Upload) -> Submission | None:
    """The submission that this upload repeats, or None if it may become a new one."""
    if replayed := _by_key(phase, upload):
        return replayed
    phases.active_protocol(phase)
    phases.require_open(phase, at=upload.received_at)
    if earlier := _same_bytes(phase, upload):
        return earlier
    quotas.require_quota(phase, upload.team, at=upload.received_at)
    return None


def _by_key(phase: Phase, upload: _Upload) -> Submission | None:
    if upload.key_sha256 is None:
        return None
    used = IdempotencyKey.objects.filter(user=upload.by, phase=phase, key_sha256=upload.key_sha256).first()
    if used and used.submission.file_id != upload.sha256:
        raise Conflict("key-reused", "This Idempotency-Key was used for another file. Send a new key.")
    return used.submission if used else None


def _same_bytes(phase: Phase, upload: _Upload) -> Submission | None:
    standing = Q(status__in=[*Evaluation.UNFINISHED, Evaluation.Status.SCORED])
    # A single file may have been invalid for its name alone.
    as_invalid = Q(status=Evaluation.Status.INVALID, submission__filename=upload.filename)
    earlier = Evaluation.objects.filter(
        standing | as_invalid,
        protocol=phase.protocol_id,
        submission__team=upload.team,
        submission__file=upload.sha256,
    ).last()
    return earlier.submission if earlier else None


def _create(phase: Phase, upload: _Upload) -> Submission:
    submission = Submission.objects.create(
        phase=phase,
        team=upload.team,
        uploaded_by=upload.by,
        file_id=upload.sha256,
        filename=upload.filename,
        received_at=upload.received_at,
    )
    evaluations.queue(submission, phases.active_protocol(phase))
    return submission
