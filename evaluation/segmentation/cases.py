"""Read, check and score the cases of one segmentation submission, on several threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from evaluation.contract import BadTruth, Case, CaseResult, Context, Manifest, Problem, Values
from evaluation.intake import Bundle
from evaluation.segmentation.files.reading import CaseReader
from evaluation.segmentation.metrics.overlap import LabelMapComparison
from evaluation.segmentation.organs import left_right_pairs, organs_of
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.volumes.grid import Grid
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace

T = TypeVar("T")
_MEMORY_BYTES = 700 * 10**6  # The budget of all threads together. Each needs about one byte per voxel.


class CasePool:
    """A pool of threads that reads and scores segmentation cases.

    Use it in a `with` block, during which each thread reuses its memory from case to case.
    """

    def __init__(self, manifest: Manifest, settings: SegmentationSettings, context: Context) -> None:
        self._cases, self._progress = manifest.cases, context.progress
        self._organs = organs_of(manifest)
        self._labels = [organ.label for organ in self._organs]
        self._pairs = left_right_pairs(self._organs)
        self._workspace = Workspace()
        self.reader = CaseReader(self._labels, None, settings, self._workspace)
        # At worst a thread holds four bit masks of its whole volume, and the blocks of two maps.
        largest = max((math.prod(Grid.of(case).shape) for case in manifest.cases), default=1)
        self.threads = ThreadPoolExecutor(max(1, min(context.threads, _MEMORY_BYTES // largest)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.threads.shutdown()

    def for_each(self, work: Callable[[Case], T]) -> list[T]:
        """Call `work` for every case on the threads, report progress, and return the results in order."""
        outcomes: list[T] = []
        for outcome in self.threads.map(work, self._cases):
            outcomes.append(outcome)
            self._progress(len(outcomes), len(self._cases))
        return outcomes

    def inspect(self, truth: Bundle, file: str, case: Case) -> list[Problem]:
        """Check every voxel of one ground truth label map, and warn if it holds no organ."""
        try:
            label_map = self.reader.read_truth(truth, file, case)
        except BadTruth as error:
            return error.problems
        if any(map(label_map.size, self._labels)):
            return []
        message = f"The ground truth file {file} holds no organ. An empty prediction will score 1 on it."
        return [Problem.warning("empty-case", message, file=file, case=case.id)]

    def score(self, truth: LabelMap, prediction: LabelMap, case: Case) -> CaseResult:
        """Compute Dice and NSD for each organ of one case, and their means over the organs that occur."""
        comparison = LabelMapComparison(truth, prediction, Grid.of(case), self._workspace)
        parts: dict[str, Values] = {}
        for organ in self._organs:
            dice, nsd = comparison.measure(organ.label, organ.tolerance_mm)
            parts[organ.name] = {"dice": dice, "nsd": nsd}
        metrics: Values = {}
        for name in ("dice", "nsd"):
            values = [value for value in (part[name] for part in parts.values()) if value is not None]
            metrics[name] = math.fsum(values) / len(values) if values else 1.0
        return CaseResult(id=case.id, groups=case.groups, metrics=metrics, parts=parts)

    def score_missing(self, truth: LabelMap, case: Case) -> CaseResult:
        """Score a case that the submission left out: 0 for the case, and 0 for each organ in its ground
        truth.
        """
        zero: Values = {"dice": 0.0, "nsd": 0.0}
        parts = {
            organ.name: zero if truth.size(organ.label) else dict.fromkeys(zero) for organ in self._organs
        }
        return CaseResult(
            id=case.id, groups=case.groups, metrics=zero, parts=parts, details={"missing": True}
        )

    def check_sides(self, truth: LabelMap, prediction: LabelMap, file: str, case: Case) -> list[Problem]:
        """Warn if a prediction looks mirrored: at least half of its left-right organ pairs are swapped."""
        spacing = np.array(Grid.of(case).spacing_mm)

        def distance(predicted_label: int, true_label: int) -> float:
            return math.hypot(*((prediction.centre(predicted_label) - truth.centre(true_label)) * spacing))

        swapped = []
        for left_organ, right_organ in self._pairs:
            left, right = left_organ.label, right_organ.label
            if all(label_map.size(left) and label_map.size(right) for label_map in (truth, prediction)):
                swapped.append(
                    distance(left, right) < distance(left, left)
                    and distance(right, left) < distance(right, right)
                )
        if not any(swapped) or 2 * sum(swapped) < len(swapped):
            return []
        message = (
            f"{file} looks mirrored: its left and right organs are swapped. It is scored as sent. "
            "Check your pipeline's orientation and its flip augmentation."
        )
        return [Problem.warning("looks-mirrored", message, file=file, case=case.id)]
