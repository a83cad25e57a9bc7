"""Read a case's scan and label maps for the image browser, with the readers that scoring uses."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evaluation.common.grids import Grid
from evaluation.contract import Case, CaseImages, ImageGrid, ImageLegend, Manifest, NoImage, Scan
from evaluation.intake import Bundle, IntakeError
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.regions import Targets
from evaluation.segmentation.settings import SegmentationSettings

if TYPE_CHECKING:
    from evaluation.segmentation.files.reading import CaseReader


class SegmentationImages(CaseImages[SegmentationSettings]):
    """The images of a segmentation task's cases. Numba is imported only by the methods that read voxels."""

    def legend(self, manifest: Manifest, settings: SegmentationSettings) -> ImageLegend:
        targets = Targets.of(manifest)
        parts = {region.name: list(region.labels) for region in targets.regions}
        return ImageLegend(labels=dict(targets.labels), parts=parts, ignored=targets.ignore_label)

    def grid(self, case: Case) -> ImageGrid:
        grid = Grid.of(case)
        return ImageGrid(grid.shape, grid.spacing_mm, grid.affine, grid.is_2d)

    def prediction(
        self, submission: Bundle, case: Case, manifest: Manifest, settings: SegmentationSettings
    ) -> NDArray[np.number]:
        from evaluation.segmentation.visualization.slices import Slicer

        files, _ = match_submission(
            submission, manifest.cases, settings, allow_missing=settings.missing == "zero"
        )
        label_map, _ = _reader(manifest, settings).read_prediction(submission, files.get(case.id, []), case)
        if label_map is None:
            raise NoImage("The submission has no prediction for this case.")
        return Slicer(label_map, Grid.of(case).shape).whole()

    def truth(
        self, truth: Bundle, case: Case, manifest: Manifest, settings: SegmentationSettings
    ) -> NDArray[np.number]:
        from evaluation.segmentation.visualization.slices import Slicer

        file = filenames.files_of_cases(truth, manifest, settings)[case.id]
        return Slicer(_reader(manifest, settings).read_truth(truth, file, case), Grid.of(case).shape).whole()

    def scan(self, truth: Bundle, case: Case, manifest: Manifest, settings: SegmentationSettings) -> Scan:
        from evaluation.segmentation.files.scans import read_scan

        scans = filenames.scan_files(truth, filenames.files_of_cases(truth, manifest, settings))
        if case.id not in scans:
            raise NoImage("The organizers supplied no scan of this case.")
        try:
            return read_scan(truth, scans[case.id], Grid.of(case))
        except IntakeError:  # Its message would name a file of the ground truth.
            raise NoImage("The organizers' scan of this case could not be used.") from None


def _reader(manifest: Manifest, settings: SegmentationSettings) -> "CaseReader":
    from evaluation.segmentation.files.reading import CaseReader
    from evaluation.segmentation.volumes.labelmap import Workspace

    targets = Targets.of(manifest)
    return CaseReader(list(targets.labels), targets.ignore_label, settings, Workspace())
