"""Read a NIfTI-1 or NIfTI-2 volume as a stream, without allocating the size that its header declares."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray
from zlib_ng.zlib_ng import _GzipReader

from evaluation.intake.archives.formats import GZIP_MAGIC
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, report_damage
from evaluation.intake.imaging.volumes import (
    MAX_SKIPPED_BYTES,
    Header,
    StreamedVolume,
    Volume,
    affine_in_mm,
    checked_shape,
    length_in_mm,
    usable_affine,
)

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code of the unit: metres, microns.
# A header opens with its own size, which tells the version and the byte order.
_LAYOUTS: dict[bytes, tuple[type[Nifti1Header], int, str]] = {
    struct.pack(f"{order}i", size): (layout, size, order)
    for layout, size in ((Nifti1Header, 348), (Nifti2Header, 540))
    for order in "<>"
}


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
            header, gap = _read_header(stream, name)
        yield StreamedVolume(name, header, stream, gap)


def _read_header(stream: io.BufferedReader, name: str) -> tuple[Header, int]:
    """Read a NIfTI header, and return it with the number of bytes between it and the voxels."""
    start = stream.read(4)
    if not start:
        raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
    if start not in _LAYOUTS:
        problem = "is compressed twice" if start.startswith(GZIP_MAGIC) else "is not a NIfTI file"
        message = f"{name} {problem}. Give it its format's extension, or save it with nibabel or SimpleITK."
        raise IntakeError("not-nifti", message, name)
    layout, size, byte_order = _LAYOUTS[start]
    block = start + stream.read(size - 4)
    if len(block) < size:
        raise cut_off(name)
    fields = layout(block, endianness=byte_order, check=False)
    if fields["magic"].item() not in (b"n+1", b"n+2"):
        message = f"{name} is an Analyze or two-file NIfTI header. Save it as one .nii or .nii.gz file."
        raise IntakeError("not-nifti", message, name)
    offset = float(fields["vox_offset"])
    if not 0 <= offset <= MAX_SKIPPED_BYTES:
        raise damaged(name, f"its header puts the voxels at byte {offset:g}")
    slope, intercept = float(fields["scl_slope"]), float(fields["scl_inter"])
    scaled = slope != 0 and math.isfinite(slope)
    unit = _MILLIMETRES.get(int(fields["xyzt_units"]) & 7, 1.0)
    x, y, z = (abs(length_in_mm(step, unit)) for step in fields["pixdim"][1:4])
    sides = _sides(fields, name)
    is_2d = len(sides) == 2
    header = Header(
        shape=checked_shape(sides, name),
        is_2d=is_2d,
        dtype=_dtype(fields, name),
        slope=slope if scaled else 1.0,
        intercept=intercept if scaled and math.isfinite(intercept) else 0.0,
        spacing_mm=(x, y, 1.0 if is_2d else z),
        millimetres_per_unit=unit,
        sform=affine_in_mm(usable_affine(fields.get_sform()), unit) if fields["sform_code"] > 0 else None,
        qform=affine_in_mm(_qform(fields), unit) if fields["qform_code"] > 0 else None,
    )
    return header, max(int(offset) - size, 4)


def _sides(fields: Nifti1Header, name: str) -> list[int]:
    rank, *sides = (int(side) for side in fields["dim"])
    if not 1 <= rank <= 7:
        raise damaged(name, f"its header declares {rank} axes")
    return sides[:rank]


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
        return usable_affine(fields.get_qform())
    except (HeaderDataError, ValueError):
        return None
