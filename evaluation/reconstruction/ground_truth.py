"""Describe the ground truth's cases from their headers, and load one case for scoring."""

import math
import re
from collections.abc import Mapping, Sequence

from evaluation import wording
from evaluation.common.grids import Grid, describe_grid
from evaluation.contract import BadTruth, Case, Details, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.volume_files import open_volume_file
from evaluation.reconstruction import reading
from evaluation.reconstruction.case_table import CaseTable
from evaluation.reconstruction.filenames import Family, family_of
from evaluation.reconstruction.layout import CaseFiles
from evaluation.reconstruction.metrics import Reference, UndefinedMetric
from evaluation.reconstruction.settings import SSIM_WINDOW, ReconstructionSettings

MAX_VOXELS = 512 * 512 * 1_024  # A case is held in memory whole.
# SynthRAD2023 names a case by its task, anatomy and centre, as in 1BA001.
_SYNTHRAD_ID = re.compile(r"([12])([BP])([ABC])[0-9]{3}")
_ORIENTATION_WARNINGS = ("no-orientation", "qform-sform-differ")


def describe_cases(
    truth: Bundle, files: Mapping[str, CaseFiles], table: CaseTable, settings: ReconstructionSettings
) -> tuple[list[Case], list[Problem]]:
    """Describe each case's grid, patient and subgroups, and return them with any warnings.

    What `table` says overrides what a case's name or file says. Raise BadTruth for files that cannot be used.
    """
    cases, warnings, errors = [], [], []
    for id_, case_files in files.items():
        try:
            case, case_warnings = _describe_case(truth, case_files, id_, settings)
            _check_size(Grid.of(case), case_files.image, settings)
        except IntakeError as error:
            errors.append(Problem.unreadable(error, case=id_))
        else:
            patient, groups = table.patients.get(id_, case.unit), case.groups | table.groups.get(id_, {})
            cases.append(case.model_copy(update={"unit": patient, "groups": groups}))
            warnings += case_warnings
    if errors:
        raise BadTruth(*errors)
    return _with_public_units_and_groups(cases), warnings


def _describe_case(
    truth: Bundle, files: CaseFiles, id_: str, settings: ReconstructionSettings
) -> tuple[Case, list[Problem]]:
    name, family = files.image, family_of(files.image)
    details: Details = {"format": str(family), "masked": files.mask is not None}
    groups, patient = _synthrad_groups(id_), ""
    if family == Family.HDF5:
        from evaluation.intake.imaging.hdf5 import open_hdf5

        with open_hdf5(truth, name, max_copy_bytes=reading.MAX_ZIPPED_TRUTH_BYTES) as file:
            header, patient = reading.true_array(file, settings).header, file.text_attribute("patient_id")
            if acquisition := file.text_attribute("acquisition"):
                groups["acquisition"] = acquisition
    elif family == Family.PNG:
        picture = FlatImage(truth, name)
        header = picture.header
        details |= {"bits": 8 * header.dtype.itemsize, "colour": picture.may_have_colour}
    else:
        with open_volume_file(truth, name) as volume:
            header = volume.header
    grid, warnings = describe_grid(header, name, id_)
    # No metric depends on the voxel size, and nobody expects an orientation of PNG or HDF5.
    warnings = [each for each in warnings if family == Family.VOLUME and each.code in _ORIENTATION_WARNINGS]
    return Case(id=id_, unit=patient, groups=groups, details=grid | details), warnings


def _synthrad_groups(id_: str) -> dict[str, str]:
    if not (found := _SYNTHRAD_ID.fullmatch(id_)):
        return {}
    return {
        "task": f"Task{found[1]}",
        "anatomy": "brain" if found[2] == "B" else "pelvis",
        "centre": found[3],
    }


def _with_public_units_and_groups(cases: Sequence[Case]) -> list[Case]:
    """Name each patient after their first case, and drop the groupings in which all cases are alike."""
    first_case = {case.unit: case.id for case in reversed(cases)}
    groupings = {grouping for case in cases for grouping in case.groups}
    varied = {each for each in groupings if len({case.groups.get(each) for case in cases}) > 1}
    return [
        Case(
            id=case.id,
            unit=first_case[case.unit] if case.unit else "",
            groups={grouping: name for grouping, name in case.groups.items() if grouping in varied},
            details=case.details,
        )
        for case in cases
    ]


def _check_size(grid: Grid, name: str, settings: ReconstructionSettings) -> None:
    width, height, slices = grid.shape
    has_ssim = "ssim" in settings.metrics
    if math.prod(grid.shape) > MAX_VOXELS:
        fault = f"the limit is {MAX_VOXELS:,} voxels. Crop it, or divide it into several cases"
    elif settings.crop == "square" and height < width:
        fault = "a square of its width does not fit into it. Exclude the case, or set crop to none"
    elif has_ssim and min(width, height) < SSIM_WINDOW:
        fault = f"SSIM needs {SSIM_WINDOW} voxels a side. Exclude the case, or remove ssim from the metrics"
    elif has_ssim and settings.ssim_window == "3d" and 1 < slices < SSIM_WINDOW:
        fault = f"SSIM in 3D needs {SSIM_WINDOW} slices. Set ssim_window to 2d, or exclude the case"
    else:
        return
    size = wording.shape(grid.shape[:2] if grid.is_2d else grid.shape)
    raise IntakeError("size", f"{name} is {size}, but {fault}.", name)


def load_reference(
    truth: Bundle, files: CaseFiles, case: Case, settings: ReconstructionSettings
) -> tuple[Reference, list[Problem]]:
    """Read a case's true image and mask, and return them with any warnings about the mask.

    Raise BadTruth if a file cannot be read, or if a metric would be undefined on the case.
    """
    reader = reading.CaseReader(case, settings)
    try:
        image = reader.true_image(truth, files.image)
        reader.warnings.clear()  # Those about the image itself were given when it was described.
        mask = reader.mask(truth, files.mask) if files.mask else None
        reference = Reference(image, mask, settings, is_picture=family_of(files.image) == Family.PNG)
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error, case=case.id)) from error
    except UndefinedMetric as error:
        problem = Problem.error("undefined-metric", f"{files.image} {error}.", file=files.image, case=case.id)
        raise BadTruth(problem) from error
    return reference, reader.warnings
