"""Write a valid reconstruction submission into the folder `run`, or the one that you name.

The script needs only Python. It predicts 0 everywhere, so it scores next to nothing. Put your model into
`predict`. With NumPy, that is:

    for image in model(load_input(case)):  # An array of slices, rows and columns.
        yield image.ravel().tolist()

Once you use libraries, the few lines in README.md save a prediction faster than the functions below.
"""

from __future__ import annotations

import gzip
import json
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any


def predict(case: str, shape: list[int]) -> Iterator[Sequence[float]]:
    """Yield the values of each slice of a case, row after row, on the scale of the ground truth.

    A NIfTI file's first axis runs along a row, so transpose an array that nibabel has loaded.
    """
    width, height, slices = shape
    for _ in range(slices):
        yield [0.0] * (width * height)


def as_float32(slices: Iterable[Sequence[float]]) -> Iterator[bytes]:
    return (struct.pack(f"<{len(values)}f", *values) for values in slices)


def write_nifti(path: Path, grid: dict[str, Any], slices: Iterable[Sequence[float]]) -> None:
    """Write a .nii.gz file of 32-bit floats. `grid` is a case's `details` from the manifest."""
    shape = grid["shape"][:2] if grid.get("is_2d") else grid["shape"]
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, len(shape), *shape, *[1] * (7 - len(shape)))
    struct.pack_into("<2h", header, 70, 16, 32)  # Floats, 32 bits.
    struct.pack_into("<4f", header, 76, 1, *grid["spacing_mm"])
    struct.pack_into("<f", header, 108, len(header))  # Where the voxels begin.
    if grid["affine"] is not None:
        struct.pack_into("<h", header, 254, 1)
        struct.pack_into("<12f", header, 280, *(value for row in grid["affine"][:3] for value in row))
    header[344:348] = b"n+1\0"
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        file.write(header)
        file.writelines(as_float32(slices))


def write_png(path: Path, grid: dict[str, Any], slices: Iterable[Sequence[float]]) -> None:
    """Write a PNG with its case's bit depth. One slice is a grey image, and three are red, green and blue."""
    width, height, _ = grid["shape"]
    channels, largest = list(slices), 2 ** grid["bits"] - 1
    values = [min(max(round(value), 0), largest) for pixel in zip(*channels) for value in pixel]  # noqa: B905
    pixels = struct.pack(f">{len(values)}{'B' if grid['bits'] == 8 else 'H'}", *values)
    row_bytes = len(pixels) // height
    rows = b"".join(b"\0" + pixels[start : start + row_bytes] for start in range(0, len(pixels), row_bytes))
    header = struct.pack(">IIBB3x", width, height, grid["bits"], 0 if len(channels) == 1 else 2)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"):
            file.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))


def write_hdf5(path: Path, grid: dict[str, Any], slices: Iterable[Sequence[float]]) -> None:
    """Write an HDF5 file with one uncompressed array `reconstruction` of 32-bit floats."""
    width, height, depth = grid["shape"]
    data_bytes, name = 4 * width * height * depth, b"reconstruction"
    group_at, array_at, data_at, nowhere = 96, 256, 512, 2**64 - 1
    superblock = b"\x89HDF\r\n\x1a\n" + struct.pack("<5xBBxHH4x", 8, 8, 4, 16)
    superblock += struct.pack("<6Q24x", 0, nowhere, data_at + data_bytes, nowhere, 0, group_at)
    group = {
        2: struct.pack("<2x2Q", nowhere, nowhere),  # The group's links are in this header.
        10: bytes(2),  # The group has the default options.
        6: struct.pack("<BxB", 1, len(name)) + name + struct.pack("<Q", array_at),  # The link to the array.
    }
    array = {
        1: struct.pack("<BB6x3Q", 1, 3, depth, height, width),  # Its shape.
        3: struct.pack("<3BxI2H4BI", 0x11, 0x20, 31, 4, 0, 32, 23, 8, 0, 23, 127),  # Little-endian float32.
        8: struct.pack("<BB2Q", 3, 1, data_at, data_bytes),  # Where its values are.
    }
    with path.open("wb") as file:
        file.write(superblock + hdf5_object(group).ljust(array_at - group_at, b"\0"))
        file.write(hdf5_object(array).ljust(data_at - array_at, b"\0"))
        file.writelines(as_float32(slices))


def hdf5_object(messages: dict[int, bytes]) -> bytes:
    """Build the header of an HDF5 group or array from its messages, which are given by their type."""
    body = b""
    for message_type, data in messages.items():
        padded = data + bytes(-len(data) % 8)
        body += struct.pack("<HH4x", message_type, len(padded)) + padded
    return struct.pack("<BxHII4x", 1, len(messages), 1, len(body)) + body


def main(folder: str = "run") -> None:
    cases = json.loads(Path(__file__).with_name("manifest.json").read_bytes())["manifest"]["cases"]
    writers = {"volume": (".nii.gz", write_nifti), "png": (".png", write_png), "hdf5": (".h5", write_hdf5)}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for case in cases:
        grid = case["details"]
        extension, write = writers[grid["format"]]
        write(Path(folder, case["id"] + extension), grid, predict(case["id"], grid["shape"]))
    print(f"Wrote {len(cases)} images into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
