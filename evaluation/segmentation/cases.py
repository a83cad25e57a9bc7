"""The work on the cases of one run: reading, checking and scoring each, on threads."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from evaluation.contract import BadTruth, Case, CaseResult, Context, Manifest, Problem, Values
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import open_volume
from evaluation.segmentation.metrics.overlap import Comparison
from evaluation.segmentation.organs import left_right_pairs, organs_of
from evaluation.segmentation.volumes.grid import Grid, place
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace, read_label_map

T = TypeVar("T")
_MEMORY_BYTES = 700 * 10**6  # For all threads, at about a byte a voxel each.


class CaseWork:
    """Its threads, and with them their buffers, last until it is left."""

    def __init__(self, manifest: Manifest, context: Context) -> None:
        self._cases, self._progress = manifest.cases, context.progress
        self._organs = organs_of(manifest)
        self._labels = [organ.label for organ in self._organs]
        self._pairs = left_right_pairs(self._organs)
        self._space = Workspace()
        # At worst a thread holds four bit masks of its whole volume, and the blocks of two maps.
        largest = max((math.prod(Grid.of(case).shape) for case in manifest.cases), default=1)
        self.threads = ThreadPoolExecutor(max(1, min(context.threads, _MEMORY_BYTES // largest)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.threads.shutdown()

    def for_each(self, work: Callable[[Case], T]) -> list[T]:
        outcomes: list[T] = []
        for outcome in self.threads.map(work, self._cases):
            outcomes.append(outcome)
            self._progress(len(outcomes), len(self._cases))
        return outcomes

    def read_truth(self, truth: Bundle, file: str, case: Case) -> LabelMap:
        try:
            with open_volume(truth, file) as volume:
                # The compiled loops trust the manifest's grid.
                if volume.header.shape != Grid.of(case).shape:
                    raise RuntimeError(f"The manifest is not that of {file}.")
                return read_label_map(volume, self._labels, self._space, "truth")
        except IntakeError as error:
            raise BadTruth(Problem.unreadable(error, case=case.id)) from error

    def inspect(self, truth: Bundle, file: str, case: Case) -> list[Problem]:
        try:
            label_map = self.read_truth(truth, file, case)
        except BadTruth as error:
            return error.problems
        if any(map(label_map.size, self._labels)):
            return []
        message = f"{file} holds no organ. An empty prediction will score 1 on it."
        return [Problem.warning("empty-case", message, file=file, case=case.id)]

    def read_prediction(
        self, submission: Bundle, files: Sequence[str], case: Case
    ) -> tuple[LabelMap | None, list[Problem]]:
        """The last of the case's files, if it is usable, and the problems of all of them."""
        label_map, problems = None, []
        for file in files:
            try:
                with open_volume(submission, file) as volume:
                    reordering, warnings = place(volume.header, Grid.of(case), file, case.id)
                    problems += warnings
                    label_map = read_label_map(volume, self._labels, self._space, "prediction", reordering)
            except IntakeError as error:
                label_map = None
                problems.append(Problem.unreadable(error, case=case.id))
        return label_map, problems

    def score(self, truth: LabelMap, prediction: LabelMap, case: Case) -> CaseResult:
        comparison = Comparison(truth, prediction, Grid.of(case), self._space)
        parts: dict[str, Values] = {}
        for organ in self._organs:
            dice, nsd = comparison.measure(organ.label, organ.tolerance_mm)
            parts[organ.name] = {"dice": dice, "nsd": nsd}
        metrics: Values = {}
        for name in ("dice", "nsd"):
            values = [value for part in parts.values() if (value := part[name]) is not None]
            metrics[name] = math.fsum(values) / len(values) if values else 1.0
        return CaseResult(id=case.id, groups=case.groups, metrics=metrics, parts=parts)

    def score_missing(self, truth: LabelMap, case: Case) -> CaseResult:
        zero: Values = {"dice": 0.0, "nsd": 0.0}
        parts = {o.name: zero if truth.size(o.label) else dict.fromkeys(zero) for o in self._organs}
        return CaseResult(
            id=case.id, groups=case.groups, metrics=zero, parts=parts, details={"missing": True}
        )

    def check_sides(self, truth: LabelMap, prediction: LabelMap, file: str, case: Case) -> list[Problem]:
        """Warn if, in most pairs such as the kidneys, each organ lies nearer to its twin's place."""
        spacing = np.array(Grid.of(case).spacing_mm)

        def gap(sent: int, true: int) -> float:
            return math.hypot(*((prediction.centre(sent) - truth.centre(true)) * spacing))

        swapped = [
            gap(a, b) < gap(a, a) and gap(b, a) < gap(b, b)
            for a, b in ((left.label, right.label) for left, right in self._pairs)
            if all(each.size(a) and each.size(b) for each in (truth, prediction))
        ]
        if not any(swapped) or 2 * sum(swapped) < len(swapped):
            return []
        message = (
            f"{file} looks mirrored: its left and right organs are swapped. It is scored as sent. "
            "Check your pipeline's orientation and its flip augmentation."
        )
        return [Problem.warning("looks-mirrored", message, file=file, case=case.id)]
