"""Accept an uploaded file as a submission, after checking the deadline, the quota and
whether it is a repeat.
"""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

from django.core.files import File
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.common import audit, files, locks, names, phases
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import arrivals, evaluations, stages, team_actions
from challenge.domain.submissions.algorithms import weights
from challenge.infrastructure import connection_pool, logs
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import (
    Evaluation,
    IdempotencyKey,
    Membership,
    Phase,
    StoredFile,
    Submission,
    Team,
    Upload,
    User,
)

Role = Submission.Role


@dataclass(frozen=True)
class Receipt:
    """The submission that an upload became. `repeat` is true if the same file had been submitted before."""

    submission: Submission
    repeat: bool

    @property
    def status(self) -> str:
        return self.submission.active_evaluation().status if self.repeat else Evaluation.Status.QUEUED


@dataclass(frozen=True, kw_only=True)
class ReceivedFile:
    """An uploaded file that has arrived in full, with who sent it and when."""

    by: User
    role: Role
    sha256: str
    filename: str
    received_at: datetime
    key_sha256: str
    details: Mapping[str, str]
    upload: Upload | None = None
    weights_sha256: str = ""  # Of the weights that go with an algorithm's image.

    @property
    def content(self) -> str:
        """Return what makes two submissions the same: their files, together with their weights."""
        return self.sha256 + self.weights_sha256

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
            weights_sha256=upload.weights_sha256,
        )


def submit(
    *,
    phase: Phase,
    by: User,
    content: File[bytes],
    key: str | None = None,
    details: Mapping[str, str] | None = None,
    role: Role | None = None,
    weights_sha256: str = "",
) -> Receipt:
    """Accept an uploaded file as a submission, or raise Refused. On return, it is durably stored.

    Organizers can pass a `role`, such as baseline. Without one, an upload by an organizer who has no team is
    an unranked test submission.
    """
    received_at = timezone.now()
    files.require_allowed_size(content.size, files.submission_limit(phase))
    with arrivals.arriving(phase, at=received_at), connection_pool.behind_pages(connection_pool.ACCEPTING):
        received = ReceivedFile(
            by=by,
            role=role or _usual_role(phase, by),
            details=team_actions.valid_details(details or {}),
            sha256=files.digest(content),
            filename=names.clean_line(content.name or "") or "upload",
            received_at=received_at,
            key_sha256=key_digest(key),
            weights_sha256=weights_sha256.lower(),
        )
        file = store(phase, received, content)
        with transaction.atomic():
            return accept(phase, received, file)


def submit_again(
    *,
    phase: Phase,
    by: User,
    earlier: Submission,
    weights_sha256: str,
    key: str | None = None,
    details: Mapping[str, str] | None = None,
    role: Role | None = None,
) -> Receipt:
    """Submit the image of an earlier submission again, with other weights or to another phase."""
    if earlier.phase.challenge != phase.challenge or not team_actions.owns(by, earlier):
        raise Forbidden("not-yours", "You can submit again only your team's images from this challenge.")
    if not (phase.takes_algorithms and earlier.phase.takes_algorithms):
        raise Refused(
            "no-algorithms", "Only an algorithm can be submitted again, to a phase that takes them."
        )
    content = files.StoredContent(earlier.file, earlier.filename)
    return submit(
        phase=phase,
        by=by,
        content=content,
        key=key,
        details=details,
        role=role,
        weights_sha256=weights_sha256,
    )


def submitting_team(phase: Phase, by: User) -> Team | None:
    """Return the team for which a user uploads to a phase, or None for an organizer,
    whose uploads are tests.
    """
    return teams.require_team(by, phase.challenge) if _usual_role(phase, by) == Role.ENTRY else None


def require_may_begin(phase: Phase, upload: Upload) -> Team | None:
    """Check the deadline and quota of a resumable upload before its first byte, and
    return the sender's team.
    """
    team = submitting_team(phase, upload.user)
    phases.active_protocol(phase)
    weights.find(phase, upload.weights_sha256, user=upload.user)
    content = upload.sha256 and upload.sha256 + upload.weights_sha256
    if earlier := _submission_with_key(phase, upload.user, upload.key_sha256):
        if earlier.file.size != upload.length:
            raise _key_reused()
    elif team is not None:
        teams.require_may_compete(team)
        teams.require_qualified(team, phase)
        phases.require_open(phase, team, at=upload.created_at)
        if not _earlier_submission_of_file(phase, team, Role.ENTRY, content, upload.filename):
            quotas.require_quota(phase, team, at=upload.created_at, content=content)
    return team


def require_in_time(upload: Upload, *, at: datetime) -> None:
    """Refuse further bytes of a resumable upload once the deadline and the grace period have passed."""
    if (
        upload.phase
        and upload.team
        and not _submission_with_key(upload.phase, upload.user, upload.key_sha256)
    ):
        phases.require_open(upload.phase, upload.team, at=at, begun_at=upload.created_at)


def key_digest(key: str | None) -> str:
    return hashlib.sha256(key.encode()).hexdigest() if key else ""


def store(phase: Phase, received: ReceivedFile, content: File[bytes]) -> StoredFile:
    """Write an uploaded file to the storage, unless the submission would be refused anyway.

    The check keeps refused uploads from filling the storage. `accept` repeats it under the phase's lock.
    """
    try:
        _check_before_storing(phase, received)
    except Refused:
        # The phase or the team may have changed since they were read, so only a locked check may refuse.
        with transaction.atomic():
            _check_before_storing(_lock(phase), received)
    return files.write(content, received.sha256)


def _check_before_storing(phase: Phase, received: ReceivedFile) -> None:
    if _replayed_submission(phase, received):
        return
    if received.upload is None:
        team, _ = _admit(phase, received)
    else:  # It passed the other checks when it began, so only a team's few unfinished uploads can fail them.
        team = _team_of_sender(phase, received)
    if team is not None:  # No lock covers who is an admin, so `accept` does not check this again.
        teams.require_may_compete(team)


def _team_of_sender(phase: Phase, received: ReceivedFile) -> Team | None:
    return teams.require_team(received.by, phase.challenge) if received.role == Role.ENTRY else None


def accept(phase: Phase, received: ReceivedFile, file: StoredFile) -> Receipt:
    """Record a file that `store` has stored as a submission, or as a repeat of an earlier one, and queue it
    for scoring. The caller opens the transaction.
    """
    files.record(file)
    phase = _lock(phase)  # Two simultaneous uploads must not both take the last of a quota.
    if replayed := _replayed_submission(phase, received):
        return Receipt(replayed, repeat=True)
    team, earlier = _admit(phase, received)
    submission = _record_repeat(phase, earlier, received) if earlier else _create(phase, team, received)
    if received.key_sha256:
        IdempotencyKey.objects.create(
            user=received.by, phase=phase, key_sha256=received.key_sha256, submission=submission
        )
    transaction.on_commit(partial(_log_accepted, submission, repeat=earlier is not None))
    return Receipt(submission, repeat=earlier is not None)


def _lock(phase: Phase) -> Phase:
    """Lock a phase and return a fresh copy, which reuses the task and protocol that are already loaded."""
    locked = locks.lock_phase(phase)
    locked.task = phase.task
    if locked.protocol_id == phase.protocol_id:  # A protocol is replaced, and never changed.
        locked.protocol = phase.protocol
    return locked


def _log_accepted(submission: Submission, *, repeat: bool) -> None:
    with logs.about(submission=submission.pk):
        logging.getLogger(__name__).info("Accepted %s again." if repeat else "Accepted %s.", submission)


def _admit(phase: Phase, received: ReceivedFile) -> tuple[Team | None, Submission | None]:
    """Refuse an upload that may not be submitted.

    Otherwise return its team, and the submission that it repeats, if any.
    """
    team = _team_of_sender(phase, received)
    phases.active_protocol(phase)
    weights.find(phase, received.weights_sha256, user=received.by)
    if team is not None:
        teams.require_not_disqualified(team)
        teams.require_qualified(team, phase)
        # The grace period applies to the team that began the upload, not to one that the sender has joined
        # since.
        upload = received.upload
        begun_at = upload.created_at if upload and upload.team_id == team.pk else None
        phases.require_open(phase, team, at=received.received_at, begun_at=begun_at)
    elif not visibility.organizes(received.by, phase.challenge):
        raise Forbidden("not-organizer", "Only the challenge's organizers can do this.")
    earlier = _earlier_submission_of_file(phase, team, received.role, received.content, received.filename)
    if team is not None and earlier is None:
        quotas.require_quota(phase, team, at=received.received_at, content=received.content)
    return team, earlier


def _usual_role(phase: Phase, by: User) -> Role:
    testing = not teams.team_of(by, phase.challenge) and visibility.organizes(by, phase.challenge)
    return Role.TEST if testing else Role.ENTRY


def _replayed_submission(phase: Phase, received: ReceivedFile) -> Submission | None:
    """Return the submission that an earlier request with the same idempotency key made, if there is one."""
    earlier = _submission_with_key(phase, received.by, received.key_sha256)
    if earlier and earlier.file_id + (earlier.weights_id or "") != received.content:
        raise _key_reused()
    return earlier


def _submission_with_key(phase: Phase, by: User, key_sha256: str) -> Submission | None:
    if not key_sha256:
        return None
    key = IdempotencyKey.objects.filter(user=by, phase=phase, key_sha256=key_sha256).first()
    return key.submission if key else None


def _key_reused() -> Conflict:
    return Conflict("key-reused", "This Idempotency-Key was used for another file. Send a new key.")


def _earlier_submission_of_file(
    phase: Phase, team: Team | None, role: Role, content: str, filename: str
) -> Submission | None:
    """Return the team's earlier submission of an identical file, unless that one failed or was cancelled."""
    if not _submissions_of_file(content[:64]):  # Most files are new.
        return None
    same = phase.submissions.filter(quotas.with_content(content), team=team, role=role)
    still_counts = Q(status__in=Evaluation.SCORED_OR_UNFINISHED)
    # A single file may have been invalid only because of its name, so under a new name it is checked again.
    as_invalid = Q(status=Evaluation.Status.INVALID, submission__filename=filename)
    if phase.takes_algorithms:
        # Having failed on the examples, an algorithm may be tried again. Having failed on hidden cases, it
        # has been charged, and sending it again must not buy a second run.
        as_invalid = Q(status=Evaluation.Status.INVALID, stage=stages.SCORE_OUTPUTS.name)
    evaluations_of_file = Evaluation.objects.shown_in(phase).filter(
        still_counts | as_invalid, submission__in=same
    )
    # After a merge, the team may have the file twice. The copy that counts comes first.
    earlier = evaluations_of_file.order_by("submission__sanction", "-submission__chosen", "-pk").first()
    return earlier.submission if earlier else None


@PreparedQuery
def _submissions_of_file(file: Parameter) -> QuerySet[Submission]:
    return Submission.objects.filter(file=file).only("pk").order_by()[:1]


def _record_repeat(phase: Phase, submission: Submission, received: ReceivedFile) -> Submission:
    latest = max(submission.last_sent_at, received.received_at)
    Submission.objects.filter(pk=submission.pk).update(last_sent_at=latest)
    team_actions.set_details(
        submission, team_actions.missing_details(submission, received.details), by=received.by
    )
    leaderboard_entries.refresh(phase, submission.team)
    return submission


def _create(phase: Phase, team: Team | None, received: ReceivedFile) -> Submission:
    its_weights = weights.find(phase, received.weights_sha256, user=received.by)
    submission = Submission.objects.create(
        phase=phase,
        team=team,
        role=received.role,
        uploaded_by=received.by,
        file_id=received.sha256,
        filename=received.filename,
        weights=its_weights.stored if its_weights else None,
        weights_name=(its_weights and its_weights.name) or "",
        received_at=received.received_at,
        last_sent_at=received.received_at,
        charge=Submission.Charge.RESERVED if team else Submission.Charge.FREE,
        **received.details,
    )
    if team is None:
        audit.record(
            received.by, f"{received.role}.uploaded", submission, public=received.role == Role.BASELINE
        )
    else:
        bearer = Submission.borne_by.through
        bearer.objects.bulk_create(
            bearer(submission=submission, user_id=membership.user_id) for membership in _memberships(team.pk)
        )
    evaluations.queue_new(submission)
    return submission


@PreparedQuery
def _memberships(team: Parameter) -> QuerySet[Membership]:
    return Membership.objects.filter(team=team)
