"""Compare a predicted volume's voxel grid with the ground truth's, and find the flips and axis order that
match.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from nibabel.orientations import aff2axcodes
from numpy.typing import NDArray

from evaluation import wording
from evaluation.contract import Case, Details, Problem
from evaluation.intake import IntakeError
from evaluation.intake.imaging.volumes import Header

# Two grids count as the same if no voxel lies further from its counterpart than a quarter of a voxel, plus a
# share of the volume's diagonal: near a half turn, a qform's 32-bit quaternion is off by a milliradian.
_SAME_PLACE, _SAME_ANGLE = 0.25, 2e-3
_UNIT_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), float).T
# The ratios between metres, millimetres and microns. A file's unit is often lost or wrong:
# `Nifti1Image(labels, scan.affine)` copies the scan's numbers, but not their unit.
_UNIT_RATIOS = (1.0, 1e3, 1e-3, 1e6, 1e-6)

Affine = NDArray[np.floating]


@dataclass(frozen=True)
class Grid:
    """A case's voxel grid: its shape, its voxel size and its position in the scanner."""

    shape: tuple[int, int, int]
    spacing_mm: tuple[float, float, float]
    affine: Affine | None  # From voxel indexes to millimetres.
    is_2d: bool = False  # A 2D case has the shape (nx, ny, 1) and the spacing (sx, sy, 1).

    @classmethod
    def of(cls, case: Case) -> Self:
        """Read a case's voxel grid (shape, spacing and position) from the case's public description."""
        details: Any = case.details
        affine = None if details["affine"] is None else np.array(details["affine"])
        return cls(tuple(details["shape"]), tuple(details["spacing_mm"]), affine, details.get("is_2d", False))


@dataclass(frozen=True)
class Reordering:
    """How to flip and transpose a volume from a file so that it lines up with the ground truth's voxel grid.

    Axis `i` of the ground truth is axis `axes[i]` of the file, read backwards if `flips[i]`.
    """

    axes: tuple[int, ...] = (0, 1, 2)
    flips: tuple[bool, ...] = (False, False, False)


NO_REORDERING = Reordering()


def describe_grid(header: Header, file: str, case: str) -> tuple[Details, list[Problem]]:
    """Describe a ground truth file's voxel grid for participants, from its NIfTI header.

    Also return warnings.
    """
    spacing, affine = header.spacing_mm, header.affine
    if not all(0 < step < 1e6 for step in spacing):
        message = (
            f"{file} has the invalid voxel spacing {_format_spacing(spacing)}. Surface distances (NSD) "
            "need the real voxel size in its header."
        )
        raise IntakeError("spacing", message, file)
    warnings = _qform_sform_warnings(header, file, case)
    if header.millimetres_per_unit != 1:
        message = (
            f"{file} is not in millimetres. Converted from its header's unit, a voxel is "
            f"{_format_spacing(spacing)}. Check that this is right."
        )
        warnings.append(Problem.warning("units", message, file=file, case=case))
    if affine is None:
        message = (
            f"{file} declares no orientation, so a prediction that is saved with flipped axes cannot be "
            "corrected automatically."
        )
        warnings.append(Problem.warning("no-orientation", message, file=file, case=case))
    else:
        steps = np.linalg.norm(affine[:3, :3], axis=0)
        if np.abs(steps / spacing - 1).max() > 1e-3:
            message = (
                f"{file} has the spacing {_format_spacing(spacing)} in its header, but "
                f"{_format_spacing(steps)} in its affine matrix. Scoring uses the first."
            )
            warnings.append(Problem.warning("spacing-differs", message, file=file, case=case))
    details: Details = {
        "shape": list(header.shape),
        "spacing_mm": list(spacing),
        "affine": None if affine is None else affine.tolist(),
    }
    if header.is_2d:
        details["is_2d"] = True
    return details, warnings


def align_prediction(header: Header, grid: Grid, file: str, case: str) -> tuple[Reordering, list[Problem]]:
    """Return the flips and axis order that line a predicted volume up with the ground truth, and any
    warnings.

    A prediction whose shape does not fit raises IntakeError.
    """
    warnings = _qform_sform_warnings(header, file, case)
    if (reordering := declared_reordering(header, grid)) is not None:
        return reordering, warnings
    if header.is_2d and grid.shape[2] > 1:
        message = (
            f"{file} is {wording.shape(header.shape[:2])}, but this case is {wording.shape(grid.shape)}. "
            "Save the whole volume in one file, on the input scan's grid."
        )
        raise IntakeError("not-3d", message, file)
    if header.shape != grid.shape:
        hint = (
            " The file's axes are in reverse order, as in SimpleITK's arrays."
            if header.shape[::-1] == grid.shape
            else ""
        )
        message = (
            f"{file} is {wording.shape(header.shape)}, but this case is {wording.shape(grid.shape)}.{hint} "
            "Save the prediction on the input scan's grid."
        )
        raise IntakeError("wrong-shape", message, file)
    if difference := _describe_difference(header, grid):
        message = (
            f"{file} has the right shape, but {difference}. It is scored voxel for voxel on the scan's "
            "grid. Copy the scan's header to be sure of the orientation."
        )
        warnings.append(Problem.warning("affine-differs", message, file=file, case=case))
    return NO_REORDERING, warnings


def _describe_difference(header: Header, grid: Grid) -> str | None:
    if not np.allclose(header.spacing_mm, grid.spacing_mm, rtol=1e-3):
        return (
            f"its voxels are {_format_spacing(header.spacing_mm)}, and the scan's "
            f"{_format_spacing(grid.spacing_mm)}"
        )
    if grid.affine is None:
        return None if header.affine is None else "the scan declares no orientation to compare its own with"
    if header.affine is None:
        return "it declares no orientation"
    prediction_axes, scan_axes = _axis_codes(header.affine), _axis_codes(grid.affine)
    difference = "its origin or angle is not the scan's"
    if prediction_axes != scan_axes:
        difference += f" (it is {prediction_axes}, the scan {scan_axes})"
    return difference


def _axis_codes(affine: Affine) -> str:
    """Name a volume's orientation by the directions of its three axes, such as "RAS"."""
    return "".join(code or "?" for code in aff2axcodes(affine))


def declared_reordering(header: Header, grid: Grid) -> Reordering | None:
    """Find from a NIfTI header the flips and axis order that line its volume up with `grid`, or return None.

    A header that states the wrong unit of length, such as metres for millimetres, is accepted.
    """
    if header.affine is None or grid.affine is None:
        return None
    scale = np.linalg.norm(grid.affine[:3, :3]) / np.linalg.norm(header.affine[:3, :3])
    ratio = min(_UNIT_RATIOS, key=lambda each: abs(np.log(each / scale)))
    affine = np.diag([ratio, ratio, ratio, 1.0]) @ header.affine
    to_case = np.linalg.solve(grid.affine, affine)
    axes = tuple(int(axis) for axis in np.abs(to_case[:3, :3]).argmax(axis=1))
    if sorted(axes) != [0, 1, 2] or tuple(header.shape[axis] for axis in axes) != grid.shape:
        return None
    flips = tuple(bool(to_case[i, axis] < 0) for i, axis in enumerate(axes))
    exact = np.diag([0.0, 0, 0, 1])
    for i, (axis, flip) in enumerate(zip(axes, flips, strict=True)):
        exact[i, [axis, 3]] = (-1, grid.shape[i] - 1) if flip else (1, 0)
    return Reordering(axes, flips) if _affines_agree(affine, grid.affine @ exact, header.shape) else None


def _qform_sform_warnings(header: Header, file: str, case: str) -> list[Problem]:
    if (
        header.sform is None
        or header.qform is None
        or _affines_agree(header.sform, header.qform, header.shape)
    ):
        return []
    message = (
        f"{file} has two orientations in its NIfTI header (qform and sform) that disagree. The sform is used."
    )
    return [Problem.warning("qform-sform-differ", message, file=file, case=case)]


def _affines_agree(one: Affine, other: Affine, shape: tuple[int, int, int]) -> bool:
    """Return whether two affine matrices send the corners of a volume to nearly the same place."""
    gap, steps = (one - other)[:3], np.linalg.norm(one[:3, :3], axis=0)
    allowed = _SAME_PLACE * steps.min() + _SAME_ANGLE * np.linalg.norm(steps * shape)
    return bool(np.abs((gap[:, :3] * shape) @ _UNIT_CORNERS + gap[:, 3:]).max() < allowed)


def _format_spacing(spacing: Iterable[float]) -> str:
    return "×".join(f"{step:.4g}" for step in spacing) + " mm"
