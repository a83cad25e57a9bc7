"""Check and score a submission under a phase's scoring rules, for both `medalist score` and the workers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evaluation.contract import (
    Context,
    Flag,
    Metric,
    Problem,
    Provenance,
    Result,
    Scores,
    ScoringFailed,
    Settings,
    Truth,
    Unavailable,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError, open_bundle
from evaluation.pipeline import aggregate, kinds
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.pooled_values import Pooler, pooled_metrics
from evaluation.pipeline.rubric import Brief, Rubric, encoding_warnings
from evaluation.pipeline.splits import SplitIds

MAX_PROBLEMS = 2_000
_PROGRAM_FAILED = "The scoring program failed on these cases, so the submission has no score on them."


@dataclass(frozen=True)
class ScoredSplit:
    """A submission's Result on one split, with the records behind its pooled metrics if it has any.

    The records may hold the ground truth, so they are never part of the Result.
    """

    result: Result
    records: PooledRecords | None = None
    log: str = ""  # Of the organizers' scoring program, and for them alone.
    program_failed: bool = False  # If so, the Result is invalid, through no fault of the submission.


def has_error(problems: Sequence[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def check(brief: Brief, path: Path, context: Context, *, name: str | None = None) -> list[Problem]:
    """Return the errors and warnings about a submission that can be found without the ground truth.

    `name` is the file name under which it was uploaded.
    """
    verifier, settings = verifier_of(brief)
    try:
        submission = open_bundle(path, name=name, may_be_empty=verifier.takes_empty_runs)
    except IntakeError as error:
        return [Problem.unreadable(error)]
    with submission:
        try:
            problems = verifier.check(submission, brief.manifest, settings, context)
        except IntakeError as error:
            problems = [Problem.unreadable(error)]
    return _limit_problems([*problems, *_submission_encoding_warnings(submission, brief)])


def score(
    rubric: Rubric,
    path: Path,
    truth_files: Bundle,
    context: Context,
    *,
    name: str | None = None,
    splits: Sequence[str] | None = None,
) -> dict[str, Result]:
    """Check and score a submission, and return one Result for each split of the test set.

    By default these are the phase's own splits, such as public and private. The split `all`, which has every
    case, can always be asked for. Raise ScoringFailed if the organizers' scoring program fails.
    """
    scored = score_with_records(rubric, path, truth_files, context, name=name, splits=splits)
    for each in scored.values():
        if each.program_failed:
            raise ScoringFailed(each.log)
    return {split: each.result for split, each in scored.items()}


def score_with_records(
    rubric: Rubric,
    path: Path,
    truth_files: Bundle,
    context: Context,
    *,
    name: str | None = None,
    splits: Sequence[str] | None = None,
    failed: frozenset[str] = frozenset(),
) -> dict[str, ScoredSplit]:
    """Do the same as `score`, and also return each split's records for the pooled metrics.

    `failed` has the cases on which an algorithm failed, if the kind can score them.
    """
    verifier, _ = verifier_of(rubric)
    requested = SplitIds(rubric.splits, splits or list(rubric.splits))
    expected = rubric.model_copy(update={"manifest": rubric.manifest.without(failed)})
    problems = [] if verifier.checks_while_scoring else check(expected, path, context, name=name)
    if has_error(problems):
        return {split: ScoredSplit(invalid_result(rubric, split, problems)) for split in requested}
    if not verifier.runs_program:
        return _score_checked(rubric, path, truth_files, context, name, requested, failed, problems)
    scored: dict[str, ScoredSplit] = {}
    for split in requested:
        alone = rubric.model_copy(update={"manifest": rubric.manifest.without(requested.outside(split))})
        own = SplitIds(rubric.splits, [split])
        try:
            scored |= _score_checked(alone, path, truth_files, context, name, own, failed, problems)
        except ScoringFailed as failure:
            result = invalid_result(rubric, split, [Problem.error("program-failed", _PROGRAM_FAILED)])
            scored[split] = ScoredSplit(result, log=str(failure), program_failed=True)
    return scored


def _score_checked(
    rubric: Rubric,
    path: Path,
    truth_files: Bundle,
    context: Context,
    name: str | None,
    requested: SplitIds,
    failed: frozenset[str],
    problems: list[Problem],
) -> dict[str, ScoredSplit]:
    """Score a submission whose check found these warnings, with one call of the scoring code."""
    verifier, settings = verifier_of(rubric)
    truth = Truth(
        files=truth_files,
        manifest=rubric.manifest,
        splits=requested,
        models=rubric.models,
        digests=rubric.files,
        ratings=rubric.ratings,
        failed=failed,
        algorithm=rubric.algorithm,
    )

    def invalid_results(problems: Sequence[Problem], log: str = "") -> dict[str, ScoredSplit]:
        return {split: ScoredSplit(invalid_result(rubric, split, problems), log=log) for split in requested}

    try:
        submission = open_bundle(path, name=name, may_be_empty=verifier.takes_empty_runs)
    except IntakeError as error:
        return invalid_results([Problem.unreadable(error)])
    with submission:
        # An IntakeError from here could be about the ground truth, so it does not make the submission
        # invalid.
        scores = verifier.score(submission, truth, settings, context)
        problems = problems + scores.problems
        reported = set(problems)
        problems += [
            warning
            for warning in _submission_encoding_warnings(submission, rubric)
            if warning not in reported
        ]
        if has_error(problems):
            return invalid_results(problems, scores.log)
        try:
            digest = submission.digest()
        except IntakeError as error:
            return invalid_results([Problem.unreadable(error)])
    _require_complete(rubric, scores, requested)
    records = _records_of(rubric, scores)
    scored = {}
    for split in requested:
        other_ids = requested.outside(split)
        result = _split_result(rubric, split, scores, problems, digest, other_ids)
        scored[split] = (
            _with_pooled(result, rubric, records.without(other_ids))
            if records
            else ScoredSplit(result, log=scores.log)
        )
    return scored


def invalid_result(rubric: Rubric, split: str, problems: Sequence[Problem]) -> Result:
    """Build the Result of an invalid submission, which lists its problems and has no scores."""
    return Result(
        kind=rubric.kind,
        valid=False,
        metrics=dict.fromkeys(metric.name for metric in rubric.metrics),
        problems=_limit_problems(problems),
        provenance=_provenance(rubric, split, None),
    )


def verifier_of(brief: Brief) -> tuple[Verifier[Settings], Settings]:
    """Load a phase's scoring code and settings.

    Raise Unavailable if another version of that code is installed.
    """
    verifier = kinds.load(brief.kind)
    if verifier.version != brief.verifier_version:
        raise Unavailable(
            f"This phase is scored by version {brief.verifier_version} of the {brief.kind} scoring code, "
            f"but version {verifier.version} is installed. Install the version that the phase uses."
        )
    return verifier, kinds.read_settings(brief.kind, brief.settings)


def pooler_of(rubric: Rubric) -> Pooler:
    """Load the code of a phase's pooled metrics. Raise Unavailable if another version is installed."""
    return Pooler(*verifier_of(rubric), pooled_metrics(rubric.metrics))


def _records_of(rubric: Rubric, scores: Scores) -> PooledRecords | None:
    """Return the records of all cases, or None without a pooled metric. Raise RuntimeError if malformed."""
    if not pooled_metrics(rubric.metrics):
        return None
    try:
        return PooledRecords.of(scores, rubric.manifest.case_ids)
    except ValueError as error:
        raise RuntimeError(f"The {rubric.kind} scoring code (verifier) has a fault: {error}.") from error


def _with_pooled(result: Result, rubric: Rubric, records: PooledRecords) -> ScoredSplit:
    """Add the pooled metrics to a split's Result: overall, by subgroup and by part."""
    pooler = pooler_of(rubric)
    groups = {grouping: dict(named) for grouping, named in result.groups.items()}
    for grouping, named in pooler.by_group(records).items():
        for name, values in named.items():
            groups.setdefault(grouping, {})[name] = result.groups.get(grouping, {}).get(name, {}) | values
    parts = dict(result.parts)
    for name, spreads in pooler.by_part(records).items():
        parts[name] = parts.get(name, {}) | spreads
    update = {"metrics": result.metrics | pooler.overall(records), "groups": groups, "parts": parts}
    return ScoredSplit(result.model_copy(update=update), records)


def _submission_encoding_warnings(submission: Bundle, brief: Brief) -> list[Problem]:
    """Return a warning for each text file of a submission whose encoding is not Unicode.

    If the file or its folder is named after a test case, the warning is tied to that case. It is then shown
    only with the scores of the split, public or private, that has the case.
    """
    ids = set(brief.manifest.case_ids) if submission.encoding_notes else set()
    warnings = []
    for warning in encoding_warnings(submission):
        path = PurePosixPath(warning.file or "")
        case = next((part for part in (path.stem, *reversed(path.parts)) if part in ids), None)
        warnings.append(warning.model_copy(update={"case": case}))
    return warnings


def _require_complete(rubric: Rubric, scores: Scores, splits: Collection[str]) -> None:
    """Raise RuntimeError if the scoring code left out a case or a metric, which would
    silently shift a mean.
    """
    per_case = {metric.source for metric in rubric.metrics if metric.has_case_values}
    per_set = {metric.name for metric in rubric.metrics if metric.aggregation == "set"}
    scored_ids = sorted(case.id for case in scores.cases)
    if per_case and scored_ids != sorted(rubric.manifest.case_ids):
        raise RuntimeError(
            f"The {rubric.kind} scoring code (verifier) skipped or repeated a test case. It must score each "
            "exactly once."
        )
    missing = {name for case in scores.cases for name in per_case - case.metrics.keys()}
    missing |= {name for split in splits for name in per_set - scores.sets.get(split, {}).keys()}
    missing |= {metric.source for metric in pooled_metrics(rubric.metrics)} - scores.records.keys()
    if missing:
        names = ", ".join(sorted(missing))
        raise RuntimeError(
            f"The {rubric.kind} scoring code (verifier) left out {names}. It must report every metric."
        )


def _split_result(
    rubric: Rubric,
    split: str,
    scores: Scores,
    problems: list[Problem],
    digest: str,
    other_ids: frozenset[str],
) -> Result:
    """Build a submission's scores for one split of the test set, such as the public one.

    Nothing about the cases in `other_ids`, which belong to other splits, is included.
    """

    def belongs(flag: Flag) -> bool:
        return flag.case not in other_ids if flag.splits is None else split in flag.splits

    def value_of(metric: Metric) -> float | None:
        if metric.aggregation == "set":
            return scores.sets[split][metric.name]
        # A pooled metric gets its value later, and keeps its place among the metrics until then.
        return aggregate.aggregate(metric, cases) if metric.has_case_values else None

    cases = [case for case in scores.cases if case.id not in other_ids]
    return Result(
        kind=rubric.kind,
        valid=True,
        metrics={metric.name: value_of(metric) for metric in rubric.metrics},
        groups=aggregate.by_group(rubric.metrics, cases),
        parts=aggregate.by_part(cases),
        details=scores.details.get(split, {}),
        charts=list(scores.charts.get(split, ())),
        cases=cases,
        problems=_limit_problems([problem for problem in problems if problem.case not in other_ids]),
        flags=[flag.model_copy(update={"splits": None}) for flag in scores.flags if belongs(flag)],
        artifacts=[artifact for artifact in scores.artifacts if artifact.case not in other_ids],
        provenance=_provenance(rubric, split, digest),
    )


def _provenance(rubric: Rubric, split: str, digest: str | None) -> Provenance:
    return Provenance(
        verifier_version=rubric.verifier_version,
        settings=rubric.public_settings,
        models=rubric.models,
        split=split,
        truth_sha256=rubric.truth_sha256,
        ratings_sha256=rubric.ratings_sha256,
        submission_sha256=digest,
    )


def _limit_problems(problems: Sequence[Problem]) -> list[Problem]:
    """Sort errors before warnings, and shorten the list to as many problems as a page can show."""
    ordered = sorted(problems, key=lambda problem: problem.severity != "error")
    if len(ordered) <= MAX_PROBLEMS:
        return ordered
    listed = ordered[: MAX_PROBLEMS - 1]
    return [
        *listed,
        Problem.warning(
            "more", f"{len(ordered) - len(listed):,} more problems were found, but are not listed here."
        ),
    ]
