"""Validate a phase's hidden inputs with its ground truth, and divide them into batches."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.contract import Context, Record
from evaluation.intake import Bundle
from evaluation.pipeline.rubric import Rubric


class Batch(Record):
    """The inputs of one run, as a zip at `path`. Equal keys mean that an earlier run's outputs still hold."""

    key: str
    split: str
    cases: list[str]
    path: str


@dataclass(frozen=True)
class Prepared:
    rubric: Rubric
    batches: list[Batch]


def prepare(
    kind: str,
    truth: Bundle,
    inputs: Bundle,
    settings: Mapping[str, object],
    algorithm: AlgorithmSettings,
    context: Context,
    *,
    folder: Path,
    ratings: Bundle | None = None,
) -> Prepared:
    raise NotImplementedError


def write_kit(
    rubric: Rubric, truth: Bundle, examples: list[Path], folder: Path, *, target: str
) -> tuple[Path, Path]:
    raise NotImplementedError
