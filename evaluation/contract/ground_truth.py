"""The data types that describe a task's ground truth: its public list of cases, and its private files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from pydantic import Field

from evaluation.contract.problems import Problem
from evaluation.contract.records import Details, Record
from evaluation.intake import Bundle


class Case(Record):
    """The public description of one test case. It must not give away the case's ground truth."""

    id: str
    unit: str = Field(
        "",
        description=(
            "The id of what this test case is part of, such as the scan that a question is about. "
            "Organizers can give this id to refer to all of that scan's cases at once."
        ),
    )
    groups: dict[str, str] = {}
    details: Details = {}
    identity: str = Field(
        "",
        description=(
            "A hash of the test case's input, such as its question, which shows whether a case id still "
            "means the same case in a new ground truth. Correcting the case's answer must not change it."
        ),
    )


class Manifest(Record):
    """The public description of the ground truth: enough to check a submission and to write a sample."""

    cases: list[Case] = []
    excluded: list[Case] = Field(
        [], description="The test cases that are not scored, because the setting `exclude` names them."
    )
    ids: list[str] = Field(
        [],
        description=(
            "The ids of the scored cases, in place of `cases`, for a table of many cases that need no "
            "description."
        ),
    )
    groupings: dict[str, list[str]] = Field(
        {}, description="With `ids`, the names of the subgroups in each grouping, such as each site."
    )
    details: Details = {}

    @property
    def case_ids(self) -> list[str]:
        """Return the ids of the scored cases, whichever way they are listed."""
        return self.ids or [case.id for case in self.cases]

    def without(self, ids: Collection[str]) -> Self:
        """Return this description with no trace of some of its scored cases."""
        if not ids:
            return self
        cases = [case for case in self.cases if case.id not in ids]
        return self.model_copy(update={"cases": cases, "ids": [id_ for id_ in self.ids if id_ not in ids]})


class Votes(NamedTuple):
    """How many human raters answered yes, and how many no, to a question about a
    submitted picture or text.
    """

    yes: int
    no: int


Ratings = Mapping[str, Mapping[str, Votes]]  # By case id, then by the item's key.


@dataclass(frozen=True, kw_only=True)
class TruthReport:
    """What scoring code (`Verifier.describe`) reports after reading the ground truth that an organizer
    uploaded.

    `ids` lists the test cases, by default those of `manifest`. `references` lists hidden data that metrics
    such as FID compare with, such as the paths of real images. An organizer may name entries of either list
    in `splits.csv` and in the setting `exclude`, and both lists include the excluded entries. If `splits.csv`
    names nothing from a list, then all of that list is in every split.

    `aliases` maps other names of cases, such as that of a case's file, to their ids. An organizer may use
    them wherever an id is asked for.

    A site uses `fingerprints` and `guessable` to refuse new ground truth that teams could work out. Neither
    reaches participants, and `medalist score` ignores both. `fingerprints` has hashes of each case's data, by
    case id: a private case may share neither a hash nor its `Case.identity` with a public case. `guessable`
    has an error for each case whose ground truth could be guessed, such as from a short random seed.
    """

    manifest: Manifest
    ids: list[str] | None = None
    references: list[str] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    fingerprints: dict[str, list[str]] = field(default_factory=dict)
    guessable: list[Problem] = field(default_factory=list)
    # With `Manifest.ids`: each case's unit, such as its patient, by which organizers can name all its cases.
    units: Mapping[str, str] = field(default_factory=dict)
    # Each case's split, "public" or "private", if the ground truth says so other than by `splits.csv`.
    split_of: Mapping[str, str] = field(default_factory=dict)
    # Given the scored ids of each split, it returns errors, such as for a split with one class, and warnings.
    check_splits: Callable[[Mapping[str, Sequence[str]]], list[Problem]] = lambda splits: []
    aliases: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Truth:
    """The ground truth as scoring code receives it: its files, its list of test cases, and their splits."""

    files: Bundle
    manifest: Manifest
    splits: Mapping[str, frozenset[str]]  # The ids of each split to score. Excluded ids are in no split.
    models: Mapping[str, str]
    digests: Mapping[str, str]  # The same as `files.digests`, but without reading the files again.
    ratings: Ratings
    # The cases on which an algorithm failed, which the submission lacks. See `Algorithms.scores_failures`.
    failed: frozenset[str] = frozenset()
    algorithm: Details | None = None  # If the phase takes algorithms, its `AlgorithmSettings`.
