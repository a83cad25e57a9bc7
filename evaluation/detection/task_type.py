"""The interface that each type of detection task implements, and the parts of it that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from evaluation.contract import Context, Manifest, Metric, Problem, Sample, Scores, Truth, TruthReport
from evaluation.contract.pooling import Floats
from evaluation.detection.settings import DetectionSettings
from evaluation.intake import Bundle


class TaskType(ABC):
    """The scoring code for one type of prediction, such as boxes. The methods are those of `Verifier`."""

    name: ClassVar[str]
    """The value of the setting `predictions`, which is also the name of this type's records."""

    def __init__(self, settings: DetectionSettings) -> None:
        self.settings = settings

    @abstractmethod
    def describe(self, truth: Bundle, context: Context) -> TruthReport:
        """Read the ground truth, and describe its cases."""

    @abstractmethod
    def metrics(self, manifest: Manifest) -> list[Metric]:
        """Return the metrics, with the one that ranks the teams first."""

    @abstractmethod
    def notes(self, manifest: Manifest) -> str:
        """Return Markdown that tells participants what to submit."""

    @abstractmethod
    def check(self, submission: Bundle, manifest: Manifest, context: Context) -> list[Problem]:
        """Return a submission's problems, or raise IntakeError if it cannot be read."""

    @abstractmethod
    def score(self, submission: Bundle, truth: Truth, context: Context) -> Scores:
        """Score a submission, or return its errors."""

    @abstractmethod
    def pool(self, metric: str, sample: Sample) -> Floats:
        """Compute the metric with this name in each draw."""

    def pooled(
        self,
        name: str,
        label: str,
        *,
        parts: Sequence[str] = (),
        headline: bool = True,
        higher_is_better: bool = True,
    ) -> Metric:
        """Declare a metric that is computed from this type's records."""
        return Metric(
            name=name,
            label=label,
            aggregation="pooled",
            of=self.name,
            parts=tuple(parts),
            headline=headline,
            higher_is_better=higher_is_better,
        )


def each_split_needs(
    *needs: tuple[set[str], str],
) -> Callable[[Mapping[str, Sequence[str]]], list[Problem]]:
    """Build a check that refuses a split in which a metric is undefined.

    Each need is a set of cases, of which a split must have one, and the words for what it lacks otherwise.
    """

    def check(splits: Mapping[str, Sequence[str]]) -> list[Problem]:
        return [
            Problem.error(
                "undefined-metric",
                f"{'The ground truth' if split == 'all' else f'The {split} split'} has no {lack}. "
                f"{'Add' if split == 'all' else 'Give it'} at least one such case.",
            )
            for split, ids in splits.items()
            for cases, lack in needs
            if cases.isdisjoint(ids)
        ]

    return check


def texts_in(manifest: Manifest, key: str) -> list[str]:
    """Return a list of names from a manifest's details, such as its landmarks."""
    texts = manifest.details[key]
    assert isinstance(texts, list)
    return [str(text) for text in texts]
