"""Read a MetaImage volume (.mha, or .mhd with its data file) as a stream, with ITK's geometry.

ITK's own reader is not used, because it takes only paths on the machine, opens whichever data file a header
names, and allocates the size that the header declares. The tests compare this reader with it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np

from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged
from evaluation.intake.imaging import text_headers
from evaluation.intake.imaging.volumes import Header, StreamedVolume, Volume, not_a_volume

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_FIELD = re.compile(r"\s*(\w+)\s*[=:](.*)")
_MAX_AXES = 10


@contextmanager
def open_metaimage(bundle: Bundle, name: str) -> Iterator[Volume]:
    """Open a MetaImage file of an upload and read its header, or raise IntakeError."""
    with ExitStack() as stack:
        stream = stack.enter_context(bundle.open(name))
        if (start := stream.peek(200)[:200]) and (b"=" not in start or start.startswith((b"NRRD", b"\x1f"))):
            message = f"{name} is not a MetaImage file. Give it its format's extension, or save it again."
            raise IntakeError("not-metaimage", message, name)
        lines, position = text_headers.read_lines(
            stream, name, lambda line: line.lstrip().startswith("ElementDataFile")
        )
        fields = {found[1]: found[2].strip() for line in lines if (found := _FIELD.match(line))}
        if not fields.get("ElementDataFile"):
            raise cut_off(name)
        try:
            with np.errstate(all="ignore"):
                header = _header(fields, name)
            skip = int(fields.get("HeaderSize", 0))
        except ValueError as error:
            raise damaged(name, f"its header has a wrong value: {error}") from error

        data_file = name
        if fields["ElementDataFile"].upper() != "LOCAL":
            data_file = text_headers.find_data_file(bundle, name, fields["ElementDataFile"], ".mha")
            stream, position = stack.enter_context(bundle.open(data_file)), 0
        if _is_true(fields.get("CompressedData", "")):
            if skip > 0:
                raise text_headers.unsupported(name, "has other data before its compressed voxels", ".mha")
            stream, skip = text_headers.decompressed(stream, stack), 0
        elif skip > 0:
            skip = max(0, skip - position)  # HeaderSize counts from the start of the file.
        available = (bundle.size_of(data_file) or 0) - position
        yield StreamedVolume(name, header, stream, text_headers.bytes_to_skip(skip, available, header, name))


def _header(fields: Mapping[str, str], name: str) -> Header:
    """Describe the volume of a MetaImage header. Raise ValueError for a field that makes no sense."""
    sides = [int(side) for side in fields.get("DimSize", "").split()]
    rank = int(fields.get("NDims", 0))
    if not 0 < rank <= _MAX_AXES or len(sides) != rank:
        raise ValueError(f"NDims is {rank}, and DimSize has {len(sides)} numbers")
    if (channels := int(fields.get("ElementNumberOfChannels", 1))) != 1:
        raise not_a_volume([*sides, channels], name)
    if not _is_true(fields.get("BinaryData", "True")):
        raise text_headers.unsupported(name, "holds its voxels as text", ".mha")
    if (element := fields.get("ElementType", "missing")) not in _TYPES:
        raise ValueError(f"ElementType is {element}")
    is_big_endian = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "")))

    def numbers(default: list[float], *keys: str) -> list[float]:
        """Read the first of some fields that mean the same."""
        key = next((key for key in keys if key in fields), None)
        values = default if key is None else [float(value) for value in fields[key].split()]
        if len(values) < len(default):
            raise ValueError(f"{key} has {len(values)} numbers instead of {len(default)}")
        return values[: len(default)]

    spacing = numbers([1.0] * rank, "ElementSpacing", "ElementSize")
    directions = numbers(np.eye(rank).ravel().tolist(), "TransformMatrix", "Rotation", "Orientation")
    return text_headers.make_header(
        name,
        sides,
        np.dtype((">" if is_big_endian else "<") + _TYPES[element]),
        spacing=spacing,
        steps=np.reshape(directions, (rank, rank)) * np.reshape(spacing, (rank, 1)),
        origin=numbers([0.0] * rank, "Origin", "Offset", "Position"),
        to_ras=text_headers.LPS_TO_RAS,
    )


def _is_true(value: str) -> bool:
    return value.startswith(("T", "t", "1"))
