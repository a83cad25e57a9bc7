"""Compare a predicted volume's voxel grid with the ground truth's, and find the flips and axis order that
match.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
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
    """Describe a ground truth file's voxel grid for participants, and return any warnings too."""
    spacing, affine = header.spacing_mm, header.affine
    if not all(0 < step < 1e6 for step in spacing):
        message = (
            f"{file} has the invalid voxel spacing {_format_spacing(spacing)}. Distances and volumes "
            "need the real voxel size. Save it with its scan's header."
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


def align_prediction(
    header: Header, grid: Grid, file: str, case: str, *, holds_labels: bool = True
) -> tuple[Reordering, list[Problem]]:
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
    if grid.is_2d:
        check_picture_size(header, grid, file, holds_labels=holds_labels)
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


def check_picture_size(header: Header, grid: Grid, file: str, *, holds_labels: bool = True) -> None:
    """Raise IntakeError unless a prediction has the width and height of its 2D case."""
    if header.shape == grid.shape:
        return
    size = header.shape[:2] if header.is_2d else header.shape
    hint = " Its rows and columns are swapped." if header.shape == (*grid.shape[1::-1], 1) else ""
    advice = ", and resize it with nearest neighbours" if holds_labels else ""
    message = (
        f"{file} is {wording.shape(size)}, but this case is {wording.shape(grid.shape[:2])} (width × height)."
        f"{hint} Save the prediction at the input image's size{advice}."
    )
    raise IntakeError("wrong-shape", message, file)


def _describe_difference(header: Header, grid: Grid) -> str | None:
    rank = 2 if header.is_2d or grid.is_2d else 3
    if not np.allclose(header.spacing_mm[:rank], grid.spacing_mm[:rank], rtol=1e-3):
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
    directions = axis_directions(affine)
    if directions is None:
        return "???"
    return "".join(("RAS" if is_positive else "LPI")[world_axis] for world_axis, is_positive in directions)


def axis_directions(affine: Affine) -> list[tuple[int, bool]] | None:
    """Find the world axis that is nearest to each voxel axis, and whether the two point the same way.

    Return None if the voxel axes lie in one plane. This agrees with nibabel, which is slow to import.
    """
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    if not steps.all() or np.linalg.matrix_rank(affine[:3, :3] / steps) < 3:
        return None
    left, _, right = np.linalg.svd(affine[:3, :3] / steps)
    rotation = left @ right  # The nearest matrix without shear.
    directions: dict[int, tuple[int, bool]] = {}
    free = [0, 1, 2]
    # The voxel axis that is best aligned with a world axis chooses first.
    for axis in np.argsort(-np.abs(rotation).max(axis=0), kind="stable").tolist():
        world_axis = free.pop(int(np.abs(rotation[free, axis]).argmax()))
        directions[axis] = world_axis, bool(rotation[world_axis, axis] > 0)
    return [directions[axis] for axis in range(3)]


def comparable_affines(header: Header, grid: Grid) -> tuple[Affine, Affine] | None:
    """Return the affine matrices of a file and of its case in the same terms, or None if either has none.

    A header that states the wrong unit of length, such as metres for millimetres, is accepted.
    """
    if header.affine is None or grid.affine is None:
        return None
    own: Affine = header.affine
    case = grid.affine
    if (header.is_2d or grid.is_2d) and _lies_flat(own) and _lies_flat(case):
        own, case = _without_depth(own), _without_depth(case)
    scale = np.linalg.norm(case[:3, :3]) / np.linalg.norm(own[:3, :3])
    ratio = min(_UNIT_RATIOS, key=lambda each: abs(np.log(each / scale)))
    return np.diag([ratio, ratio, ratio, 1.0]) @ own, case


def _lies_flat(affine: Affine) -> bool:
    """Return whether an image's first two axes span the plane of the first two world axes."""
    return bool(abs(np.linalg.det(affine[:2, :2])) > 1e-3 * np.abs(affine[:3, :2]).max() ** 2)


def _without_depth(affine: Affine) -> Affine:
    """Drop the third world axis from a 2D image's affine matrix, since a 2D MetaImage has none."""
    flat = np.diag([0.0, 0, np.abs(affine[:2, :2]).max(), 1])
    flat[:2, [0, 1, 3]] = affine[:2, [0, 1, 3]]
    return flat


def declared_reordering(header: Header, grid: Grid) -> Reordering | None:
    """Find from a file's header the flips and axis order that line its volume up with `grid`, or None."""
    if header.affine is not None and header.shape == grid.shape and (header.affine == grid.affine).all():
        return NO_REORDERING  # As for most predictions.
    if (affines := comparable_affines(header, grid)) is None:
        return None
    affine, case_affine = affines
    to_case = np.linalg.solve(case_affine, affine)
    axes = tuple(int(axis) for axis in np.abs(to_case[:3, :3]).argmax(axis=1))
    if sorted(axes) != [0, 1, 2] or tuple(header.shape[axis] for axis in axes) != grid.shape:
        return None
    flips = tuple(bool(to_case[i, axis] < 0) for i, axis in enumerate(axes))
    exact = np.diag([0.0, 0, 0, 1])
    for i, (axis, flip) in enumerate(zip(axes, flips, strict=True)):
        exact[i, [axis, 3]] = (-1, grid.shape[i] - 1) if flip else (1, 0)
    return Reordering(axes, flips) if _affines_agree(affine, case_affine @ exact, header.shape) else None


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
    if (one == other).all():
        return True
    gap, steps = (one - other)[:3], np.linalg.norm(one[:3, :3], axis=0)
    allowed = _SAME_PLACE * steps.min() + _SAME_ANGLE * np.linalg.norm(steps * shape)
    return bool(np.abs((gap[:, :3] * shape) @ _UNIT_CORNERS + gap[:, 3:]).max() < allowed)


def _format_spacing(spacing: Iterable[float]) -> str:
    return "×".join(f"{step:.4g}" for step in spacing) + " mm"
