"""Draw pictures of a scored submission's worst cases. An error in drawing never changes the scores."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import JsonValue

from evaluation import wording
from evaluation.common.album import Album
from evaluation.common.grids import Grid
from evaluation.contract import Artifact, Case, Context, Details, Truth
from evaluation.intake import Bundle, IntakeError
from evaluation.segmentation.cases import CasePool
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.scans import grey_slices
from evaluation.segmentation.visualization import drawing
from evaluation.segmentation.visualization.planes import planes_of
from evaluation.segmentation.visualization.slices import Slicer, worst_slices

log = logging.getLogger(__name__)
_MAX_CAPTION_ORGANS = 3


class WorstCasePainter:
    """Draws a submission's worst cases. It reuses the scoring threads and their buffers, to save memory."""

    def __init__(
        self,
        work: CasePool,
        submission: Bundle,
        files: Mapping[str, Sequence[str]],
        truth: Truth,
        truth_files: Mapping[str, str],
        context: Context,
    ) -> None:
        self._work, self._submission, self._files = work, submission, files
        self._truth, self._context = truth, context
        self._maps = truth_files
        self._scans = filenames.scan_files(truth.files, self._maps)
        self._names = work.targets.labels

    def illustrate(
        self, dice_by_case: Mapping[str, float], max_cases: int | None
    ) -> tuple[dict[str, Details], list[Artifact]]:
        """Draw the predicted and true outlines of a submission's worst cases.

        In each split of the test set, the `max_cases` cases with the lowest Dice are drawn. None means no
        limit. Return what the result page needs to show each case's pictures, and the files that hold them.
        """
        drawable = sorted((dice, case) for case, dice in dice_by_case.items() if dice < 1)
        places: dict[str, int] = {}
        for ids in self._truth.splits.values():
            worst = [case for _, case in drawable if case in ids][:max_cases]
            places |= {id_: place for place, id_ in enumerate(worst, 1)}
        chosen = [case for case in self._truth.manifest.cases if case.id in places]
        outcomes = zip(chosen, self._work.map(self._try_paint, chosen), strict=True)
        drawn = {case.id: revealing | {"place": places[case.id]} for case, revealing in outcomes if revealing}
        return drawn, [Artifact(name=_album_name(id_), case=id_, revealing=True) for id_ in drawn]

    def _try_paint(self, case: Case) -> Details:
        """Draw a case's predicted and true segmentation, and return what the result page needs to show the
        pictures.

        If drawing fails, log the error and return an empty dictionary. A disk error is raised.
        """
        try:
            return self._paint(case) if planes_of(Grid.of(case)) else {}
        except Exception as error:
            # The disk failed or is full, so scoring is tried again.
            if isinstance(error, OSError) and error.errno:
                raise
            log.exception("The pictures of %s could not be drawn.", case.id)
            return {}

    def _paint(self, case: Case) -> Details:
        grid = Grid.of(case)
        prediction, _ = self._work.reader.read_prediction(self._submission, self._files[case.id], case)
        if prediction is None:
            return {}
        truth = Slicer(self._work.reader.read_truth(self._truth.files, self._maps[case.id], case), grid.shape)
        predicted = Slicer(prediction, grid.shape)
        if (ignore_label := self._work.targets.ignore_label) is not None:
            _clear_ignored(truth, predicted, ignore_label)
        indexes = worst_slices(truth, predicted)
        scan = self._scan(case, indexes)
        with Album(_album_name(case.id), self._context) as album:
            views: list[JsonValue] = [
                {"caption": caption, "picture": album.add(str(number), picture, side=drawing.SIDE)}
                for number, (caption, picture) in enumerate(
                    self._views(grid, truth, predicted, scan, indexes)
                )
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
        predicted: Slicer,
        scan: Sequence[NDArray[np.uint8]] | None,
        indexes: Sequence[int],
    ) -> Iterator[tuple[str, Image.Image]]:
        for plane in planes_of(grid):
            axis, index = plane.axis, indexes[plane.axis]
            true_slice, predicted_slice = (
                plane.upright(each.slice_at(axis, index)) for each in (truth, predicted)
            )
            grey = None if scan is None else plane.upright(scan[axis])
            pixel_mm = grid.spacing_mm[plane.down], grid.spacing_mm[plane.across]
            caption = f"{plane.caption(index, grid)}: {self._list_wrong_organs(true_slice, predicted_slice)}"
            yield caption, drawing.draw(true_slice, predicted_slice, grey, pixel_mm, plane.letters)

    def _list_wrong_organs(self, truth: NDArray[np.number], predicted: NDArray[np.number]) -> str:
        """Name the organs on which a slice's prediction and ground truth disagree, the worst first."""
        differs = truth != predicted
        labels, counts = np.unique(np.concatenate([truth[differs], predicted[differs]]), return_counts=True)
        ordered = labels[np.argsort(-counts, kind="stable")].tolist()
        return wording.listing((self._names[label] for label in ordered if label), _MAX_CAPTION_ORGANS)


def _clear_ignored(truth: Slicer, predicted: Slicer, ignore_label: int) -> None:
    """Turn the voxels that count for nothing into background in both maps, so that they show no error."""
    predicted.blocks[truth.blocks_at(predicted.places) == ignore_label] = 0
    truth.blocks[truth.blocks == ignore_label] = 0


def _album_name(case: str) -> str:
    return f"{case}-pictures.zip"
