"""Checks and scores a submission under a rubric. `medalist score` and the workers both come here."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from evaluation.contract import (
    Context,
    Flag,
    Problem,
    Provenance,
    Result,
    Scores,
    Settings,
    Truth,
    Unavailable,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError, open_bundle
from evaluation.pipeline import aggregate, kinds
from evaluation.pipeline.rubric import Brief, Rubric, encoding_warnings
from evaluation.pipeline.splits import ALL

MOST_PROBLEMS = 2_000


def has_error(problems: Sequence[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def check(brief: Brief, path: Path, context: Context, *, name: str | None = None) -> list[Problem]:
    """What is wrong with the submission at `path`, whose sender called it `name`."""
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
    return _bounded([*problems, *_submission_encodings(submission, brief)])


def score(
    rubric: Rubric,
    path: Path,
    truth_files: Bundle,
    context: Context,
    *,
    name: str | None = None,
    splits: Sequence[str] | None = None,
) -> dict[str, Result]:
    """One Result for each of `splits`: by default the rubric's own, but `all` can always be asked for."""
    verifier, settings = verifier_of(rubric)
    members = {split: frozenset(ids) for split, ids in rubric.splits.items()}
    members[ALL] = frozenset().union(*members.values())
    wanted = {split: members[split] for split in splits or rubric.splits}
    truth = Truth(
        files=truth_files,
        manifest=rubric.manifest,
        splits=wanted,
        models=rubric.models,
        digests=rubric.files,
        ratings=rubric.ratings,
    )

    def refuse(problems: Sequence[Problem]) -> dict[str, Result]:
        return {split: invalid_result(rubric, split, problems) for split in wanted}

    problems = [] if verifier.checks_while_scoring else check(rubric, path, context, name=name)
    if has_error(problems):
        return refuse(problems)
    try:
        submission = open_bundle(path, name=name, may_be_empty=verifier.takes_empty_runs)
    except IntakeError as error:
        return refuse([Problem.unreadable(error)])
    with submission:
        # An IntakeError from here could be the truth's, so it is never held against the sender.
        scores = verifier.score(submission, truth, settings, context)
        problems = problems + scores.problems
        reported = set(problems)
        problems += [each for each in _submission_encodings(submission, rubric) if each not in reported]
        if has_error(problems):
            return refuse(problems)
        try:
            digest = submission.digest()
        except IntakeError as error:
            return refuse([Problem.unreadable(error)])
    _require_complete(rubric, scores, wanted)
    return {
        split: _result(rubric, split, scores, problems, digest, others=members[ALL] - ids)
        for split, ids in wanted.items()
    }


def invalid_result(rubric: Rubric, split: str, problems: Sequence[Problem]) -> Result:
    return Result(
        kind=rubric.kind,
        valid=False,
        metrics=dict.fromkeys(metric.name for metric in rubric.metrics),
        problems=_bounded(problems),
        provenance=_provenance(rubric, split, None),
    )


def verifier_of(brief: Brief) -> tuple[Verifier[Any], Settings]:
    verifier = kinds.load(brief.kind)
    if verifier.version != brief.verifier_version:
        raise Unavailable(
            f"This phase is scored by version {brief.verifier_version} of the {brief.kind} verifier, "
            f"but version {verifier.version} is installed."
        )
    return verifier, kinds.read_settings(brief.kind, brief.settings)


def _submission_encodings(submission: Bundle, brief: Brief) -> list[Problem]:
    """Warn of the submission's files that are not Unicode.

    A warning about a file or folder that is named after a case belongs to that case, and so stays out of
    the Results of other splits. Warnings about the ground truth's files are only in the rubric.
    """
    ids = {case.id for case in brief.manifest.cases}
    warnings = []
    for warning in encoding_warnings(submission):
        path = PurePosixPath(warning.file or "")
        case = next((part for part in (path.stem, *reversed(path.parts)) if part in ids), None)
        warnings.append(warning.model_copy(update={"case": case}))
    return warnings


def _require_complete(rubric: Rubric, scores: Scores, splits: dict[str, frozenset[str]]) -> None:
    """A verifier that drops a case or a metric would shift a mean unnoticed, so that is a fault."""
    per_case = {metric.of or metric.name for metric in rubric.metrics if metric.aggregation != "set"}
    per_set = {metric.name for metric in rubric.metrics if metric.aggregation == "set"}
    if per_case and sorted(c.id for c in scores.cases) != sorted(c.id for c in rubric.manifest.cases):
        raise RuntimeError(f"The {rubric.kind} verifier did not score each case of the manifest once.")
    lacking = {name for case in scores.cases for name in per_case - case.metrics.keys()}
    lacking |= {name for split in splits for name in per_set - scores.sets.get(split, {}).keys()}
    if lacking:
        raise RuntimeError(f"The {rubric.kind} verifier left out {', '.join(sorted(lacking))}.")


def _result(
    rubric: Rubric, split: str, scores: Scores, problems: list[Problem], digest: str, others: frozenset[str]
) -> Result:
    """The Result of one split, which holds nothing about the cases in `others`."""

    def belongs(flag: Flag) -> bool:
        return flag.case not in others if flag.splits is None else split in flag.splits

    cases = [case for case in scores.cases if case.id not in others]
    return Result(
        kind=rubric.kind,
        valid=True,
        metrics={
            m.name: scores.sets[split][m.name] if m.aggregation == "set" else aggregate.aggregate(m, cases)
            for m in rubric.metrics
        },
        groups=aggregate.by_group(rubric.metrics, cases),
        parts=aggregate.by_part(cases),
        details=scores.details.get(split, {}),
        cases=cases,
        problems=_bounded([problem for problem in problems if problem.case not in others]),
        flags=[flag.model_copy(update={"splits": None}) for flag in scores.flags if belongs(flag)],
        artifacts=[artifact for artifact in scores.artifacts if artifact.case not in others],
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


def _bounded(problems: Sequence[Problem]) -> list[Problem]:
    """Errors first, and no more than a page can show."""
    ordered = sorted(problems, key=lambda problem: problem.severity != "error")
    if len(ordered) <= MOST_PROBLEMS:
        return ordered
    kept = ordered[: MOST_PROBLEMS - 1]
    return [*kept, Problem.warning("more", f"{len(ordered) - len(kept):,} more problems are not listed.")]
