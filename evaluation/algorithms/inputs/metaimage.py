"""Convert a scan or a picture to one MetaImage file (.mha), which Grand Challenge's algorithms expect."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging import text_headers
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.volume_files import open_volume_file
from evaluation.intake.imaging.volumes import Header

PICTURES = (".png", ".jpg", ".jpeg")
VOLUMES = (".nii", ".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr")
_TYPES = {
    "i1": "MET_CHAR",
    "u1": "MET_UCHAR",
    "i2": "MET_SHORT",
    "u2": "MET_USHORT",
    "i4": "MET_INT",
    "u4": "MET_UINT",
    "i8": "MET_LONG_LONG",
    "u8": "MET_ULONG_LONG",
    "f4": "MET_FLOAT",
    "f8": "MET_DOUBLE",
}
_BUFFER_BYTES = 1 << 22


def write_metaimage(files: Bundle, name: str, target: Path) -> None:
    """Write an image with the same values and geometry as `target`, or raise IntakeError.

    `files` should hold one case's files alone, so that a header can name no other case's voxels.
    """
    if name.casefold().endswith(PICTURES):
        _write_picture(FlatImage(files, name), target)
    elif name.casefold().endswith(".mha"):
        _copy(files, name, target)
    else:
        _write_volume(files, name, target)


def _copy(files: Bundle, name: str, target: Path) -> None:
    """Copy a file as it is, so that it may have any number of axes and channels."""
    with files.open(name) as stream:
        lines, _ = text_headers.read_lines(stream, name, lambda line: "ElementDataFile" in line)
    if "".join(lines[-1].split()).casefold() != "elementdatafile=local":
        message = f"{name} does not hold its own voxels. Save it as one .mha file, as SimpleITK does."
        raise IntakeError("not-metaimage", message, name)
    with files.open(name) as stream, target.open("wb") as file:
        shutil.copyfileobj(stream, file, _BUFFER_BYTES)


def _write_picture(image: FlatImage, target: Path) -> None:
    channels: NDArray[np.generic] = image.channels()
    if image.may_have_colour:  # A colour picture that happens to look grey must be like the others.
        channels = np.broadcast_to(channels, (3, *channels.shape[1:]))
    pixels = channels.transpose(1, 2, 0).astype(channels.dtype.newbyteorder("<"))
    target.write_bytes(_header_text(image.header, pixels.dtype, len(channels)) + pixels.tobytes())


def _write_volume(files: Bundle, name: str, target: Path) -> None:
    with open_volume_file(files, name) as volume, target.open("wb") as file:
        header = volume.header
        is_scaled = (header.slope, header.intercept) != (1, 0)
        dtype = header.dtype.newbyteorder("<")
        if dtype.str == "<f2" or (is_scaled and dtype.str != "<f8"):
            dtype = np.dtype("<f4")  # As in ITK.
        file.write(_header_text(header, dtype, 1))
        for chunk in volume.rows(np.empty(_BUFFER_BYTES, np.uint8)):
            values = chunk.view(header.dtype)
            if is_scaled:
                values = values.astype(np.float64) * header.slope + header.intercept
            file.write(values.astype(dtype).tobytes())


def _geometry(header: Header) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the spacing in millimetres, a row with each axis's direction, and the origin, in ITK's LPS."""
    rank = 2 if header.is_2d else 3
    if header.affine is not None:
        in_lps = np.diag([*text_headers.LPS_TO_RAS, 1.0]) @ header.affine
        steps = in_lps[:rank, :rank].T
        if np.linalg.det(steps):  # A 2D image in another plane than x and y has no direction in two axes.
            spacing = np.linalg.norm(steps, axis=1)
            return spacing, steps / spacing[:, None], in_lps[:rank, 3]
    return np.array([step or 1 for step in header.spacing_mm[:rank]]), np.eye(rank), np.zeros(rank)


def _header_text(header: Header, dtype: np.dtype[np.generic], channels: int) -> bytes:
    def joined(numbers: Iterable[float]) -> str:
        return " ".join(repr(float(number) + 0.0) for number in numbers)

    spacing, directions, origin = _geometry(header)
    fields = {
        "ObjectType": "Image",
        "NDims": len(spacing),
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "TransformMatrix": joined(directions.ravel()),
        "Offset": joined(origin),
        "ElementSpacing": joined(spacing),
        "DimSize": " ".join(map(str, header.shape[: len(spacing)])),
        "ElementNumberOfChannels": channels,
        "ElementType": _TYPES[dtype.str[1:]],
        "ElementDataFile": "LOCAL",
    }
    return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode()
