"""The truth's optional scans: whether they fit their label maps, and their slices in grey."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.contract import Case, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import Header, Volume, open_volume
from evaluation.segmentation.volumes.grid import AS_SENT, Grid, Reordering, declared_reordering

_SOFT_TISSUE_HU = -160, 240
_AIR_HU = -500  # Only a CT reaches below it. A modality's name would not tell whether it was normalized.
_PERCENTILES, _SAMPLE = (1, 99.5), 50_000
_CHUNK_BYTES = 384 << 10


def inspect_scans(truth: Bundle, scans: Mapping[str, str], cases: Sequence[Case]) -> list[Problem]:
    """Warnings from the headers alone, since inflating every scan could take hours."""
    problems = []
    for case in cases:
        if file := scans.get(case.id):
            try:
                with open_volume(truth, file) as volume:
                    _fit(volume, Grid.of(case))
            except IntakeError as error:
                # The reader's own cures are for label maps.
                fault = {
                    "not-3d": f"{file} is not one 3D volume.",
                    "data-type": f"{file} does not hold grey values.",
                }.get(error.code, error.message)
                message = f"{fault} The pictures of {case.id} are drawn without it."
                problems.append(Problem.warning("scan-unusable", message, file=file, case=case.id))
    if lacking := [case.id for case in cases if case.id not in scans]:
        message = (
            f"No scan for {wording.count(len(lacking), 'case')}: {wording.listing(lacking)}. "
            f"For pictures over the scan, name it after its case, such as images/{lacking[0]}.nii.gz."
        )
        problems.append(Problem.warning("missing-scans", message))
    return problems


def grey_slices(truth: Bundle, file: str, grid: Grid, indexes: Sequence[int]) -> list[NDArray[np.uint8]]:
    """The slice at `indexes[axis]` on each axis of the grid, under one window. Raises IntakeError."""
    with open_volume(truth, file) as volume:
        order, header = _fit(volume, grid), volume.header
        own = [0, 0, 0]
        for index, side, axis, flip in zip(indexes, grid.shape, order.axes, order.flips, strict=True):
            own[axis] = side - 1 - index if flip else index
        raw = _read_slices(volume, *own)
    flipped = tuple(axis for axis, flip in enumerate(order.flips) if flip)
    cuts = [
        np.flip(np.expand_dims(raw[axis], axis).transpose(order.axes), flipped).squeeze(through)
        for through, axis in enumerate(order.axes)
    ]
    with np.errstate(all="ignore"):
        sample = np.concatenate([cut.flat[:: 1 + cut.size // _SAMPLE] for cut in cuts])
        window = _window(_values(sample, header))
        return [_grey(cut, header, window) for cut in cuts]


def _fit(volume: Volume, grid: Grid) -> Reordering:
    """Stricter than for a prediction: outlines over a scan that lies elsewhere would mislead."""
    header, name = volume.header, volume.name
    if (reordering := declared_reordering(header, grid)) is not None:
        return reordering
    if header.shape != grid.shape:
        fault = f"is {wording.shape(header.shape)}, but its label map is {wording.shape(grid.shape)}"
    elif header.affine is None or grid.affine is None:
        return AS_SENT
    else:
        fault = "has its label map's shape, but another origin, angle or spacing"
    raise IntakeError("wrong-grid", f"{name} {fault}.", name)


def _read_slices(volume: Volume, x: int, y: int, z: int) -> list[NDArray[Any]]:
    """In one pass, and without ever holding the volume."""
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


def _values(raw: NDArray[Any], header: Header) -> NDArray[np.float32]:
    values = raw.astype(np.float32)
    values *= header.slope
    values += header.intercept
    return values


def _window(values: NDArray[np.float32]) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, _PERCENTILES).tolist() if len(finite) else (0, 0)
    return _SOFT_TISSUE_HU if low < _AIR_HU else (low, high)


def _grey(raw: NDArray[Any], header: Header, window: tuple[float, float]) -> NDArray[np.uint8]:
    """In place, since copies of a large slice would raise a run's peak memory. NaN is black."""
    values, (low, high) = _values(raw, header), window
    values -= low
    values /= (high - low) / 255
    return np.fmin(np.fmax(values, 0, out=values), 255, out=values).astype(np.uint8)
