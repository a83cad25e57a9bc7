"""Read a NRRD volume (.nrrd, or .nhdr with its data file) as a stream.

pynrrd parses the header. It does not read the voxels, because it would open any path that a header names, and
decompress without a limit.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from nrrd.errors import NRRDError
from nrrd.reader import _determine_datatype, read_header

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, damaged, printable
from evaluation.intake.imaging import text_headers
from evaluation.intake.imaging.volumes import Header, StreamedVolume, Volume

# Any other space is taken as LPS, as ITK does.
_TO_RAS = {
    "ras": (1, 1, 1),
    "right-anterior-superior": (1, 1, 1),
    "las": (-1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
}
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "µm": 0.001, "micron": 0.001, "microns": 0.001}
_SPATIAL_KINDS = ("domain", "space", "none", "???")


@contextmanager
def open_nrrd(bundle: Bundle, name: str) -> Iterator[Volume]:
    """Open a NRRD file of an upload and read its header, or raise IntakeError."""
    with ExitStack() as stack:
        stream = stack.enter_context(bundle.open(name))
        if not b"NRRD".startswith(stream.peek(4)[:4]):
            message = f"{name} is not a NRRD file. Give it its format's extension, or save it again."
            raise IntakeError("not-nrrd", message, name)
        lines, position = text_headers.read_lines(stream, name, lambda line: not line)
        try:
            with np.errstate(all="ignore"):
                # Lines such as `Segment0_Name:=liver` are free text, which pynrrd would take for fields.
                fields = read_header(line for line in lines if not line.partition(":")[2].startswith("="))
                header = _header(fields, name)
        except KeyError as error:
            raise damaged(name, f"its header lacks a field or has an unknown value: {error}") from error
        except (NRRDError, ValueError, IndexError, TypeError, OverflowError, StopIteration) as error:
            raise damaged(name, f"its header has a wrong line: {error}") from error

        data_file = name
        if (reference := fields.get("data file", fields.get("datafile"))) is not None:
            data_file = text_headers.find_data_file(bundle, name, reference, ".nrrd")
            stream, position = stack.enter_context(bundle.open(data_file)), 0
        skip = fields.get("byte skip", fields.get("byteskip", 0))
        if fields.get("line skip", fields.get("lineskip", 0)):
            raise text_headers.unsupported(name, "has lines of text before its voxels", ".nrrd")
        if fields["encoding"].lower() != "raw":
            if skip < 0:
                raise text_headers.unsupported(name, "has other data before its compressed voxels", ".nrrd")
            stream = text_headers.decompressed(stream, stack)
        available = (bundle.size_of(data_file) or 0) - position
        yield StreamedVolume(name, header, stream, text_headers.bytes_to_skip(skip, available, header, name))


def _header(fields: Mapping[str, Any], name: str) -> Header:
    """Describe the volume of a NRRD header. Raise KeyError or ValueError for a missing or senseless field."""
    if fields["encoding"].lower() not in ("raw", "gzip", "gz"):
        raise text_headers.unsupported(
            name, f"has the encoding {printable(fields['encoding'])[:20]}", ".nrrd"
        )
    sizes = [int(size) for size in fields["sizes"]]
    if len(sizes) != fields["dimension"]:
        raise ValueError(f"dimension is {fields['dimension']}, but there are {len(sizes)} sizes")
    dtype = _determine_datatype(dict(fields))
    if dtype.kind not in "iuf":
        raise IntakeError("data-type", f"{name} holds blocks of bytes. Save labels as integers.", name)
    axes = _spatial_axes(fields, sizes, name)
    if "space directions" in fields:
        steps = np.asarray(fields["space directions"], float)[axes]
        spacing, units = np.linalg.norm(steps, axis=1), fields.get("space units", [])
    else:
        steps = None
        spacing, units = np.asarray(fields.get("spacings", [1.0] * len(sizes)))[axes], fields.get("units", [])
    space = fields.get("space", "").lower().replace(" ", "-")
    return text_headers.make_header(
        name,
        [sizes[axis] for axis in axes],
        dtype,
        spacing=spacing.tolist(),
        steps=steps,
        origin=list(fields.get("space origin", [])),
        to_ras=_TO_RAS.get(space, text_headers.LPS_TO_RAS),
        unit=_MILLIMETRES.get(next(filter(None, units), "mm").lower(), 1.0),
    )


def _spatial_axes(fields: Mapping[str, Any], sizes: Sequence[int], name: str) -> list[int]:
    """List the axes that run through space. Raise IntakeError if another axis holds layers or channels."""
    is_spatial = [kind.lower() in _SPATIAL_KINDS for kind in fields.get("kinds", ["domain"] * len(sizes))]
    if "space directions" in fields:
        is_spatial = [not np.isnan(direction).all() for direction in fields["space directions"]]
    if any(size != 1 and not spatial for size, spatial in zip(sizes, is_spatial, strict=True)):
        message = (
            f"{name} is {wording.shape(sizes)}, with several layers or channels, but a label map has one "
            "label per voxel. In 3D Slicer, export the segmentation to a labelmap, and save that."
        )
        raise IntakeError("not-3d", message, name)
    return [axis for axis, spatial in enumerate(is_spatial) if spatial]
