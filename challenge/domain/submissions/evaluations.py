"""An evaluation's way from queued to its outcome."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import audit, phases, rubrics
from challenge.domain.jobs import job_queue, mail
from challenge.domain.leaderboards import leaderboard_entries, subgroups
from challenge.domain.participants import quotas
from challenge.infrastructure import database
from challenge.models import (
    Evaluation,
    Job,
    Phase,
    Protocol,
    RatedItem,
    Rescore,
    SplitResult,
    StoredArtifact,
    StoredFile,
    Submission,
    User,
)
from evaluation import wording
from evaluation.contract import Problem, Result
from evaluation.pipeline import kinds, scoring

Status = Evaluation.Status


def queue(submissions: QuerySet[Submission], protocol: Protocol, priority: Job.Priority) -> None:
    """Have each evaluated under `protocol`, unless it is already. The caller holds the phase's lock."""
    lacking = submissions.exclude(pk__in=protocol.evaluations.values("submission")).order_by("received_at")
    Evaluation.objects.bulk_create(
        Evaluation(submission_id=id_, protocol=protocol, status=Status.CANCELLED)
        for id_ in lacking.values_list("pk", flat=True)
    )
    live = protocol.evaluations.filter(submission__in=submissions.filter(cancelled=False))
    _start(live.filter(status=Status.CANCELLED), priority)


def abandon(evaluations: QuerySet[Evaluation]) -> None:
    """Cancel those that are unfinished. Their workers lose their leases."""
    job_queue.cancel(Job.objects.filter(evaluation__in=evaluations))
    evaluations.filter(status__in=Evaluation.UNFINISHED).update(status=Status.CANCELLED)


@transaction.atomic
def retry_failed(phase: Phase, evaluations: QuerySet[Evaluation], *, by: User) -> int:
    """Start again those that failed under the active protocol, or under that of an open re-score."""
    phase = phases.lock(phase)
    failed, count = evaluations.filter(status=Status.FAILED), 0
    for protocol, priority in protocols_in_use(phase):
        for evaluation in (own := failed.filter(protocol=protocol)).select_related("submission"):
            run = evaluation.submission
            public = protocol == phase.protocol and run.role != Submission.Role.TEST
            audit.record(by, "run.retried", run, after={"protocol": protocol}, public=public)
        count += _start(own, priority)
    return count


def protocols_in_use(phase: Phase) -> list[tuple[Protocol, Job.Priority]]:
    """Those that a new upload is scored under. Live uploads go before re-scores."""
    in_use = [(phases.active_protocol(phase), Job.Priority.LIVE)]
    for rescore in phase.rescores.filter(state="open"):
        in_use.append((rescore.new, Job.Priority.LIVE if rescore.is_upgrade else Job.Priority.BACKGROUND))
    return in_use


def _start(evaluations: QuerySet[Evaluation], priority: Job.Priority) -> int:
    """Queue them. One under a protocol whose verifier is gone gets no job, and waits for the switch."""
    subjects = list(evaluations.order_by("pk").values_list("pk", "submission__team", "protocol"))
    replaced = set(Rescore.objects.filter(state="open", is_upgrade=True).values_list("old", flat=True))
    evaluations.update(status=Status.QUEUED, finished_at=None)
    job_queue.enqueue_all(
        Job(type=Job.Type.CHECK, queue="cpu", priority=priority, evaluation_id=id_, team_id=team)
        for id_, team, protocol in subjects
        if protocol not in replaced
    )
    return len(subjects)


def record_check(job: Job, problems: Sequence[Problem]) -> None:
    assert job.evaluation is not None
    if scoring.has_error(problems):
        rubric = rubrics.of(job.evaluation.protocol)
        record_results(
            job, {split: scoring.invalid_result(rubric, split, problems) for split in rubric.splits}
        )
        return
    with transaction.atomic():
        evaluation = _finish(job)
        evaluation.status, evaluation.problems = Status.QUEUED, as_json(problems)
        evaluation.save()
        queue = evaluation.protocol.queue
        turn = {"priority": job.priority, "team": job.team, "follows": queue == job.queue}
        job_queue.enqueue(Job.Type.SCORE, queue=queue, evaluation=evaluation, **turn)


@transaction.atomic
def record_results(
    job: Job, results: Mapping[str, Result], artifacts: Mapping[str, StoredFile] | None = None
) -> None:
    evaluation = _finish(job)
    SplitResult.objects.bulk_create(_row(evaluation, split, result) for split, result in results.items())
    StoredArtifact.objects.bulk_create(
        StoredArtifact(evaluation=evaluation, name=name, file=file)
        for name, file in (artifacts or {}).items()
    )
    if invalid := [result for result in results.values() if not result.valid]:
        evaluation.problems = as_json(invalid[0].problems)
    else:
        items = dict.fromkeys(item for r in results.values() for item in kinds.load(r.kind).items(r))
        RatedItem.objects.bulk_create(RatedItem(evaluation=evaluation, **item.model_dump()) for item in items)
    for flag in (flag for result in results.values() for flag in result.flags):
        evaluation.flags[flag.code] = flag.hold or evaluation.flags.get(flag.code, False)
    evaluation.holds = {
        split: sorted({flag.code for flag in result.flags if flag.hold}) for split, result in results.items()
    }
    weigh_flags(evaluation, evaluation.submission.cleared_flags)
    _conclude(evaluation, Status.INVALID if invalid else Status.SCORED)


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    _conclude(_finish(job, log=log), Status.FAILED)


def flag_marks(evaluation: Evaluation) -> set[str]:
    """What clearing its flags records. A code that was let pass may still come to hold the run."""
    return {*evaluation.flags, *(f"{code} hold" for code, hold in evaluation.flags.items() if hold)}


def weigh_flags(evaluation: Evaluation, cleared: Sequence[str]) -> None:
    holds = [
        hold for code, hold in evaluation.flags.items() if (f"{code} hold" if hold else code) not in cleared
    ]
    evaluation.flagged, evaluation.held = bool(holds), any(holds)
    evaluation.holds = {
        split: [code for code in codes if f"{code} hold" not in cleared]
        for split, codes in evaluation.holds.items()
    }


def as_json(problems: Iterable[Problem]) -> list[object]:
    return [problem.model_dump(mode="json") for problem in problems]


def _row(evaluation: Evaluation, split: str, result: Result) -> SplitResult:
    text = result.model_dump_json()
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    return SplitResult(
        evaluation=evaluation,
        split=split,
        metrics=result.metrics,
        document=text,
        sha256=sha256,
        problems=as_json(result.problems),
        case_classes=json.dumps(subgroups.classes_of_like_cases(result.cases, evaluation.protocol.metrics)),
    )


def _finish(job: Job, *, log: str = "") -> Evaluation:
    """End the job under its phase's lock, or raise LeaseLost."""
    assert job.evaluation is not None
    phase = phases.lock(job.evaluation.submission.phase)
    job_queue.finish(job, log=log)
    evaluation = Evaluation.objects.select_related("submission", "protocol").get(pk=job.evaluation.pk)
    evaluation.submission.phase = phase
    return evaluation


def _conclude(evaluation: Evaluation, status: Evaluation.Status) -> None:
    evaluation.status, evaluation.finished_at = status, database.now()
    evaluation.save()
    submission = evaluation.submission
    is_active = evaluation.protocol_id == submission.phase.protocol_id
    # A re-score touches nothing until its switch, except that an upgrade gives new uploads their only score.
    if is_active or submission.active_evaluation() == evaluation:
        quotas.settle(submission, scored=status == Status.SCORED)
        if is_active:
            leaderboard_entries.refresh(submission.phase, submission.team)
        _mail_outcome(evaluation)


def _mail_outcome(evaluation: Evaluation) -> None:
    submission, protocol = evaluation.submission, evaluation.protocol
    if submission.team is None:
        return
    lines = [f"{submission.filename}, in {submission.phase}, is {evaluation.status}."]
    lines += [problem["message"] for problem in evaluation.problems[:10]]
    seen = visibility.public_sight(submission.phase, protocol)
    if evaluation.status == Status.SCORED:
        for result in evaluation.results.filter(split__in=seen.splits[:1]):
            screen = visibility.own_screen(seen, submission.phase, protocol, result.split)
            values = screen.values(result.metrics) if screen else result.metrics
            lines += [f"{metric.label}: {wording.score(values[metric.name])}" for metric in protocol.metrics]
    mail.to_team(
        submission.team,
        f"your run is {evaluation.status}",
        "\n".join(lines),
        path=submission.get_absolute_url(),
    )
