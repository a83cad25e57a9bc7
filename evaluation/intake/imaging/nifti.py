"""Read a NIfTI-1 or NIfTI-2 volume as a stream, without allocating the size that its header declares."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from evaluation.intake.archives.formats import GZIP_MAGIC
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, report_damage
from evaluation.intake.imaging import nifti_fields
from evaluation.intake.imaging.sparse_gzip import SparseGzipReader
from evaluation.intake.imaging.volumes import (
    MAX_SKIPPED_BYTES,
    Header,
    Stream,
    StreamedVolume,
    Volume,
    affine_in_mm,
    checked_shape,
    length_in_mm,
    usable_affine,
)

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code of the unit: metres, microns.


@contextmanager
def open_volume(bundle: Bundle, name: str) -> Iterator[Volume]:
    """Open a NIfTI file of an upload and read its header. Gzip is recognized by content, and not by name."""
    with bundle.open(name) as file:
        stream = SparseGzipReader(file) if file.peek(2).startswith(GZIP_MAGIC) else file
        with report_damage(name), np.errstate(all="ignore"):
            header, gap = _read_header(stream, name)
        yield StreamedVolume(name, header, stream, gap)


def _read_header(stream: Stream, name: str) -> tuple[Header, int]:
    """Read a NIfTI header, and return it with the number of bytes between it and the voxels."""
    start = stream.read(4)
    if not start:
        raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
    if start not in nifti_fields.LAYOUTS:
        problem = "is compressed twice" if start.startswith(GZIP_MAGIC) else "is not a NIfTI file"
        message = f"{name} {problem}. Give it its format's extension, or save it with nibabel or SimpleITK."
        raise IntakeError("not-nifti", message, name)
    layout = nifti_fields.LAYOUTS[start]
    size = layout.itemsize
    block = start + stream.read(size - 4)
    if len(block) < size:
        raise cut_off(name)
    fields = np.frombuffer(block, layout)[0]
    if fields["magic"] not in (b"n+1", b"n+2"):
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
        sform=affine_in_mm(_sform(fields), unit) if fields["sform_code"] > 0 else None,
        qform=affine_in_mm(_qform(fields), unit) if fields["qform_code"] > 0 else None,
    )
    return header, max(int(offset) - size, 4)


def _sides(fields: np.void, name: str) -> list[int]:
    rank, *sides = (int(side) for side in fields["dim"])
    if not 1 <= rank <= 7:
        raise damaged(name, f"its header declares {rank} axes")
    return sides[:rank]


def _dtype(fields: np.void, name: str) -> np.dtype[np.generic]:
    code = int(fields["datatype"])
    if code in nifti_fields.OTHER_TYPES:
        message = f"{name} holds {nifti_fields.OTHER_TYPES[code]} values. Save labels as integers."
        raise IntakeError("data-type", message, name)
    if code not in nifti_fields.REAL_TYPES:
        raise damaged(name, f"its header declares the unknown type {code}")
    dtype: np.dtype[np.generic] = np.dtype(nifti_fields.REAL_TYPES[code])
    return dtype if fields["dim"].dtype.isnative else dtype.newbyteorder()


def _sform(fields: np.void) -> NDArray[np.float64] | None:
    return usable_affine(nifti_fields.sform(fields))


def _qform(fields: np.void) -> NDArray[np.float64] | None:
    affine = nifti_fields.qform(fields)
    return None if affine is None else usable_affine(affine)
