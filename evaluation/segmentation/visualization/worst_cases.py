"""Pictures of a scored run's worst cases. A fault in drawing costs only the pictures."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evaluation import wording
from evaluation.common.album import Album
from evaluation.contract import Artifact, Case, CaseResult, Context, Details, Truth
from evaluation.intake import Bundle, IntakeError
from evaluation.segmentation import filenames
from evaluation.segmentation.cases import CaseWork
from evaluation.segmentation.organs import organs_of
from evaluation.segmentation.scans import grey_slices
from evaluation.segmentation.visualization import drawing
from evaluation.segmentation.visualization.planes import planes_of
from evaluation.segmentation.visualization.slices import Slicer, worst_slices
from evaluation.segmentation.volumes.grid import Grid

log = logging.getLogger(__name__)
_MOST_ORGANS = 3


class Painter:
    """Works on the scoring's threads and in their buffers, so that it needs little memory of its own."""

    def __init__(
        self,
        work: CaseWork,
        submission: Bundle,
        sent: Mapping[str, Sequence[str]],
        truth: Truth,
        context: Context,
    ) -> None:
        self._work, self._submission, self._sent = work, submission, sent
        self._truth, self._context = truth, context
        self._maps = filenames.truth_files(truth.files)
        self._scans = filenames.scan_files(truth.files, self._maps)
        self._names = {organ.label: organ.name for organ in organs_of(truth.manifest)}

    def illustrate(
        self, scored: list[CaseResult], most: int | None
    ) -> tuple[list[CaseResult], list[Artifact]]:
        """Gives pictures to the `most` worst cases of each split, or with None to all."""
        drawable = [case for case in scored if case.id in self._sent and _disagrees(case)]
        drawable.sort(key=lambda case: (case.metrics["dice"], case.id))
        places = {
            id_: place
            for ids in self._truth.splits.values()
            for place, id_ in enumerate([case.id for case in drawable if case.id in ids][:most], 1)
        }
        chosen = [case for case in self._truth.manifest.cases if case.id in places]
        found = zip(chosen, self._work.threads.map(self._attempt, chosen), strict=True)
        drawn = {case.id: revealing | {"place": places[case.id]} for case, revealing in found if revealing}
        return (
            [case.model_copy(update={"revealing": drawn.get(case.id, {})}) for case in scored],
            [Artifact(name=_album(id_), case=id_, revealing=True) for id_ in drawn],
        )

    def _attempt(self, case: Case) -> Details:
        """What the case reveals, or nothing."""
        try:
            return self._paint(case) if planes_of(Grid.of(case)) else {}
        except Exception as error:
            if isinstance(error, OSError) and error.errno:  # The disk's fault, so the run is tried again.
                raise
            log.exception("The pictures of %s could not be drawn.", case.id)
            return {}

    def _paint(self, case: Case) -> Details:
        grid = Grid.of(case)
        prediction, _ = self._work.read_prediction(self._submission, self._sent[case.id], case)
        if prediction is None:
            return {}
        truth = Slicer(self._work.read_truth(self._truth.files, self._maps[case.id], case), grid.shape)
        run = Slicer(prediction, grid.shape)
        indexes = worst_slices(truth, run)
        scan = self._scan(case, indexes)
        with Album(_album(case.id), self._context) as album:
            views: Any = [
                {"caption": caption, "picture": album.add(str(number), picture, side=drawing.SIDE)}
                for number, (caption, picture) in enumerate(self._views(grid, truth, run, scan, indexes))
            ]
        return {"views": views, "scan_unusable": scan is None and case.id in self._scans}

    def _scan(self, case: Case, indexes: Sequence[int]) -> list[NDArray[np.uint8]] | None:
        if case.id not in self._scans:
            return None
        try:
            return grey_slices(self._truth.files, self._scans[case.id], Grid.of(case), indexes)
        except IntakeError:
            return None

    def _views(
        self,
        grid: Grid,
        truth: Slicer,
        run: Slicer,
        scan: Sequence[NDArray[np.uint8]] | None,
        indexes: Sequence[int],
    ) -> Iterator[tuple[str, Image.Image]]:
        for plane in planes_of(grid):
            axis, index = plane.axis, indexes[plane.axis]
            true, own = (plane.upright(each.cut(axis, index)) for each in (truth, run))
            grey = None if scan is None else plane.upright(scan[axis])
            pixel_mm = grid.spacing_mm[plane.down], grid.spacing_mm[plane.across]
            caption = f"{plane.name} slice {index + 1} of {grid.shape[axis]}: {self._blame(true, own)}"
            yield caption, drawing.draw(true, own, grey, pixel_mm, plane.letters)

    def _blame(self, truth: NDArray[Any], run: NDArray[Any]) -> str:
        """The organs that disagree in a slice, from the largest disagreement down."""
        differs = truth != run
        labels, counts = np.unique(np.concatenate([truth[differs], run[differs]]), return_counts=True)
        ordered = labels[np.argsort(-counts, kind="stable")].tolist()
        return wording.listing((self._names[label] for label in ordered if label), _MOST_ORGANS)


def _disagrees(case: CaseResult) -> bool:
    return any(part["dice"] not in (None, 1) for part in case.parts.values())


def _album(case: str) -> str:
    return f"{case}-pictures.zip"
