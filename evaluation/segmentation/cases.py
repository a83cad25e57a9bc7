"""Read, check and score the cases of one segmentation submission, on several threads."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from evaluation.common.grids import Grid
from evaluation.contract import BadTruth, Case, Context, Manifest, Problem
from evaluation.intake import Bundle
from evaluation.segmentation.case_scores import CaseScorer
from evaluation.segmentation.files.reading import CaseReader
from evaluation.segmentation.regions import Targets
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace

T = TypeVar("T")
Item = TypeVar("Item")
_MEMORY_BYTES = 700 * 10**6  # The budget of all threads together. Each needs about one byte per voxel.


class CasePool:
    """A pool of threads that reads and scores segmentation cases.

    Use it in a `with` block, during which each thread reuses its memory from case to case.
    """

    def __init__(self, manifest: Manifest, settings: SegmentationSettings, context: Context) -> None:
        self._cases, self._progress, self._settings = manifest.cases, context.progress, settings
        self.targets = Targets.of(manifest)
        self._pairs = self.targets.left_right_pairs()
        workspace = Workspace()
        self.reader = CaseReader(list(self.targets.labels), self.targets.ignore_label, settings, workspace)
        self.scorer = CaseScorer(self.targets, settings, workspace)
        # At worst a thread holds four bit masks of its whole volume, and the blocks of two maps.
        # Decoding a picture takes about three more bytes per pixel.
        grids = map(Grid.of, manifest.cases)
        largest = max((math.prod(grid.shape) * (4 if grid.is_2d else 1) for grid in grids), default=1)
        threads = min(context.threads, _MEMORY_BYTES // largest)
        self._executor = ThreadPoolExecutor(threads) if threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._executor:
            self._executor.shutdown()

    def map(self, work: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
        """Call `work` for each item, and yield the results in order. A single thread is the caller's own."""
        return self._executor.map(work, items) if self._executor else map(work, items)

    def for_each(self, work: Callable[[Case], T]) -> list[T]:
        """Call `work` for every case on the threads, report progress, and return the results in order."""
        outcomes: list[T] = []
        for outcome in self.map(work, self._cases):
            outcomes.append(outcome)
            self._progress(len(outcomes), len(self._cases))
        return outcomes

    def inspect(self, truth: Bundle, file: str, case: Case) -> list[Problem]:
        """Check every voxel of one ground truth label map, and warn if it cannot tell methods apart."""
        try:
            label_map = self.reader.read_truth(truth, file, case)
        except BadTruth as error:
            return error.problems
        settings = self._settings
        if not any(map(label_map.size, self.targets.labels)):
            # Other rules for empty masks show that the organizers expect such cases.
            if (settings.both_empty, settings.truth_empty, settings.empty_case) != ("skip", "worst", "best"):
                return []
            message = f"The ground truth file {file} holds no label. An empty prediction will score 1 on it."
            return [Problem.warning("empty-case", message, file=file, case=case.id)]
        if "cldice" in settings.metrics:
            from evaluation.segmentation.metrics.centrelines import has_centreline

            if not has_centreline(self.scorer.foreground(label_map, None, Grid.of(case))):
                message = (
                    f"Thinning leaves no centreline of {file}, as happens with a tube that is two voxels "
                    "thick. Even a perfect prediction will get a clDice of 0 on it. Consider excluding the "
                    "case."
                )
                return [Problem.warning("no-centreline", message, file=file, case=case.id)]
        return []

    def check_sides(self, truth: LabelMap, prediction: LabelMap, file: str, case: Case) -> list[Problem]:
        """Warn if a prediction looks mirrored: at least half of its left-right organ pairs are swapped."""
        spacing = np.array(Grid.of(case).spacing_mm)

        def distance(predicted_label: int, true_label: int) -> float:
            return math.hypot(*((prediction.centre(predicted_label) - truth.centre(true_label)) * spacing))

        swapped = []
        for left, right in self._pairs:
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
