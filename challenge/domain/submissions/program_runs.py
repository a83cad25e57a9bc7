"""Record how the organizers' own scoring program ended on each split, and give them its log.

The program has read the ground truth, so anything that it says or does may depend on it. The public split
alone therefore decides whether a submission is scored, invalid or failed. If the program gives no score on
the private split, only the organizers learn of that before the reveal.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import phases, programs
from challenge.domain.submissions import evaluations, stages
from challenge.models import Evaluation, Job, User
from evaluation.contract import Problem, Result
from evaluation.pipeline.scoring import ScoredSplit

MAX_FREE_FAILURES = 3  # Of one team's algorithms, under one version of the program.
_REFUSED_IN_PRIVATE = Problem.error(
    "program",
    "The scoring program refused this submission. Its reasons could depend on private cases, so only the "
    "organizers see them. Compare your files with the sample submission, or try them in a public phase.",
)


@dataclass(frozen=True)
class ProgramLog:
    """What the scoring program printed and wrote for a submission, on all splits."""

    text: str
    lacks_private_score: bool


def record(job: Job, runs: Mapping[str, ScoredSplit]) -> None:
    """Store a submission's results and the program's log, or fail the submission without charge."""
    assert job.evaluation is not None
    public = phases.public_split(job.evaluation.submission.phase, job.evaluation.protocol)
    deciding = public or next(iter(runs))
    log = "\n\n".join(
        run.log if len(runs) == 1 else f"=== The {split} cases ===\n{run.log}" for split, run in runs.items()
    )
    if runs[deciding].program_failed and _failure_is_free(job.evaluation):
        evaluations.record_failure(job, log=log)
        return
    results: dict[str, Result] = {}
    for split, run in runs.items():
        is_unnoticed = split != deciding and not run.result.valid and runs[deciding].result.valid
        # Without a log, the program did not run, because an algorithm had failed before it.
        flags = {"flags": [programs.NO_PRIVATE_SCORE]} if is_unnoticed and run.log else {}
        results[split] = run.result.model_copy(update=flags)
    refusal: list[Problem] = []
    if not results[deciding].valid:
        refusal = results[deciding].problems if public else [_REFUSED_IN_PRIVATE]
    job.log = log.strip()
    evaluations.record_results(job, results, refusal=refusal)


def _failure_is_free(evaluation: Evaluation) -> bool:
    """Return whether a failure of the program counts as the organizers' fault, and so costs no quota.

    An algorithm could crash the program on purpose, depending on the hidden inputs, and so tell its team
    about them. After a few failures, a further one therefore counts as the algorithm's invalid output.
    """
    submission = evaluation.submission
    if not stages.current(evaluation).is_hidden or submission.team_id is None:
        return True
    same_people = Q(submission__team=submission.team_id) | Q(
        submission__uploaded_by=submission.uploaded_by_id
    )
    # A retry scores the same outputs, so each submission counts once.
    others = evaluation.protocol.evaluations.filter(same_people).exclude(pk=evaluation.pk)
    return others.filter(jobs__type=Job.Type.SCORE, jobs__failed=True).distinct().count() < MAX_FREE_FAILURES


def without_private_score(among: QuerySet[Evaluation]) -> QuerySet[Evaluation]:
    """Return those that the program did not score on the private cases, until organizers have accepted it."""
    return among.filter(programs.LACKS_PRIVATE_SCORE, flagged=True)


def log_for(reader: User, evaluation: Evaluation) -> ProgramLog | None:
    """Return the log of a finished evaluation's latest scoring, if the reader organizes its challenge."""
    phase = evaluation.submission.phase
    if not (evaluation.finished and programs.is_scored_by_program(phase)):
        return None
    if not visibility.organizes(reader, phase.challenge):
        return None
    latest = evaluation.jobs.filter(type=Job.Type.SCORE).order_by("-pk").values_list("log", flat=True).first()
    return ProgramLog(latest, programs.NO_PRIVATE_SCORE.code in evaluation.flags) if latest else None
