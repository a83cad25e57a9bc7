"""Check that the ground truth's optional scans fit their label maps, and read them for display."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.common.grids import NO_REORDERING, Grid, Reordering, declared_reordering
from evaluation.contract import Case, Problem, Scan
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.volumes import Header, Volume
from evaluation.segmentation.files import filenames, masks
from evaluation.segmentation.files.formats import prediction_name
from evaluation.segmentation.files.opening import open_file

_SOFT_TISSUE_HU = -160, 240
_AIR_HU = -500  # Only a CT reaches below it. A modality's name would not tell whether it was normalized.
_WINDOW_PERCENTILES = (1, 99.5)
_WINDOW_SAMPLE_SIZE = 50_000
_CHUNK_BYTES = 384 << 10


def check_scans(truth: Bundle, files: Mapping[str, str], cases: Sequence[Case]) -> list[Problem]:
    """Warn about scans that are missing or do not fit their label maps `files`, if there are any scans."""
    scans = filenames.scan_files(truth, files)
    return _inspect_scans(truth, scans, cases) if scans or filenames.has_scans(truth) else []


def _inspect_scans(truth: Bundle, scans: Mapping[str, str], cases: Sequence[Case]) -> list[Problem]:
    """Warn about scans that are missing or do not fit their label maps.

    Only headers are read, which is fast.
    """
    problems = []
    for case in cases:
        if file := scans.get(case.id):
            try:
                with open_file(truth, file) as volume:
                    _align_scan(volume, Grid.of(case))
            except IntakeError as error:
                # The readers' own messages give advice about label maps, which would mislead here.
                problem = {
                    "not-3d": f"{file} is not one volume or image.",
                    "data-type": f"{file} does not hold grey values.",
                }.get(error.code, error.message)
                message = (
                    f"{problem} The pictures of {case.id} are drawn without the scan as their background. "
                    "To show it, save it in grey values on its label map's grid."
                )
                problems.append(Problem.warning("scan-unusable", message, file=file, case=case.id))
    if missing := [case for case in cases if case.id not in scans]:
        message = (
            f"No scan for {wording.count(len(missing), 'case')}: "
            f"{wording.listing(case.id for case in missing)}. To draw results over the scan, name it after "
            f"its case, such as images/{prediction_name(missing[0])}."
        )
        problems.append(Problem.warning("missing-scans", message))
    return problems


def grey_slices(truth: Bundle, file: str, grid: Grid, indexes: Sequence[int]) -> list[NDArray[np.uint8]]:
    """Read the slice at `indexes[axis]` on each of a scan's three axes, as 8-bit grey under one window.

    A scan that is damaged or on another grid raises IntakeError.
    """
    with open_file(truth, file) as volume:
        order, header = _align_scan(volume, grid), volume.header
        file_indexes = [0, 0, 0]
        for index, side, axis, flip in zip(indexes, grid.shape, order.axes, order.flips, strict=True):
            file_indexes[axis] = side - 1 - index if flip else index
        is_8_bit_picture = isinstance(volume, FlatImage) and header.dtype == np.uint8
        if isinstance(volume, FlatImage):
            volume = masks.as_volume(volume, volume.brightness())
        raw = _read_slices(volume, *file_indexes)
    flipped = tuple(axis for axis, flip in enumerate(order.flips) if flip)
    slices = [
        np.flip(np.expand_dims(raw[axis], axis).transpose(order.axes), flipped).squeeze(through)
        for through, axis in enumerate(order.axes)
    ]
    if is_8_bit_picture:  # It was made to be looked at as it is.
        return [values.astype(np.uint8, copy=False) for values in slices]
    with np.errstate(all="ignore"):
        sample = np.concatenate([values.flat[:: 1 + values.size // _WINDOW_SAMPLE_SIZE] for values in slices])
        window = _window(_scaled_values(sample, header))
        return [_to_grey(values, header, window) for values in slices]


def read_scan(truth: Bundle, file: str, grid: Grid) -> Scan:
    """Read a whole scan, with its axes in the order and direction of its label map's `grid`.

    A scan that is damaged or on another grid raises IntakeError.
    """
    with open_file(truth, file) as volume:
        order = _align_scan(volume, grid)
        if isinstance(volume, FlatImage):
            volume = masks.as_volume(volume, volume.brightness())
        header = volume.header
        nx, ny, nz = header.shape
        rows, start = np.empty((nz * ny, nx), header.dtype), 0
        for chunk in volume.rows(np.empty(_CHUNK_BYTES, np.uint8)):
            rows[start : start + len(chunk)] = chunk.view(header.dtype)
            start += len(chunk)
    flipped = tuple(axis for axis, flip in enumerate(order.flips) if flip)
    voxels = np.flip(rows.reshape(nz, ny, nx).T.transpose(order.axes), flipped)
    return Scan(voxels, header.slope, header.intercept)


def _align_scan(volume: Volume | FlatImage, grid: Grid) -> Reordering:
    """Work out how to reorder a scan onto its label map's grid, or raise IntakeError.

    This is stricter than for a prediction, because outlines over a scan that lies elsewhere would mislead.
    """
    header, name = volume.header, volume.name
    if (reordering := declared_reordering(header, grid)) is not None:
        return reordering
    if header.shape != grid.shape:
        own, expected = (each.shape[:2] if each.is_2d else each.shape for each in (header, grid))
        problem = f"is {wording.shape(own)}, but its label map is {wording.shape(expected)}"
    elif header.affine is None or grid.affine is None:
        return NO_REORDERING
    else:
        problem = "has its label map's shape, but another origin, angle or spacing"
    raise IntakeError("wrong-grid", f"{name} {problem}.", name)


def _read_slices(volume: Volume, x: int, y: int, z: int) -> list[NDArray[np.generic]]:
    """Read one slice along each axis of a volume in a single pass, without holding the volume in memory."""
    (nx, ny, nz), dtype = volume.header.shape, volume.header.dtype
    at_x, at_y, at_z = np.empty(nz * ny, dtype), np.empty((nz, nx), dtype), np.empty((ny, nx), dtype)
    start = 0
    for chunk in volume.rows(np.empty(_CHUNK_BYTES, np.uint8)):
        rows = chunk.view(dtype)
        row_z, row_y = np.divmod(np.arange(start, start + len(rows)), ny)
        at_x[start : start + len(rows)] = rows[:, x]
        at_y[row_z[row_y == y]] = rows[row_y == y]
        at_z[row_y[row_z == z]] = rows[row_z == z]
        start += len(rows)
    return [at_x.reshape(nz, ny).T, at_y.T, at_z.T]


def _scaled_values(raw: NDArray[np.generic], header: Header) -> NDArray[np.float32]:
    values = raw.astype(np.float32)
    values *= header.slope
    values += header.intercept
    return values


def _window(values: NDArray[np.float32]) -> tuple[float, float]:
    """Choose a scan's grey window: soft tissue for a CT, and otherwise from the percentiles of its values."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, _WINDOW_PERCENTILES).tolist() if len(finite) else (0, 0)
    return _SOFT_TISSUE_HU if low < _AIR_HU else (low, high)


def _to_grey(raw: NDArray[np.generic], header: Header, window: tuple[float, float]) -> NDArray[np.uint8]:
    """Convert raw scan values to 8-bit grey under a window. NaN becomes black."""
    # The arithmetic is in place, since copies of a large slice would raise the peak memory of scoring.
    values = _scaled_values(raw, header)
    low, high = window
    values -= low
    values /= (high - low) / 255
    return np.fmin(np.fmax(values, 0, out=values), 255, out=values).astype(np.uint8)
