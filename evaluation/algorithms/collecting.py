"""Join the outputs of an algorithm's runs into one submission, and score it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.contract import Context, Problem
from evaluation.intake import Bundle
from evaluation.pipeline.rubric import Rubric
from evaluation.pipeline.scoring import ScoredSplit


@dataclass(frozen=True)
class Run:
    split: str
    cases: Sequence[str]
    outputs: Path | None


@dataclass(frozen=True)
class Collected:
    path: Path
    problems: list[list[Problem]]


def collect(rubric: Rubric, runs: Sequence[Run], folder: Path, context: Context) -> Collected:
    raise NotImplementedError


def score(
    rubric: Rubric, path: Path, truth: Bundle, context: Context, *, name: str | None = None
) -> dict[str, ScoredSplit]:
    raise NotImplementedError
