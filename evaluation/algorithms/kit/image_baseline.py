"""An example algorithm that predicts 0 everywhere, on the grid of each case's first image.

It needs only Python. Call your own model in `predict`. With SimpleITK, that is:

    scan = SimpleITK.ReadImage(files[0])
    prediction = SimpleITK.GetImageFromArray(model(SimpleITK.GetArrayFromImage(scan)))
    prediction.CopyInformation(scan)
    SimpleITK.WriteImage(prediction, output / f"{case}.mha", useCompression=True)
"""

from __future__ import annotations

import gzip
import json
import math
import struct
import zlib
from pathlib import Path

SAMPLE = json.loads(Path(__file__).with_name("task.json").read_bytes())["sample"]
PICTURES = (".png", ".jpg", ".jpeg")
IMAGES = (".nii", ".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr", *PICTURES)


def predict(case: str, files: list[Path], output: Path) -> list[dict[str, str]]:
    """Write the prediction of one case into the folder `output`, given its input files."""
    images = [file for file in files if file.name.lower().endswith(IMAGES)]
    if not images:
        raise SystemExit(
            f"This baseline reads only NIfTI, MetaImage, NRRD, PNG and JPEG, not {files[0].name}."
        )
    scan, suffix = images[0], images[0].suffix.lower()
    if suffix in PICTURES:
        write_png(picture_size(scan.read_bytes()), output / f"{case}.png")
    elif suffix in (".mha", ".mhd") and SAMPLE["extension"] == ".png":
        write_png([int(side) for side in read_fields(scan, "=")["DimSize"].split()], output / f"{case}.png")
    elif suffix in (".mha", ".mhd"):
        write_metaimage(read_fields(scan, "="), output / f"{case}.mha")
    elif suffix in (".nrrd", ".nhdr"):
        write_nrrd(read_fields(scan, ": "), output / f"{case}.nrrd")
    else:
        write_nifti(scan, output / f"{case}.nii.gz")
    return []  # Only a task that takes a table needs rows.


def write_nifti(scan: Path, path: Path) -> None:
    """Write a volume with the header of a NIfTI-1 scan, changed to 8-bit voxels."""
    with gzip.open(scan) if scan.suffix.lower() == ".gz" else scan.open("rb") as file:
        header = bytearray(file.read(348)) + bytes(4)
    order = "<" if header[0] else ">"
    rank, *sides = struct.unpack_from(f"{order}4h", header, 40)
    struct.pack_into(f"{order}8h", header, 40, min(rank, 3), *sides, 1, 1, 1, 1)  # Without any channels.
    struct.pack_into(f"{order}2h", header, 70, 2, 8)  # Unsigned, 8 bits.
    struct.pack_into(f"{order}3f", header, 108, len(header), 1, 0)  # The voxels follow, and are not scaled.
    path.write_bytes(gzip.compress(bytes(header) + bytes(math.prod(sides[:rank])), 1))


def read_fields(scan: Path, separator: str) -> dict[str, str]:
    """Read the text header of a MetaImage or NRRD file."""
    fields = {}
    with scan.open("rb") as file:
        for line in file:
            key, _, value = (part.strip() for part in line.decode("latin-1").partition(separator))
            if key in ("", "ElementDataFile"):
                break
            fields[key] = value
    return fields


def write_metaimage(fields: dict[str, str], path: Path) -> None:
    voxels = zlib.compress(bytes(math.prod(map(int, fields["DimSize"].split()))), 1)
    grid = ("NDims", "TransformMatrix", "Offset", "ElementSpacing", "DimSize")
    lines = [f"{key} = {fields[key]}" for key in grid if key in fields]
    lines += ["BinaryData = True", "CompressedData = True", f"CompressedDataSize = {len(voxels)}"]
    lines += ["ElementType = MET_UCHAR", "ElementDataFile = LOCAL", ""]
    path.write_bytes("\n".join(lines).encode() + voxels)


def write_nrrd(fields: dict[str, str], path: Path) -> None:
    voxels = gzip.compress(bytes(math.prod(map(int, fields["sizes"].split()))), 1)
    grid = ("dimension", "sizes", "space", "space dimension", "space directions", "space origin", "spacings")
    lines = ["NRRD0004", "type: uint8", *(f"{key}: {fields[key]}" for key in grid if key in fields)]
    path.write_bytes("\n".join([*lines, "encoding: gzip", "", ""]).encode() + voxels)


def picture_size(data: bytes) -> list[int]:
    """Return the width and the height of a PNG or JPEG file."""
    if data.startswith(b"\x89PNG"):
        return list(struct.unpack_from(">2I", data, 16))
    at = 2
    while data[at + 1] not in (0xC0, 0xC1, 0xC2):  # Skip the segments before the one that has the size.
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]
    return list(struct.unpack_from(">2H", data, at + 5))[::-1]


def write_png(size: list[int], path: Path) -> None:
    (width, height), bits = size[:2], SAMPLE["details"].get("bits", 8)
    rows = bytes((1 + width * bits // 8) * height)  # Each row starts with one byte for its filter.
    header = struct.pack(">IIB4x", width, height, bits)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    body = (len(each[4:]).to_bytes(4, "big") + each + zlib.crc32(each).to_bytes(4, "big") for each in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(body))
