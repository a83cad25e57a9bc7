"""Read the label maps of the ground truth and of a submission, case by case."""

import math
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from evaluation.common.grids import (
    NO_REORDERING,
    Affine,
    Grid,
    align_prediction,
    check_picture_size,
    describe_grid,
)
from evaluation.contract import BadTruth, Case, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.volumes import Volume
from evaluation.segmentation.files import masks
from evaluation.segmentation.files.formats import Format, format_of, format_of_case, is_picture
from evaluation.segmentation.files.opening import open_file
from evaluation.segmentation.files.settings import FileSettings
from evaluation.segmentation.volumes import resampling
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace, labels_of, read_label_map

_MAX_CASE_ID_BYTES = 255 - len(".nii.gz")  # File systems allow a name 255 bytes.
_MAX_PICTURE_THREADS = 4  # Each holds a whole decoded image.


def describe_cases(
    truth: Bundle, files: Mapping[str, str], settings: FileSettings
) -> tuple[list[Case], list[Problem]]:
    """Describe the voxel grid of each case in `files` from its header, and return them with any warnings.

    Raise BadTruth if a file cannot be used.
    """
    cases, warnings, errors = [], [], []
    for case, file in files.items():
        if len(case.encode()) > _MAX_CASE_ID_BYTES:
            message = (
                f"The case id {case[:60]}… is too long for a prediction's file name. "
                f"Shorten it to {_MAX_CASE_ID_BYTES} bytes or fewer."
            )
            errors.append(Problem.error("case-id", message))
            continue
        try:
            with open_file(truth, file) as opened:
                details, grid_warnings = describe_grid(opened.header, file, case)
        except IntakeError as error:
            errors.append(Problem.unreadable(error, case=case))
            continue
        if (file_format := format_of(file)) != Format.NIFTI:
            details["format"] = str(file_format)
        cases.append(Case(id=case, details=details))
        if not is_picture(file):  # No picture has an orientation, and nobody expects one.
            warnings += grid_warnings
    if errors := errors or _mixed_dimension_errors(cases, files):
        raise BadTruth(*errors)
    return cases, warnings


def _mixed_dimension_errors(cases: Sequence[Case], files: Mapping[str, str]) -> list[Problem]:
    examples = {Grid.of(case).is_2d: files[case.id] for case in reversed(cases)}
    if len(examples) < 2:
        return []
    message = (
        f"{examples[True]} is 2D, but {examples[False]} is 3D, and their scores could not be compared. "
        "Save all cases with the same number of axes, or make a task for each kind."
    )
    return [Problem.error("mixed-dimensions", message, file=examples[True])]


def labels_in(truth: Bundle, files: Mapping[str, str], settings: FileSettings, threads: int) -> set[int]:
    """Find the labels that the ground truth's label maps hold, apart from 0.

    Raise BadTruth for a file that cannot be read, or that looks like a scan or like probabilities.
    """
    workspace = Workspace()

    def read(case: str) -> set[int] | Problem:
        try:
            with open_file(truth, files[case]) as opened:
                if not isinstance(opened, FlatImage):
                    return labels_of(opened, workspace)
                return masks.labels_of_mask(opened, settings.png_threshold)
        except IntakeError as error:
            return Problem.unreadable(error, case=case)

    has_pictures = any(map(is_picture, files.values()))
    with ThreadPoolExecutor(min(threads, _MAX_PICTURE_THREADS) if has_pictures else threads) as pool:
        outcomes = list(pool.map(read, files))
    if errors := [outcome for outcome in outcomes if isinstance(outcome, Problem)]:
        raise BadTruth(*errors)
    by_file = [outcome for outcome in outcomes if isinstance(outcome, set)]
    labels = set[int]().union(*by_file)
    are_binary = labels <= {1, *masks.WHITE} and all(len(each) <= 1 for each in by_file)
    return {1} if has_pictures and are_binary else labels


class CaseReader:
    """Reads label maps into the calling thread's buffers, and checks that they hold only the task's labels.

    The ground truth may also hold `ignore_label`. A prediction may not.
    """

    def __init__(
        self, labels: Collection[int], ignore_label: int | None, settings: FileSettings, workspace: Workspace
    ) -> None:
        self._labels, self._ignore_label = labels, ignore_label
        self._settings, self._workspace = settings, workspace
        self._truth_labels = labels if ignore_label is None else [*labels, ignore_label]
        self._large_resampling = threading.Lock()

    def read_truth(self, truth: Bundle, file: str, case: Case) -> LabelMap:
        """Read one case's ground truth label map, or raise BadTruth. The thread's next call overwrites it."""
        try:
            with open_file(truth, file) as opened:
                # The compiled loops trust the manifest's grid.
                if opened.header.shape != Grid.of(case).shape:
                    raise RuntimeError(
                        f"The shape of {file} differs from the shape that was recorded when the ground "
                        "truth was uploaded, so it cannot be scored."
                    )
                if isinstance(opened, FlatImage):
                    threshold = self._settings.png_threshold
                    values = masks.ground_truth_values(opened, threshold)
                    opened = masks.as_labels(opened, values, self._labels, threshold, self._ignore_label)
                return read_label_map(opened, self._truth_labels, self._workspace, "truth")
        except IntakeError as error:
            raise BadTruth(Problem.unreadable(error, case=case.id)) from error

    def read_prediction(
        self, submission: Bundle, files: Sequence[str], case: Case
    ) -> tuple[LabelMap | None, list[Problem]]:
        """Read the segmentation that was submitted for one case, and return it with any errors and warnings.

        If the case has several files, all are checked and the last is returned. The segmentation is None if
        there is no file, or if the last one cannot be used.
        """
        label_map = None
        problems: list[Problem] = []
        for file in files:
            try:
                with open_file(submission, file) as opened:
                    if isinstance(opened, FlatImage):
                        label_map = self._read_picture(opened, case, problems)
                    else:
                        label_map = self._read_volume(opened, case, problems)
            except IntakeError as error:
                label_map = None
                problems.append(Problem.unreadable(error, case=case.id))
        return label_map, problems

    def _read_picture(self, image: FlatImage, case: Case, warnings: list[Problem]) -> LabelMap:
        """Read a prediction in PNG or JPEG, and add any warnings about it to `warnings`."""
        self._check_pixel_order(image, case, warnings)
        threshold = self._settings.png_threshold
        values = masks.mask_values(image, threshold)
        if message := masks.lost_to_threshold(image, values, threshold):
            warnings.append(Problem.warning("below-threshold", message, file=image.name, case=case.id))
        volume = masks.as_labels(image, values, self._labels, threshold)
        return read_label_map(volume, self._labels, self._workspace, "prediction", NO_REORDERING)

    def _read_volume(self, volume: Volume, case: Case, warnings: list[Problem]) -> LabelMap:
        """Read a prediction in NIfTI, MetaImage or NRRD, and add any warnings about it to `warnings`."""
        grid, reordering = Grid.of(case), NO_REORDERING
        if format_of_case(case).is_picture:
            self._check_pixel_order(volume, case, warnings)
        elif self._settings.other_grid == "resample" and (
            (to_source := resampling.index_map(volume.header, grid, volume.name)) is not None
        ):
            warnings.append(resampling.warning(volume.header, grid, volume.name, case.id))
            return self._resample(volume, grid, to_source)
        else:
            reordering, grid_warnings = align_prediction(volume.header, grid, volume.name, case.id)
            warnings += grid_warnings
        return read_label_map(volume, self._labels, self._workspace, "prediction", reordering)

    def _check_pixel_order(self, opened: Volume | FlatImage, case: Case, warnings: list[Problem]) -> None:
        """Check a prediction's size where it or its ground truth is a picture, which has no orientation."""
        grid, name = Grid.of(case), opened.name
        check_picture_size(opened.header, grid, name)
        if is_picture(name) != format_of_case(case).is_picture and grid.shape[0] == grid.shape[1]:
            message = (
                f"{name} is not in the ground truth's format, and the case is square, so a swap of rows and "
                "columns would go unnoticed. A picture's columns are taken as a volume file's first axis."
            )
            warnings.append(Problem.warning("axis-order", message, file=name, case=case.id))

    def _resample(self, volume: Volume, grid: Grid, to_source: Affine) -> LabelMap:
        # The number of threads was chosen for the cases' sizes, so far larger files take turns.
        is_large = math.prod(volume.header.shape) > 2 * math.prod(grid.shape)
        with self._large_resampling if is_large else nullcontext():
            source = read_label_map(volume, self._labels, Workspace(), "source")
            return resampling.resample(source, volume.header.shape, to_source, grid, self._workspace)
