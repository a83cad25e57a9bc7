"""Read, check and score the cases of one segmentation submission, on several threads."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from evaluation.contract import BadTruth, Case, CaseResult, Context, Manifest, Problem, Values
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import open_volume
from evaluation.segmentation.metrics.overlap import LabelMapComparison
from evaluation.segmentation.organs import left_right_pairs, organs_of
from evaluation.segmentation.volumes.grid import Grid, align_prediction
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace, read_label_map

T = TypeVar("T")
_MEMORY_BYTES = 700 * 10**6  # The budget of all threads together. Each needs about one byte per voxel.


class CasePool:
    """A pool of threads that reads and scores segmentation cases.

    Use it in a `with` block, during which each thread reuses its memory from case to case.
    """

    def __init__(self, manifest: Manifest, context: Context) -> None:
        self._cases, self._progress = manifest.cases, context.progress
        self._organs = organs_of(manifest)
        self._labels = [organ.label for organ in self._organs]
        self._pairs = left_right_pairs(self._organs)
        self._workspace = Workspace()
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

    def read_truth(self, truth: Bundle, file: str, case: Case) -> LabelMap:
        """Read one case's ground truth label map, or raise BadTruth. The thread's next call overwrites it."""
        try:
            with open_volume(truth, file) as volume:
                # The compiled loops trust the manifest's grid.
                if volume.header.shape != Grid.of(case).shape:
                    raise RuntimeError(
                        f"The shape of {file} differs from the shape that was recorded when the ground "
                        "truth was uploaded, so it cannot be scored."
                    )
                return read_label_map(volume, self._labels, self._workspace, "truth")
        except IntakeError as error:
            raise BadTruth(Problem.unreadable(error, case=case.id)) from error

    def inspect(self, truth: Bundle, file: str, case: Case) -> list[Problem]:
        """Check every voxel of one ground truth label map, and warn if it holds no organ."""
        try:
            label_map = self.read_truth(truth, file, case)
        except BadTruth as error:
            return error.problems
        if any(map(label_map.size, self._labels)):
            return []
        message = f"The ground truth file {file} holds no organ. An empty prediction will score 1 on it."
        return [Problem.warning("empty-case", message, file=file, case=case.id)]

    def read_prediction(
        self, submission: Bundle, files: Sequence[str], case: Case
    ) -> tuple[LabelMap | None, list[Problem]]:
        """Read the segmentation that was submitted for one test case, and return it with any errors and
        warnings.

        If the case has several files, all are checked and the last is returned. The segmentation is None if
        there is no file, or if the last one cannot be used.
        """
        label_map = None
        problems = []
        for file in files:
            try:
                with open_volume(submission, file) as volume:
                    reordering, warnings = align_prediction(volume.header, Grid.of(case), file, case.id)
                    problems += warnings
                    label_map = read_label_map(
                        volume, self._labels, self._workspace, "prediction", reordering
                    )
            except IntakeError as error:
                label_map = None
                problems.append(Problem.unreadable(error, case=case.id))
        return label_map, problems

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
