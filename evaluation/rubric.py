"""Turns a truth and settings into a rubric: all that is fixed before any submission is seen."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from evaluation import kinds, wording
from evaluation.contract import (
    BadTruth,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    Record,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.splits import read_splits


class Brief(Record):
    """What participants get as `manifest.json`: all that checking a submission takes."""

    format: int = 1
    kind: str
    verifier_version: int
    settings: Details
    manifest: Manifest


class Rubric(Brief):
    """`files`, `splits` and `warnings` are never public."""

    models: dict[str, str]
    truth_sha256: str
    files: dict[str, str]  # The digest of each file of the truth.
    metrics: list[Metric]
    queue: Literal["cpu", "gpu"]
    splits: dict[str, list[str]]
    warnings: list[Problem]

    def brief(self) -> Brief:
        return Brief(**{name: getattr(self, name) for name in Brief.model_fields})


def make_rubric(
    kind: str, truth: Bundle, values: Mapping[str, Any], context: Context, *, inspect: bool = False
) -> Rubric:
    """Raises BadSettings or BadTruth. Without `inspect`, a fault deep in a file shows only in scoring."""
    verifier, settings = kinds.load(kind), kinds.read_settings(kind, values)
    try:
        report = verifier.describe(truth, settings, context)
        ids = [case.id for case in report.manifest.cases] if report.ids is None else report.ids
        find = _finder(verifier, ids, report.manifest)
        excluded = _excluded(settings.exclude, ids, find)
        cases = [case for case in report.manifest.cases if case.id not in excluded]
        left_out = [case for case in report.manifest.cases if case.id in excluded]
        manifest = report.manifest.model_copy(update={"cases": cases, "excluded": left_out})
        splits = read_splits(truth, ids=ids, excluded=excluded, find=find)
        found = verifier.inspect(truth, manifest, settings, context) if inspect else []
        if errors := [problem for problem in found if problem.severity == "error"]:
            raise BadTruth(*errors)
        return Rubric(
            kind=kind,
            verifier_version=verifier.version,
            settings=settings.model_dump(mode="json") | {"exclude": sorted(excluded)},
            models=report.models,
            truth_sha256=truth.digest(),
            files=truth.digests,
            manifest=manifest,
            metrics=verifier.metrics(settings, manifest),
            queue=verifier.queue(settings, manifest),
            splits=splits,
            warnings=report.warnings + found,
        )
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error)) from error


def swapped_cases(old: Manifest, new: Manifest) -> list[str]:
    """The ids that ask for something else now, so that runs made for `old` answer the wrong thing."""
    before = {case.id: case.identity for case in (*old.cases, *old.excluded)}
    return [case.id for case in new.cases if before.get(case.id, case.identity) != case.identity]


def _finder(verifier: Verifier[Any], ids: Sequence[str], manifest: Manifest) -> Callable[[str], list[str]]:
    """A unit, such as a scan, names all its cases."""
    exact, folded = set(ids), {id_.casefold(): [id_] for id_ in ids}
    units = defaultdict(list)
    for case in manifest.cases:
        if case.unit:
            units[case.unit.casefold()].append(case.id)

    def find(text: str) -> list[str]:
        id_ = text if text in exact else verifier.case_id(text)
        return [id_] if id_ in exact else folded.get(id_.casefold()) or units.get(id_.casefold(), [])

    return find


def _excluded(names: Sequence[str], ids: Sequence[str], find: Callable[[str], list[str]]) -> set[str]:
    # A misspelt id would leave its case in the score without a word.
    if unknown := [name for name in names if not find(name)]:
        message = f"The setting exclude names {wording.listing(unknown)}, which the truth lacks."
        raise BadTruth(Problem.error("exclude", message))
    excluded = {id_ for name in names for id_ in find(name)}
    if excluded and len(excluded) == len(ids):
        raise BadTruth(Problem.error("exclude", "The setting exclude leaves nothing to score."))
    return excluded
