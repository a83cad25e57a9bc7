"""Score a phase's submissions again with new ground truth or settings, and apply all the
new scores at once.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from challenge.domain.common import audit, disclosures, locks, phases, programs
from challenge.domain.errors import Conflict
from challenge.domain.jobs import job_queue, mail
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes
from challenge.domain.participants import quotas
from challenge.domain.protocols import previews
from challenge.domain.submissions import evaluations, stages
from challenge.models import Evaluation, Job, Phase, Protocol, Rescore, Submission, Team, TruthUpload, User
from evaluation import wording


@dataclass(frozen=True)
class Progress:
    """How many of a phase's submissions have been scored again with its new ground truth or settings."""

    done: int
    total: int
    failed: list[Evaluation]  # The failed evaluations that the organizers have not waived.

    @property
    def ready(self) -> bool:
        return self.done == self.total and not self.failed


def under_way(phase: Phase) -> Rescore | None:
    """Return a phase's re-scoring of its submissions that is neither applied nor cancelled yet, or None if
    there is none.
    """
    return phase.rescores.open().select_related("old", "new").first()


def is_changing(phase: Phase) -> bool:
    """Return whether a phase's submissions are being scored again, or new ground truth for it is being
    validated.
    """
    return bool(under_way(phase)) or phase.truth_uploads.filter(status=TruthUpload.Status.VALIDATING).exists()


def require_none_under_way(phase: Phase) -> None:
    if is_changing(phase):
        raise Conflict(
            "under-way",
            "Another change of this phase's ground truth is under way. Finish or cancel that one first.",
        )


def begin(
    phase: Phase,
    protocol: Protocol,
    *,
    by: User | None,
    reason: str,
    announced: bool,
    is_upgrade: bool = False,
) -> Rescore:
    """Start a re-score: queue all of a phase's submissions for scoring with the new
    ground truth or settings.
    """
    locks.require_phase_lock(phase)
    old = phases.active_protocol(phase)
    rescore = Rescore.objects.create(
        phase=phase, old=old, new=protocol, reason=reason, announced=announced, is_upgrade=is_upgrade
    )
    # No worker can score under the old protocol any more, and some teams are still waiting for a score.
    if is_upgrade:
        job_queue.cancel(Job.objects.filter(evaluation__in=_unfinished(old)))
        stages.start(_unfinished(old), old, Job.Priority.LIVE, now=False)
        waiting = phase.submissions.filter(pk__in=_unfinished(old).values("submission"))
        evaluations.queue(waiting, protocol, Job.Priority.LIVE)
    evaluations.queue(phase.submissions.all(), protocol, Job.Priority.BACKGROUND)
    audit.record(
        by, "rescore.started", rescore, before={"protocol": old}, after={"protocol": protocol}, reason=reason
    )
    return rescore


def progress(rescore: Rescore) -> Progress:
    live = rescore.new.evaluations.filter(submission__cancelled=False)
    # Submissions that came after the upgrade have no old score, and need not delay the switch.
    if rescore.is_upgrade:
        live = live.exclude(submission__in=_unfinished(rescore.old).values("submission"))
    counts = dict(live.values_list("status").annotate(Count("pk")))
    waiting = sum(counts.get(status, 0) for status in Evaluation.UNFINISHED)
    failed = live.filter(status=Evaluation.Status.FAILED).exclude(submission__in=rescore.waived.all())
    # Many scoring programs crash on every malformed file. Such a submission has no score to lose.
    if programs.is_scored_by_program(rescore.phase):
        failed_before = rescore.old.evaluations.filter(status=Evaluation.Status.FAILED)
        failed = failed.exclude(submission__in=failed_before.values("submission"))
    total = sum(counts.values())
    return Progress(total - waiting, total, list(failed.select_related("submission__team")))


@transaction.atomic
def waive(submission: Submission, *, by: User) -> None:
    """Let a phase switch to new ground truth or settings although this submission failed to be scored with
    them.

    The submission then has no score until it is retried.
    """
    rescore = under_way(locks.lock_phase(submission.phase))
    if rescore is None or all(evaluation.submission != submission for evaluation in progress(rescore).failed):
        raise Conflict(
            "not-failed",
            "That submission has not failed in the current re-score, so there is no failure to waive (skip).",
        )
    rescore.waived.add(submission)
    audit.record(by, "run.waived", submission, after={"protocol": rescore.new})


@transaction.atomic
def switch_as_previewed(rescore: Rescore, *, digest: str, confirmed: Collection[str], by: User) -> None:
    """Apply a re-score's new scores, provided that their preview is still the one that the organizer saw."""
    rescore = _lock(rescore)
    # If it is not ready, `switch` explains what is missing.
    if progress(rescore).ready:
        preview = previews.preview(rescore)
        if preview.digest != digest:
            message = (
                "The re-score's preview changed while you were reading it, so its scores were not applied. "
                "Read the preview again, then switch to them."
            )
            raise Conflict("stale", message)
        disclosures.require_confirmed(preview.disclosures, confirmed)
    switch(rescore, by=by)


@transaction.atomic
def switch(rescore: Rescore, *, by: User | None) -> None:
    """Put a re-score's new ground truth and settings into effect, update the leaderboards, and notify the
    affected teams.

    `by` is None when the site switches by itself because no score changes. No team is then notified.
    """
    rescore = _lock(rescore)
    phase, state = rescore.phase, progress(rescore)
    if state.done < state.total:
        raise Conflict(
            "not-ready",
            f"{wording.count(state.total - state.done, 'submission')} must be scored before you can switch "
            "to the re-score's results. Try again when it has finished.",
        )
    if state.failed:
        names = wording.listing(evaluation.submission for evaluation in state.failed)
        raise Conflict(
            "not-ready",
            f"These submissions failed to be re-scored, and must be retried or waived (skipped): {names}.",
        )

    affected = previews.teams_that_would_notice(rescore) if by else set()
    _close(rescore, Rescore.State.SWITCHED)
    public = phase.submissions.exclude(role=Submission.Role.TEST).exists()
    old, new = (str(ranking_schemes.of(phase, protocol)) for protocol in (rescore.old, rescore.new))
    audit.save_changes(
        by,
        "rescore.switched",
        phase,
        {"protocol": rescore.new},
        reason=rescore.reason,
        public=public,
        derived={"ranking": (old, new)} if old != new else {},
    )
    cancel_other_protocols_jobs(phase)
    ended = rescore.new.evaluations.exclude(status__in=Evaluation.UNFINISHED)
    for evaluation in ended.filter(submission__charge=Submission.Charge.RESERVED):
        quotas.charge_or_refund(evaluation.submission, scored=evaluations.costs_quota(evaluation))
    leaderboard_entries.refresh(phase)
    for team in Team.objects.filter(pk__in=affected).select_related("challenge"):
        mail.notify_team(
            team, f"{phase.task.title}, {phase.title}, was re-scored and your result changed", rescore.reason
        )


@transaction.atomic
def cancel(rescore: Rescore, *, by: User) -> None:
    """Cancel a re-score at an organizer's request, so that the phase keeps its present ground truth and
    scores.
    """
    rescore = _lock(rescore)
    if rescore.is_upgrade:
        require_old_scores_may_stay(rescore.phase)
        # These are the organizers' own uploads, made to try the new version.
        evaluations.cancel_unfinished(_unfinished(rescore.old))
    set_aside(rescore, by=by)


def set_aside(rescore: Rescore, *, by: User | None = None) -> None:
    """Close a re-score without applying its new scores, and cancel its unfinished evaluations."""
    locks.require_phase_lock(rescore.phase)
    _close(rescore, Rescore.State.CANCELLED)
    audit.record(by, "rescore.cancelled", rescore)
    cancel_other_protocols_jobs(rescore.phase)


def upgrade_was_refused(phase: Phase, version: int) -> bool:
    """Return whether the given version of a phase's scoring code has rejected, or failed on, its ground truth
    or settings.
    """
    unusable = (TruthUpload.Status.REFUSED, TruthUpload.Status.FAILED)
    return phase.truth_uploads.filter(upgrades_to=version, status__in=unusable).exists()


def may_keep_old_scores(phase: Phase) -> bool:
    """Return whether a phase need not move to newer scoring code, because it has ended and has no submission
    left to score.
    """
    has_ended = phase.revealed_at or phases.has_closed(phase, at=timezone.now())
    return bool(has_ended) and not has_unscored_team_submissions(phase)


def has_unscored_team_submissions(phase: Phase) -> bool:
    return _unfinished(phases.active_protocol(phase)).filter(submission__role=Submission.Role.ENTRY).exists()


def require_old_scores_may_stay(phase: Phase) -> None:
    if not may_keep_old_scores(phase):
        message = (
            "The scoring upgrade cannot be cancelled: the old version of the scoring code (verifier) is no "
            "longer installed, and this phase still has submissions to score. Switch to the new version; "
            "you can correct the ground truth or the settings afterwards."
        )
        raise Conflict("upgrade", message)


def cancel_other_protocols_jobs(phase: Phase) -> None:
    """Cancel a phase's unfinished scoring with any ground truth and settings other than those in effect."""
    others = phase.protocols.exclude(pk=phases.active_protocol(phase).pk)
    evaluations.cancel_unfinished(Evaluation.objects.filter(protocol__in=others))


def _unfinished(protocol: Protocol) -> QuerySet[Evaluation]:
    return protocol.evaluations.filter(status__in=Evaluation.UNFINISHED)


def _lock(rescore: Rescore) -> Rescore:
    """Lock a re-score's phase, and return a fresh copy of the re-score. Refuse if it is no longer open."""
    phase = locks.lock_phase(rescore.phase)
    current = under_way(phase)
    if current is None or current.pk != rescore.pk:
        raise Conflict(
            "over", "That re-score is no longer open. Someone has already applied its scores or cancelled it."
        )
    current.phase = phase
    return current


def _close(rescore: Rescore, state: Rescore.State) -> None:
    rescore.state = state
    rescore.save(update_fields=["state"])
