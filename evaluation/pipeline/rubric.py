"""Build a phase's scoring rules (its rubric) from the ground truth and the settings, before any scoring."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

from evaluation import wording
from evaluation.contract import (
    BadTruth,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    RankingRules,
    Record,
    Settings,
    TruthReport,
    Verifier,
    Votes,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.pipeline import kinds
from evaluation.pipeline.ratings import read_ratings
from evaluation.pipeline.splits import read_splits, without


class Brief(Record):
    """The public part of a phase's scoring rules.

    Participants get it as `manifest.json`, to check their submissions offline.
    """

    format: int = 1
    kind: str
    verifier_version: int
    settings: Details
    manifest: Manifest
    # If the phase takes algorithms, its `AlgorithmSettings`.
    algorithm: Details | None = None


class Rubric(Brief):
    """The complete rules for scoring a phase: its settings, cases, metrics, splits and ground truth hashes.

    Participants may see only the fields that are inherited from `Brief`.
    """

    models: dict[str, str]
    truth_sha256: str
    files: dict[str, str]  # The SHA-256 of each ground truth file.
    metrics: list[Metric]
    queue: Literal["cpu", "gpu"]
    splits: dict[str, list[str]]
    warnings: list[Problem]
    # The excluded references. Their names could reveal their source, so participants never see them.
    hidden: list[str] = []
    ratings: dict[str, dict[str, Votes]] = {}
    ratings_sha256: str | None = None
    fingerprints: dict[str, list[str]] = {}  # This field and the next are explained in `TruthReport`.
    guessable: list[Problem] = []
    # How teams are ranked, unless the organizers choose otherwise. A preset in the settings supplies it.
    ranking: RankingRules | None = None
    # If the phase takes algorithms, its public examples. The cases of `manifest` are then hidden.
    examples: Manifest | None = None
    example_runs: dict[str, list[str]] = {}  # The cases of each batch of examples, by the SHA-256 of its zip.

    def brief(self) -> Brief:
        """Return the part of a phase's scoring rules that participants may see."""
        fields = {name: getattr(self, name) for name in Brief.model_fields}
        public = {"settings": self.public_settings, "manifest": self.examples or self.manifest}
        return Brief(**fields | public)

    @property
    def public_settings(self) -> Details:
        """Return a task's settings as participants may see them.

        The names of hidden ground truth files, such as real images, are removed from the setting `exclude`.
        So are all ids if the phase takes algorithms.
        """
        if self.algorithm is not None:
            return self.settings | {"exclude": []}
        excluded = self.settings["exclude"]
        assert isinstance(excluded, list)
        public = {str(id_) for id_ in excluded} - set(self.hidden)
        return self.settings | {"exclude": [*sorted(public)]}


def make_rubric(
    kind: str,
    truth: Bundle,
    values: Mapping[str, object],
    context: Context,
    *,
    inspect: bool = False,
    ratings: Bundle | None = None,
) -> Rubric:
    """Read the ground truth and the settings, and build the phase's scoring rules (its rubric).

    Raise BadSettings or BadTruth if they cannot be used. With `inspect`, the slow checks of the ground truth
    run too. Without it, damage deep in a file shows only in scoring.
    """
    verifier, settings = kinds.load(kind), kinds.read_settings(kind, values)
    try:
        votes, ratings_sha256 = ({}, None) if ratings is None else read_ratings(ratings, verifier.case_id)
        report = verifier.describe(truth, settings, context)
        ids = report.manifest.case_ids if report.ids is None else report.ids
        families = [family for family in (ids, report.references) if family]
        finder = cache(lambda: id_finder(verifier, ids, report))  # For a large table, it takes seconds.

        def find(text: str) -> list[str]:
            return finder()(text)

        excluded = excluded_ids(settings.exclude, families, find)
        cases = [case for case in report.manifest.cases if case.id not in excluded]
        excluded_cases = [case for case in report.manifest.cases if case.id in excluded]
        listed = without(report.manifest.ids, excluded)
        manifest = report.manifest.model_copy(
            update={"cases": cases, "excluded": excluded_cases, "ids": listed}
        )
        splits = read_splits(truth, families=families, excluded=excluded, find=find, declared=report.split_of)
        settings = settings.model_copy(update={"exclude": sorted(excluded)})
        inspection_problems = [
            *report.check_splits(splits),
            *(verifier.inspect(truth, manifest, settings, context) if inspect else []),
        ]
        if errors := [problem for problem in inspection_problems if problem.severity == "error"]:
            raise BadTruth(*errors)
        ranking = verifier.ranking(settings, manifest)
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
                *_preset_ranking_warnings(verifier, settings, ranking),
                *inspection_problems,
                *encoding_warnings(truth),
                *(encoding_warnings(ratings) if ratings else []),
                *_unknown_rating_warnings(votes, ids),
                *_shared_reference_warnings(report.references, splits),
            ],
            hidden=sorted(excluded.intersection(report.references)),
            ratings=votes,
            ratings_sha256=ratings_sha256,
            fingerprints=report.fingerprints,
            guessable=report.guessable,
            ranking=ranking,
        )
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error)) from error


def encoding_warnings(files: Bundle) -> list[Problem]:
    """Return a warning for each text file that has been read from an upload and whose encoding is not
    Unicode.
    """
    return [
        Problem.warning("encoding", note, file=name) for name, note in sorted(files.encoding_notes.items())
    ]


def swapped_cases(old: Manifest, new: Manifest) -> list[str]:
    """List the ids of the cases that ask a different question in the new ground truth than in the old one.

    Submissions that were made for the old ground truth would answer the wrong question there.
    """
    before = {case.id: case.identity for case in (*old.cases, *old.excluded)}
    return [case.id for case in new.cases if before.get(case.id, case.identity) != case.identity]


def id_finder(
    verifier: Verifier[Settings], ids: Sequence[str], report: TruthReport
) -> Callable[[str], list[str]]:
    """Build a function that returns the ids of the test cases or hidden reference files that an organizer
    names.

    A scan's name stands for all cases about that scan, and a folder's name for all reference files in it.
    """
    exact = {*ids, *report.references}
    folded = {name.casefold(): [id_] for name, id_ in report.aliases.items()}
    folded |= {id_.casefold(): [id_] for id_ in (*report.references, *ids)}
    units = defaultdict(list)
    for case in report.manifest.cases:
        if case.unit:
            units[case.unit.casefold()].append(case.id)
    for id_, unit in report.units.items():
        units[unit.casefold()].append(id_)
    for id_ in report.references:
        path = PurePosixPath(id_.casefold())
        for name in {path.parts[0], path.name, path.stem, str(path.parent / path.stem)}:
            # A plain number always means a case.
            if not name.isdecimal():
                units[name].append(id_)

    def find(text: str) -> list[str]:
        id_ = text if text in exact else verifier.case_id(text)
        return [id_] if id_ in exact else folded.get(id_.casefold()) or units.get(id_.casefold(), [])

    return find


def excluded_ids(
    names: Sequence[str], families: Sequence[Sequence[str]], find: Callable[[str], list[str]]
) -> set[str]:
    # A misspelt id would silently leave its case in the score.
    if unknown := [name for name in names if not find(name)]:
        message = (
            f"The setting exclude names {wording.listing(unknown)}, which the ground truth lacks. "
            "Correct or remove that id."
        )
        raise BadTruth(Problem.error("exclude", message))
    excluded = {id_ for name in names for id_ in find(name)}
    if excluded and any(excluded.issuperset(family) for family in families):
        raise BadTruth(
            Problem.error("exclude", "The setting exclude leaves nothing to score. Exclude fewer cases.")
        )
    return excluded


def _preset_ranking_warnings(
    verifier: Verifier[Settings], settings: Settings, ranking: RankingRules | None
) -> list[Problem]:
    """Warn if the settings have dropped a metric or a part on which the chosen preset ranks."""
    preset = verifier.presets.get(getattr(settings, "preset", None) or "")
    if preset is None or preset.ranking is None:
        return []
    kept = [*ranking.metrics, *ranking.tie_breaks] if ranking else []
    names = dict.fromkeys([*preset.ranking.metrics, *preset.ranking.tie_breaks])
    if not (dropped := [name for name in names if name not in kept]):
        return []
    message = (
        f"The preset ranks teams on {wording.listing(dropped)}, which these settings do not have. That part "
        "of its ranking is left out. Check the phase's Ranking page."
    )
    return [Problem.warning("preset-ranking", message)]


def _unknown_rating_warnings(votes: Mapping[str, object], ids: Sequence[str]) -> list[Problem]:
    unknown = sorted(votes.keys() - set(ids)) if votes else []
    if not unknown:
        return []
    message = (
        f"The human ratings of submissions for {wording.listing(unknown)} are ignored, since this ground "
        "truth has no such test case."
    )
    return [Problem.warning("ratings", message)]


def _shared_reference_warnings(
    references: Sequence[str], splits: Mapping[str, Sequence[str]]
) -> list[Problem]:
    if len(splits) < 2 or not references or not set(references).intersection(*splits.values()):
        return []
    message = (
        "splits.csv names no reference image, so the public and private leaderboards are both scored "
        "against all reference images. To divide them, add rows whose id is SET/FILE for one image in "
        "references/SET/, or SET for that whole folder."
    )
    return [Problem.warning("splits", message)]
