"""What the readers of all volume formats share: the header's facts, their limits, and streaming voxels."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.intake.errors import IntakeError, cut_off, damaged, report_damage
from evaluation.intake.imaging.sparse_gzip import SparseGzipReader

MAX_SIDE = 4_096
MAX_VOXELS = 2**30
MAX_SIDE_2D = 16_384
MAX_PIXELS = 8_192 * 8_192
MAX_SKIPPED_BYTES = 64 * 10**6  # What may lie between a header and its voxels, such as NIfTI's extensions.
_PADDING_BYTES = 4_096

Stream = io.BufferedReader | SparseGzipReader


@dataclass(frozen=True, kw_only=True)
class Header:
    """The shape, data type, scaling and geometry that a volume's file declares.

    A 2D image has the shape (nx, ny, 1) and the spacing (sx, sy, 1).
    """

    shape: tuple[int, int, int]  # The first axis varies fastest in the file.
    dtype: np.dtype[np.generic]
    is_2d: bool = False
    slope: float = 1.0
    intercept: float = 0.0
    spacing_mm: tuple[float, float, float] = (1.0, 1.0, 1.0)
    millimetres_per_unit: float = 1.0
    # Both lead to RAS coordinates in millimetres. Only NIfTI has a qform.
    sform: NDArray[np.float64] | None = None
    qform: NDArray[np.float64] | None = None

    @property
    def affine(self) -> NDArray[np.float64] | None:
        """Return the matrix from voxel indexes to world coordinates in millimetres, or None if absent."""
        return self.qform if self.sform is None else self.sform


class Volume(Protocol):
    """A named volume whose header has been read. Its voxels can be read once, in order."""

    name: str
    header: Header

    def rows(self, buffer: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        """Yield the volume's raw voxels in chunks of whole rows, each no larger than `buffer`.

        Chunks may differ in size. A chunk is read-only, and may overwrite the last one.
        """

    def zero_outside(self, row_ranges: NDArray[np.int64]) -> None:
        """Take note that the last chunk is all zeros outside some ranges of its rows, which may save work.

        Each range is a first row and the row after its last. They are in ascending order.
        """


class StreamedVolume:
    """A volume that is read from a stream, so the size that its header declares is never allocated."""

    def __init__(self, name: str, header: Header, stream: Stream, skip: int = 0) -> None:
        self.name, self.header = name, header
        self._stream, self._skip = stream, skip
        self._row_bytes = header.shape[0] * header.dtype.itemsize
        self._chunk: bytes | memoryview = b""

    def rows(self, buffer: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        _, ny, nz = self.header.shape
        step = len(buffer) // self._row_bytes
        with report_damage(self.name):
            for start in range(0, self._skip, len(buffer)):
                self._read(min(len(buffer), self._skip - start))
            rows_left = ny * nz
            while rows_left:
                self._chunk = self._read_rows(min(step, rows_left))
                count = len(self._chunk) // self._row_bytes
                rows_left -= count
                yield np.ndarray((count, self._row_bytes), np.uint8, self._chunk)
                self._chunk = b""  # Free its memory for the next chunk.
            # Reading to the end also verifies the checksums of gzip and zip.
            if len(self._stream.read(_PADDING_BYTES + 1)) > _PADDING_BYTES:
                raise damaged(self.name, "it holds more voxels than its header declares")

    def zero_outside(self, row_ranges: NDArray[np.int64]) -> None:
        if isinstance(self._stream, SparseGzipReader):
            self._stream.zero_outside(self._chunk, (row_ranges * self._row_bytes).tolist())

    def _read_rows(self, max_rows: int) -> bytes | memoryview:
        """Read between one and `max_rows` whole rows."""
        if not isinstance(self._stream, SparseGzipReader):
            return self._read(max_rows * self._row_bytes)
        data = self._stream.read_rows(max_rows * self._row_bytes, self._row_bytes)
        if not data or len(data) % self._row_bytes:
            raise cut_off(self.name)
        return data

    def _read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise cut_off(self.name)
        return data


class ArrayVolume:
    """A volume that is already in memory, as an array whose axes are z, y and x."""

    def __init__(self, name: str, header: Header, voxels: NDArray[np.generic]) -> None:
        self.name, self.header, self._voxels = name, header, voxels

    def rows(self, buffer: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        nx, ny, nz = self.header.shape
        row_bytes = nx * self.header.dtype.itemsize
        step = len(buffer) // row_bytes
        planes = max(1, step // ny)
        for z in range(0, nz, planes):
            for y in range(0, ny, step):
                part = self._voxels[z : z + planes, y : y + step]
                chunk = buffer[: part.size * self.header.dtype.itemsize]
                chunk.view(self.header.dtype).reshape(part.shape)[...] = part
                chunk.flags.writeable = False
                yield chunk.reshape(-1, row_bytes)

    def zero_outside(self, row_ranges: NDArray[np.int64]) -> None:
        """Do nothing, since an array has no checksum."""


def checked_shape(sides: Sequence[int], name: str) -> tuple[int, int, int]:
    """Turn the sides that a file declares into a shape of three, or raise IntakeError if they do not fit."""
    if not sides or min(sides) < 1:
        raise damaged(name, f"its header declares the shape {wording.shape(sides) or 'of nothing'}")
    if len(sides) < 2 or math.prod(sides[3:]) > 1:
        raise not_a_volume(sides, name)
    is_2d = len(sides) == 2
    max_side, max_size = (MAX_SIDE_2D, MAX_PIXELS) if is_2d else (MAX_SIDE, MAX_VOXELS)
    if max(sides) > max_side or math.prod(sides) > max_size:
        message = (
            f"{name} declares {wording.shape(sides)} {'pixels' if is_2d else 'voxels'}, over the limit of "
            f"{max_side:,} a side and {max_size:,} in all. Save it at the size of its case, or crop the case."
        )
        raise IntakeError("too-large", message, name)
    return sides[0], sides[1], 1 if is_2d else sides[2]


def not_a_volume(sides: Sequence[int], name: str) -> IntakeError:
    """Build the error for a file that has too many or too few axes."""
    message = (
        f"{name} is {wording.shape(sides)}, but a label map is 3D or 2D. "
        "Save one label per voxel, not one channel per label."
    )
    return IntakeError("not-3d", message, name)


def length_in_mm(length: np.floating, unit: float) -> float:
    """Convert a length from a file's header to millimetres, in decimal arithmetic.

    In binary, a voxel size of 0.001 m would become 1.00000005 mm. Neighbouring voxels would then fall outside
    a surface distance tolerance of 1 mm.
    """
    if unit == 1:
        return float(length)
    return float(Decimal(np.format_float_scientific(length)) * Decimal(str(unit)))


def affine_in_mm(affine: NDArray[np.float64] | None, unit: float) -> NDArray[np.float64] | None:
    """Convert an affine matrix to millimetres, given the number of millimetres in its unit."""
    return affine if affine is None or unit == 1 else np.diag([unit, unit, unit, 1.0]) @ affine


def usable_affine(affine: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Return an affine matrix if it is finite and invertible, or else None."""
    usable = (np.abs(affine) < 1e12).all() and abs(np.linalg.det(affine)) > 1e-30
    return affine if usable else None
