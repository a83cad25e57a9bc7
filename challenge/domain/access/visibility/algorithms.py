"""Decide what a reader sees of an algorithm's runs and outputs.

An algorithm that has had hidden inputs can write them into anything that it affects: its log, its outputs and
their names, its exit status, and every message about these. So its team sees all of that only for the public
examples. From hidden cases it gets scores, and at most one fixed cause of failure for each split.
"""

from django.db.models import QuerySet

from challenge.domain.access.visibility.readers import Reader, organizes
from challenge.domain.access.visibility.scores import VisibleScores
from challenge.domain.common import phases
from challenge.models import Evaluation, Failure, InputBatch
from evaluation.contract import CaseResult, Problem, Result

_CASE_SCORES = {"id", "unit", "groups", "weight", "metrics", "parts"}


def hides_outputs(reader: Reader, evaluation: Evaluation) -> bool:
    """Return whether a submission is an algorithm whose outputs on hidden cases the reader may not see."""
    return evaluation.protocol.algorithm is not None and not organizes(
        reader, evaluation.submission.phase.challenge
    )


def batches_with_details(reader: Reader, evaluation: Evaluation) -> QuerySet[InputBatch]:
    """Return the batches of inputs for which a reader sees an algorithm's log, outputs and measurements."""
    batches = evaluation.protocol.batches.all()
    return batches.filter(split=InputBatch.EXAMPLE) if hides_outputs(reader, evaluation) else batches


def batches_with_progress(reader: Reader, evaluation: Evaluation) -> QuerySet[InputBatch]:
    """Return the hidden batches whose progress a reader sees. For a team, these are the public ones."""
    batches = evaluation.protocol.batches.exclude(split=InputBatch.EXAMPLE)
    if hides_outputs(reader, evaluation):
        return batches.filter(
            split=phases.public_split(evaluation.submission.phase, evaluation.protocol) or ""
        )
    return batches


def only_scores(result: Result) -> Result:
    """Copy the scores of an algorithm's Result, and nothing else that depends on its outputs.

    This names what is kept, so that a field which the Result gains later stays hidden.
    """
    return Result(
        kind=result.kind,
        valid=result.valid,
        metrics=result.metrics,
        groups=result.groups,
        parts=result.parts,
        cases=[only_case_scores(case) for case in result.cases],
        provenance=result.provenance.model_copy(update={"submission_sha256": None}),
    )


def only_case_scores(case: CaseResult) -> CaseResult:
    """Copy the scores of one of an algorithm's cases, without its details."""
    return CaseResult(**case.model_dump(include=_CASE_SCORES))


def failure_problems(evaluation: Evaluation, visible: VisibleScores) -> list[Problem]:
    """Say in fixed words how an algorithm failed on the hidden cases of each split that the reader sees."""
    if not evaluation.failures or evaluation.status not in (
        Evaluation.Status.SCORED,
        Evaluation.Status.INVALID,
    ):
        return []
    public = phases.public_split(evaluation.submission.phase, evaluation.protocol)
    problems = []
    for split, code in sorted(evaluation.failures.items(), reverse=True):
        if split not in (public, *visible.splits):
            continue
        cases = "hidden cases" if split == "all" else f"{split} cases"
        what = f"Your algorithm {Failure(code).label} on at least one of the {cases}."
        metrics = evaluation.results.filter(split=split).values_list("metrics", flat=True).first() or {}
        if any(value is not None for value in metrics.values()):
            problems.append(Problem.warning(code, f"{what} Each such case got the worst score."))
        else:
            problems.append(Problem.error(code, f"{what} So it has no score on them."))
    return problems
