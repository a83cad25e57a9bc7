"""What MetaImage and NRRD share: a header of text, then voxels that may be compressed or in another file."""

import io
import math
import posixpath
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from evaluation import wording
from evaluation.intake.archives.formats import GZIP_MAGIC
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, printable
from evaluation.intake.imaging.volumes import (
    MAX_SKIPPED_BYTES,
    Header,
    affine_in_mm,
    checked_shape,
    length_in_mm,
    usable_affine,
)

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_HEADER_BYTES = 10**6
LPS_TO_RAS = (-1, -1, 1)
_INPUT_BYTES = 64 << 10


def read_lines(stream: io.BufferedReader, name: str, is_last: Callable[[str], bool]) -> tuple[list[str], int]:
    """Read a header's lines up to its last one or the end of the file. Also return their size in bytes."""
    lines, size = [], 0
    while line := stream.readline(MAX_HEADER_BYTES + 1 - size):
        size += len(line)
        if size > MAX_HEADER_BYTES:
            raise damaged(name, f"its header does not end within {wording.size(MAX_HEADER_BYTES)}")
        lines.append(line.decode("utf-8", "replace").rstrip())
        if is_last(lines[-1]):
            break
    if not lines:
        raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
    return lines, size


def unsupported(name: str, fault: str, single_file: str) -> IntakeError:
    """Build the error for a valid file that is stored in a way that is not read here."""
    message = f"{name} {fault}, which is not supported. Save it as one {single_file} file, as SimpleITK does."
    return IntakeError("encoding", message, name)


def find_data_file(bundle: Bundle, name: str, reference: str, single_file: str) -> str:
    """Find the file of the upload in which a header says that its voxels are.

    The reference is only ever compared with the upload's own names, so it cannot reach the machine's files.
    """
    if reference.upper().split()[:1] == ["LIST"] or ("%" in reference and len(reference.split()) >= 4):
        raise unsupported(name, "keeps each slice in a file of its own", single_file)
    path = printable(unicodedata.normalize("NFC", reference.replace("\\", "/")))
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), path))
    if path == name or bundle.size_of(path) is None:
        message = (
            f"{name} keeps its voxels in {printable(reference)[:200]}, which is not in the same upload. "
            f"Send both files in one folder or zip, or save it as one {single_file} file."
        )
        raise IntakeError("missing-data-file", message, name)
    return path


def bytes_to_skip(declared: int, available: int, header: Header, name: str) -> int:
    """Return how many bytes lie before the voxels. A `declared` -1 means that the voxels end the file."""
    if declared == -1:
        declared = available - math.prod(header.shape) * header.dtype.itemsize
        if declared < 0:
            raise cut_off(name)
    if not 0 <= declared <= MAX_SKIPPED_BYTES:
        raise damaged(name, f"its header puts the voxels at byte {declared}")
    return declared


def make_header(
    name: str,
    sides: Sequence[int],
    dtype: np.dtype[np.generic],
    *,
    spacing: Sequence[float],
    steps: NDArray[np.float64] | None,
    origin: Sequence[float],
    to_ras: tuple[int, int, int],
    unit: float = 1.0,
) -> Header:
    """Describe a volume in NIfTI's terms.

    Row `i` of `steps` is the move in space from one voxel to the next along axis `i`. `to_ras` has the sign
    that turns each of the file's coordinates into an RAS one, and `unit` is its unit in millimetres.
    """
    shape = checked_shape(sides, name)
    # NIfTI holds its spacing in 32 bits. Rounding alike gives a case the same distances in every format.
    x, y, z = (abs(length_in_mm(np.float32(step), unit)) for step in (*spacing, 1.0)[:3])
    affine = None
    if steps is not None:
        matrix = np.eye(4)
        axes = steps[:3, :3].T
        matrix[: len(axes), : axes.shape[1]] = axes
        matrix[: len(origin[:3]), 3] = origin[:3]
        if len(sides) == 2:
            normal = np.cross(matrix[:3, 0], matrix[:3, 1])
            matrix[:3, 2] = normal / np.linalg.norm(normal)
        affine = affine_in_mm(usable_affine(np.diag([*to_ras, 1.0]) @ matrix), unit)
    return Header(
        shape=shape,
        dtype=dtype,
        is_2d=len(sides) == 2,
        spacing_mm=(x, y, 1.0 if len(sides) == 2 else z),
        millimetres_per_unit=unit,
        sform=affine,
    )


def decompressed(stream: io.BufferedReader, stack: ExitStack) -> io.BufferedReader:
    """Wrap the rest of a stream, which is compressed with gzip or zlib, in a stream of its plain bytes."""
    reader: Any = (
        zlib_ng._GzipReader(stream, _INPUT_BYTES)
        if stream.peek(1).startswith(GZIP_MAGIC[:1])
        else _ZlibReader(stream)
    )
    return stack.enter_context(io.BufferedReader(reader, 1024))


class _ZlibReader(io.RawIOBase):
    """A stream that decompresses no more than it is asked for, so that a bomb costs no memory."""

    def __init__(self, source: io.BufferedReader) -> None:
        self._source, self._inflater = source, zlib_ng.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        while len(target) and not self._inflater.eof:
            chunk = self._inflater.unconsumed_tail or self._source.read(_INPUT_BYTES)
            if data := self._inflater.decompress(chunk, len(target)):
                target[: len(data)] = data
                return len(data)
            if not chunk and not self._inflater.eof:
                raise EOFError
        return 0
