"""Write a valid segmentation submission into the folder `run`, or the one that you name.

The script needs only Python. It draws one box per case, so it scores next to nothing. With a model of your
own, save each prediction on its scan's grid. For NIfTI:

    scan = nibabel.load(scan_path)
    nibabel.save(nibabel.Nifti1Image(labels.astype("uint8"), scan.affine), f"run/{case}.nii.gz")

For MetaImage and NRRD:

    prediction = SimpleITK.GetImageFromArray(labels.astype("uint8"))
    prediction.CopyInformation(SimpleITK.ReadImage(scan_path))
    SimpleITK.WriteImage(prediction, f"run/{case}.mha", useCompression=True)

For a binary mask in PNG:

    PIL.Image.fromarray(mask.astype("uint8") * 255).save(f"run/{case}.png")
"""

from __future__ import annotations

import gzip
import json
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

EXTENSIONS = {"nifti": ".nii.gz", "metaimage": ".mha", "nrrd": ".nrrd", "png": ".png", "jpeg": ".png"}


def predict(shape: list[int], voxel: bytes) -> Iterator[bytes]:
    """Yield each slice of a label map with one box of `voxel` in the middle, with x varying fastest."""
    nx, ny, nz = shape
    margin, blank = bytes(len(voxel) * (nx // 3)), bytes(len(voxel) * nx * (ny // 3))
    row = margin + voxel * (nx - 2 * (nx // 3)) + margin
    box = blank + row * (ny - 2 * (ny // 3)) + blank
    for z in range(nz):
        yield box if nz // 3 <= z < nz - nz // 3 else bytes(len(box))


def write_volume(path: Path, grid: dict[str, Any], slices: Iterable[bytes]) -> None:
    """Write slices of little-endian 16-bit labels as NIfTI, MetaImage or NRRD, by the path's extension.

    `grid` is a case's `details` from the manifest.
    """
    shape = grid["shape"][:2] if grid.get("is_2d") else grid["shape"]
    spacing_mm, affine = grid["spacing_mm"][: len(shape)], grid["affine"]
    if path.suffix == ".mha":
        packer = zlib.compressobj(1)
        data = b"".join(map(packer.compress, slices)) + packer.flush()
        path.write_bytes(metaimage_header(shape, spacing_mm, affine, len(data)) + data)
        return
    with path.open("wb") as file:
        if path.suffix == ".nrrd":
            file.write(nrrd_header(shape, spacing_mm, affine))
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            if path.suffix == ".gz":
                packed.write(nifti_header(shape, spacing_mm, affine))
            packed.writelines(slices)


def nifti_header(shape: list[int], spacing_mm: list[float], affine: list[list[float]] | None) -> bytes:
    """Build a NIfTI-1 header for a label map with the scan's shape, spacing and affine."""
    data = bytearray(352)
    struct.pack_into("<i", data, 0, 348)
    struct.pack_into("<8h", data, 40, len(shape), *shape, *[1] * (7 - len(shape)))
    struct.pack_into("<2h", data, 70, 512, 16)  # Unsigned, 16 bits.
    struct.pack_into("<4f", data, 76, 1, *[*spacing_mm, 1][:3])
    struct.pack_into("<f", data, 108, len(data))  # Where the voxels begin.
    if affine is not None:
        struct.pack_into("<h", data, 254, 1)
        struct.pack_into("<12f", data, 280, *(value for row in affine[:3] for value in row))
    data[344:348] = b"n+1\0"
    return bytes(data)


def metaimage_header(
    shape: list[int], spacing_mm: list[float], affine: list[list[float]] | None, data_bytes: int
) -> bytes:
    """Build a MetaImage header for a label map with the scan's shape, spacing and affine."""
    lines = ["ObjectType = Image", f"NDims = {len(shape)}", "BinaryData = True"]
    lines += ["BinaryDataByteOrderMSB = False", "CompressedData = True", f"CompressedDataSize = {data_bytes}"]
    if affine is not None:
        *steps, origin = lps_columns(affine, len(shape), len(shape))
        directions = [value / spacing_mm[axis] for axis, step in enumerate(steps) for value in step]
        lines += [f"TransformMatrix = {joined(directions)}", f"Offset = {joined(origin)}"]
    lines += [f"ElementSpacing = {joined(spacing_mm)}", f"DimSize = {joined(shape)}"]
    return "\n".join([*lines, "ElementType = MET_USHORT", "ElementDataFile = LOCAL", ""]).encode()


def nrrd_header(shape: list[int], spacing_mm: list[float], affine: list[list[float]] | None) -> bytes:
    """Build a NRRD header for a label map with the scan's shape, spacing and affine."""
    lines = ["NRRD0004", "type: unsigned short", f"dimension: {len(shape)}", f"sizes: {joined(shape)}"]
    if affine is None:
        lines.append(f"spacings: {joined(spacing_mm)}")
    else:
        is_flat = len(shape) == 2 and not any(affine[2][column] for column in (0, 1, 3))
        columns = lps_columns(affine, len(shape), 2 if is_flat else 3)
        *steps, origin = (f"({joined(column, ',')})" for column in columns)
        lines.append("space dimension: 2" if is_flat else "space: left-posterior-superior")
        lines += [f"space directions: {joined(steps)}", f"space origin: {origin}"]
    return "\n".join([*lines, "endian: little", "encoding: gzip", "", ""]).encode()


def lps_columns(affine: list[list[float]], axes: int, coordinates: int) -> list[list[float]]:
    """Return the step along each axis and then the origin, turned from the manifest's RAS into LPS."""
    signs = (-1, -1, 1)
    return [[signs[row] * affine[row][column] for row in range(coordinates)] for column in (*range(axes), 3)]


def joined(values: Iterable[object], separator: str = " ") -> str:
    return separator.join(map(str, values))


def write_png(path: Path, shape: list[int], pixels: bytes) -> None:
    """Write rows of 8-bit or big-endian 16-bit values as a grey PNG."""
    width, height, _ = shape
    row_bytes = len(pixels) // height
    rows = b"".join(b"\0" + pixels[start : start + row_bytes] for start in range(0, len(pixels), row_bytes))
    header = struct.pack(">IIBBBBB", width, height, 8 * row_bytes // width, 0, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"):
            file.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))


def main(folder: str = "run") -> None:
    rules = json.loads(Path(__file__).with_name("manifest.json").read_bytes())
    manifest = rules["manifest"]
    label = manifest["details"]["organs"][0]["label"]
    # With a threshold, only bright pixels are foreground.
    pixel = label if rules["settings"].get("png_threshold") is None else 255
    Path(folder).mkdir(parents=True, exist_ok=True)
    for case in manifest["cases"]:
        grid = case["details"]
        path = Path(folder, case["id"] + EXTENSIONS[grid.get("format", "nifti")])
        if path.suffix == ".png":
            [pixels] = predict(grid["shape"], struct.pack("B" if pixel < 256 else ">H", pixel))
            write_png(path, grid["shape"], pixels)
        else:
            write_volume(path, grid, predict(grid["shape"], struct.pack("<H", label)))
    print(f"Wrote {len(manifest['cases'])} label maps into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
