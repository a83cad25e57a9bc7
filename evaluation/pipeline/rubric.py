"""Turns a truth and settings into a rubric: all that is fixed before any submission is seen."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, Literal

from evaluation import wording
from evaluation.contract import (
    BadTruth,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    Record,
    TruthReport,
    Verifier,
    Votes,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.pipeline import kinds
from evaluation.pipeline.ratings import read_ratings
from evaluation.pipeline.splits import read_splits


class Brief(Record):
    """What participants get as `manifest.json`: all that checking a submission takes."""

    format: int = 1
    kind: str
    verifier_version: int
    settings: Details
    manifest: Manifest


class Rubric(Brief):
    """What it adds to the brief is never public as a whole."""

    models: dict[str, str]
    truth_sha256: str
    files: dict[str, str]  # The digest of each file of the truth.
    metrics: list[Metric]
    queue: Literal["cpu", "gpu"]
    splits: dict[str, list[str]]
    warnings: list[Problem]
    hidden: list[str] = []  # The references among the excluded, whose names could tell where they are from.
    ratings: dict[str, dict[str, Votes]] = {}
    ratings_sha256: str | None = None
    fingerprints: dict[str, list[str]] = {}  # These two are as in `TruthReport`.
    guessable: list[Problem] = []

    def brief(self) -> Brief:
        return Brief(
            **{name: getattr(self, name) for name in Brief.model_fields} | {"settings": self.public_settings}
        )

    @property
    def public_settings(self) -> Details:
        excluded: Any = self.settings["exclude"]
        return self.settings | {"exclude": [*sorted(set(excluded) - set(self.hidden))]}


def make_rubric(
    kind: str,
    truth: Bundle,
    values: Mapping[str, Any],
    context: Context,
    *,
    inspect: bool = False,
    ratings: Bundle | None = None,
) -> Rubric:
    """Raises BadSettings or BadTruth. Without `inspect`, a fault deep in a file shows only in scoring."""
    verifier, settings = kinds.load(kind), kinds.read_settings(kind, values)
    try:
        votes, ratings_sha256 = ({}, None) if ratings is None else read_ratings(ratings, verifier.case_id)
        report = verifier.describe(truth, settings, context)
        ids = [case.id for case in report.manifest.cases] if report.ids is None else report.ids
        families = [family for family in (ids, report.references) if family]
        find = _finder(verifier, ids, report)
        excluded = _excluded(settings.exclude, families, find)
        cases = [case for case in report.manifest.cases if case.id not in excluded]
        left_out = [case for case in report.manifest.cases if case.id in excluded]
        manifest = report.manifest.model_copy(update={"cases": cases, "excluded": left_out})
        splits = read_splits(truth, families=families, excluded=excluded, find=find)
        settings = settings.model_copy(update={"exclude": sorted(excluded)})
        found = verifier.inspect(truth, manifest, settings, context) if inspect else []
        if errors := [problem for problem in found if problem.severity == "error"]:
            raise BadTruth(*errors)
        return Rubric(
            kind=kind,
            verifier_version=verifier.version,
            settings=settings.model_dump(mode="json"),
            models=report.models,
            truth_sha256=truth.digest(),
            files=truth.digests,
            manifest=manifest,
            metrics=verifier.metrics(settings, manifest),
            queue=verifier.queue(settings, manifest),
            splits=splits,
            warnings=[
                *report.warnings,
                *found,
                *encoding_warnings(truth),
                *(encoding_warnings(ratings) if ratings else []),
                *_stray_ratings(votes, ids),
                *_shared(report.references, splits),
            ],
            hidden=sorted(excluded.intersection(report.references)),
            ratings=votes,
            ratings_sha256=ratings_sha256,
            fingerprints=report.fingerprints,
            guessable=report.guessable,
        )
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error)) from error


def encoding_warnings(files: Bundle) -> list[Problem]:
    """Return a warning for each file that was read so far and is not Unicode. It quotes that file."""
    return [
        Problem.warning("encoding", note, file=name) for name, note in sorted(files.encoding_notes.items())
    ]


def swapped_cases(old: Manifest, new: Manifest) -> list[str]:
    """The ids that ask for something else now, so that runs made for `old` answer the wrong thing."""
    before = {case.id: case.identity for case in (*old.cases, *old.excluded)}
    return [case.id for case in new.cases if before.get(case.id, case.identity) != case.identity]


def _finder(verifier: Verifier[Any], ids: Sequence[str], report: TruthReport) -> Callable[[str], list[str]]:
    """A unit, such as a scan, names all its cases, and a folder all its references."""
    exact = {*ids, *report.references}
    folded = {id_.casefold(): [id_] for id_ in (*report.references, *ids)}
    units = defaultdict(list)
    for case in report.manifest.cases:
        if case.unit:
            units[case.unit.casefold()].append(case.id)
    for id_ in report.references:
        path = PurePosixPath(id_.casefold())
        for name in {path.parts[0], path.name, path.stem, str(path.parent / path.stem)}:
            if not name.isdecimal():  # A number is a case's.
                units[name].append(id_)

    def find(text: str) -> list[str]:
        id_ = text if text in exact else verifier.case_id(text)
        return [id_] if id_ in exact else folded.get(id_.casefold()) or units.get(id_.casefold(), [])

    return find


def _excluded(
    names: Sequence[str], families: Sequence[Sequence[str]], find: Callable[[str], list[str]]
) -> set[str]:
    # A misspelt id would leave its case in the score without a word.
    if unknown := [name for name in names if not find(name)]:
        message = f"The setting exclude names {wording.listing(unknown)}, which the truth lacks."
        raise BadTruth(Problem.error("exclude", message))
    excluded = {id_ for name in names for id_ in find(name)}
    if any(excluded.issuperset(family) for family in families):
        raise BadTruth(Problem.error("exclude", "The setting exclude leaves nothing to score."))
    return excluded


def _stray_ratings(votes: Mapping[str, object], ids: Sequence[str]) -> list[Problem]:
    stray = sorted(votes.keys() - set(ids))
    message = f"The ratings of {wording.listing(stray)} are ignored, since the truth has no such case."
    return [Problem.warning("ratings", message)] if stray else []


def _shared(references: Sequence[str], splits: Mapping[str, Sequence[str]]) -> list[Problem]:
    shared = len(splits) > 1 and set(references).intersection(*splits.values())
    message = (
        "splits.csv names no reference, so both splits have them all. Name one as SET/FILE, or a whole SET."
    )
    return [Problem.warning("splits", message)] if shared else []
