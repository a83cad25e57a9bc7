"""Read the label maps of the ground truth and of a submission, case by case."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from evaluation.contract import BadTruth, Case, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import open_volume
from evaluation.segmentation.files.settings import FileSettings
from evaluation.segmentation.volumes.grid import Grid, align_prediction, describe_grid
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace, labels_of, read_label_map

_MAX_CASE_ID_BYTES = 255 - len(".nii.gz")  # File systems allow a name 255 bytes.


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
            with open_volume(truth, file) as volume:
                details, grid_warnings = describe_grid(volume.header, file, case)
        except IntakeError as error:
            errors.append(Problem.unreadable(error, case=case))
        else:
            cases.append(Case(id=case, details=details))
            warnings += grid_warnings
    if errors:
        raise BadTruth(*errors)
    return cases, warnings


def labels_in(truth: Bundle, files: Mapping[str, str], settings: FileSettings, threads: int) -> set[int]:
    """Find the labels that the ground truth's label maps hold, apart from 0.

    Raise BadTruth for a file that cannot be read, or that looks like a scan or like probabilities.
    """
    workspace = Workspace()

    def read(case: str) -> set[int] | Problem:
        try:
            with open_volume(truth, files[case]) as volume:
                return labels_of(volume, workspace)
        except IntakeError as error:
            return Problem.unreadable(error, case=case)

    with ThreadPoolExecutor(threads) as pool:
        outcomes = list(pool.map(read, files))
    if errors := [outcome for outcome in outcomes if isinstance(outcome, Problem)]:
        raise BadTruth(*errors)
    return {label for outcome in outcomes if isinstance(outcome, set) for label in outcome}


class CaseReader:
    """Reads label maps into the calling thread's buffers, and checks that they hold only the task's labels.

    The ground truth may also hold `ignore_label`. A prediction may not.
    """

    def __init__(
        self, labels: Collection[int], ignore_label: int | None, settings: FileSettings, workspace: Workspace
    ) -> None:
        self._labels, self._settings, self._workspace = labels, settings, workspace
        self._truth_labels = labels if ignore_label is None else [*labels, ignore_label]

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
                return read_label_map(volume, self._truth_labels, self._workspace, "truth")
        except IntakeError as error:
            if error.code == "undeclared-label":
                error.message += " If the file is right, list all of its labels in the setting labels."
            raise BadTruth(Problem.unreadable(error, case=case.id)) from error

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
