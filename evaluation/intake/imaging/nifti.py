"""Read a NIfTI-1 or NIfTI-2 volume as a stream, without allocating the size that its header declares."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray
from zlib_ng.zlib_ng import _GzipReader

from evaluation import wording
from evaluation.intake.archives.formats import GZIP_MAGIC
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, report_damage

MAX_SIDE = 4_096
MAX_VOXELS = 2**30
MAX_EXTENSION_BYTES = 64 * 10**6
_PADDING_BYTES = 4_096
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code of the unit: metres, microns.
# A header opens with its own size, which tells the version and the byte order.
_LAYOUTS: dict[bytes, tuple[type[Nifti1Header], int, str]] = {
    struct.pack(f"{order}i", size): (layout, size, order)
    for layout, size in ((Nifti1Header, 348), (Nifti2Header, 540))
    for order in "<>"
}


@dataclass(frozen=True)
class Header:
    """The shape, data type, scaling and geometry that a NIfTI file's header declares."""

    shape: tuple[int, int, int]  # The first axis varies fastest in the file.
    dtype: np.dtype[np.generic]
    slope: float
    intercept: float
    spacing_mm: tuple[float, float, float]
    millimetres_per_unit: float
    sform: NDArray[np.float64] | None  # Both are converted to millimetres.
    qform: NDArray[np.float64] | None

    @property
    def affine(self) -> NDArray[np.float64] | None:
        """Return the matrix from voxel indexes to world coordinates in millimetres, or None if absent."""
        return self.qform if self.sform is None else self.sform


class Volume:
    """An open NIfTI file whose header has been read. Its voxels can be read once, in order."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self.name, self._stream = name, stream
        self.header, self._gap = _read_header(stream, name)

    def rows(self, buffer: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        """Yield the volume's raw voxels in chunks of whole rows.

        Each chunk overwrites the last one in `buffer`.
        """
        nx, ny, nz = self.header.shape
        row_bytes = nx * self.header.dtype.itemsize
        step = len(buffer) // row_bytes
        with report_damage(self.name):
            for start in range(0, self._gap, len(buffer)):
                self._fill(buffer[: self._gap - start])
            for row in range(0, ny * nz, step):
                chunk = buffer[: min(step, ny * nz - row) * row_bytes]
                self._fill(chunk)
                yield chunk.reshape(-1, row_bytes)
            # Reading to the end also verifies the checksums of gzip and zip.
            if len(self._stream.read(_PADDING_BYTES + 1)) > _PADDING_BYTES:
                raise damaged(self.name, "it holds more voxels than its header declares")

    def _fill(self, chunk: NDArray[np.uint8]) -> None:
        if self._stream.readinto(chunk.data) < len(chunk):
            raise cut_off(self.name)


@contextmanager
def open_volume(bundle: Bundle, name: str) -> Iterator[Volume]:
    """Open a NIfTI file of an upload and read its header. Gzip is recognized by content, and not by name."""
    with ExitStack() as stack:
        stream = stack.enter_context(bundle.open(name))
        if stream.peek(2).startswith(GZIP_MAGIC):
            # GzipFile wraps this same reader, but its readinto allocates and copies.
            inflating: Any = _GzipReader(stream, 64 << 10)
            stream = stack.enter_context(io.BufferedReader(inflating, 1024))
        with report_damage(name), np.errstate(all="ignore"):
            volume = Volume(stream, name)
        yield volume


def _read_header(stream: io.BufferedReader, name: str) -> tuple[Header, int]:
    """Read a NIfTI header, and return it with the number of bytes between it and the voxels."""
    start = stream.read(4)
    if not start:
        raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
    if start not in _LAYOUTS:
        problem = "is compressed twice" if start.startswith(GZIP_MAGIC) else "is not a NIfTI file"
        raise IntakeError("not-nifti", f"{name} {problem}. Save it with nibabel or SimpleITK.", name)
    layout, size, byte_order = _LAYOUTS[start]
    block = start + stream.read(size - 4)
    if len(block) < size:
        raise cut_off(name)
    fields = layout(block, endianness=byte_order, check=False)
    if fields["magic"].item() not in (b"n+1", b"n+2"):
        message = f"{name} is an Analyze or two-file NIfTI header. Save it as one .nii or .nii.gz file."
        raise IntakeError("not-nifti", message, name)
    offset = float(fields["vox_offset"])
    if not 0 <= offset <= MAX_EXTENSION_BYTES:
        raise damaged(name, f"its header puts the voxels at byte {offset:g}")
    slope, intercept = float(fields["scl_slope"]), float(fields["scl_inter"])
    scaled = slope != 0 and math.isfinite(slope)
    unit = _MILLIMETRES.get(int(fields["xyzt_units"]) & 7, 1.0)
    x, y, z = (abs(_length_in_mm(step, unit)) for step in fields["pixdim"][1:4])
    header = Header(
        shape=_shape(fields, name),
        dtype=_dtype(fields, name),
        slope=slope if scaled else 1.0,
        intercept=intercept if scaled and math.isfinite(intercept) else 0.0,
        spacing_mm=(x, y, z),
        millimetres_per_unit=unit,
        sform=_affine_in_mm(_usable(fields.get_sform()), unit) if fields["sform_code"] > 0 else None,
        qform=_affine_in_mm(_qform(fields), unit) if fields["qform_code"] > 0 else None,
    )
    return header, max(int(offset) - size, 4)


def _length_in_mm(length: np.floating, unit: float) -> float:
    """Convert a length from a NIfTI header to millimetres, in decimal arithmetic.

    In binary, a voxel size of 0.001 m would become 1.00000005 mm. Neighbouring voxels would then fall outside
    a surface distance tolerance of 1 mm.
    """
    if unit == 1:
        return float(length)
    return float(Decimal(np.format_float_scientific(length)) * Decimal(str(unit)))


def _affine_in_mm(affine: NDArray[np.float64] | None, unit: float) -> NDArray[np.float64] | None:
    return None if affine is None else np.diag([unit, unit, unit, 1.0]) @ affine


def _shape(fields: Nifti1Header, name: str) -> tuple[int, int, int]:
    rank, *sides = (int(side) for side in fields["dim"])
    sides = sides[:rank]
    if not 1 <= rank <= 7 or min(sides) < 1:
        raise damaged(name, f"its header declares the shape {wording.shape(sides) or 'of nothing'}")
    if rank < 3 or math.prod(sides[3:]) > 1:
        message = (
            f"{name} is {wording.shape(sides)}, but a label map is 3D. "
            "Save one label per voxel, not one channel per label."
        )
        raise IntakeError("not-3d", message, name)
    if max(sides) > MAX_SIDE or math.prod(sides) > MAX_VOXELS:
        message = (
            f"{name} declares {wording.shape(sides)} voxels, over the limit of "
            f"{MAX_SIDE:,} a side and {MAX_VOXELS:,} in all."
        )
        raise IntakeError("too-large", message, name)
    return sides[0], sides[1], sides[2]


def _dtype(fields: Nifti1Header, name: str) -> np.dtype[np.generic]:
    try:
        dtype: np.dtype[np.generic] = fields.get_data_dtype()
    except KeyError:
        raise damaged(name, f"its header declares the unknown type {int(fields['datatype'])}") from None
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        message = f"{name} holds {fields.get_value_label('datatype')} values. Save labels as integers."
        raise IntakeError("data-type", message, name)
    return dtype


def _qform(fields: Nifti1Header) -> NDArray[np.float64] | None:
    fields["pixdim"][0] = -1 if fields["pixdim"][0] < 0 else 1  # The standard reads 0 as 1.
    try:
        return _usable(fields.get_qform())
    except (HeaderDataError, ValueError):
        return None


def _usable(affine: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Return an affine matrix if it is finite and invertible, or else None."""
    usable = (np.abs(affine) < 1e12).all() and abs(np.linalg.det(affine)) > 1e-30
    return affine if usable else None
