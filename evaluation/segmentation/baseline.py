"""Write a valid segmentation submission into the folder `run`, or the one that you name.

The script needs only Python. It draws one box per case, so it scores next to nothing. With a model of your
own, save each prediction on its scan's grid:

    scan = nibabel.load(f"images/{case}.nii.gz")
    nibabel.save(nibabel.Nifti1Image(labels.astype("uint8"), scan.affine), f"run/{case}.nii.gz")
"""

from __future__ import annotations

import gzip
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path


def predict(shape: list[int], label: int) -> Iterator[bytes]:
    """Yield each slice of a label map with one box in the middle, as 16-bit labels with x varying fastest."""
    nx, ny, nz = shape
    margin, blank = bytes(2 * (nx // 3)), bytes(2 * nx * (ny // 3))
    row = margin + struct.pack("<H", label) * (nx - 2 * (nx // 3)) + margin
    box = blank + row * (ny - 2 * (ny // 3)) + blank
    for z in range(nz):
        yield box if nz // 3 <= z < nz - nz // 3 else bytes(len(box))


def header(shape: list[int], spacing_mm: list[float], affine: list[list[float]] | None) -> bytes:
    """Build a NIfTI-1 header for a label map with the scan's shape, spacing and affine."""
    data = bytearray(352)
    struct.pack_into("<i", data, 0, 348)
    struct.pack_into("<8h", data, 40, 3, *shape, 1, 1, 1, 1)
    struct.pack_into("<2h", data, 70, 512, 16)  # Unsigned, 16 bits.
    struct.pack_into("<4f", data, 76, 1, *spacing_mm)
    struct.pack_into("<f", data, 108, len(data))  # Where the voxels begin.
    if affine is not None:
        struct.pack_into("<h", data, 254, 1)
        struct.pack_into("<12f", data, 280, *(value for row in affine[:3] for value in row))
    data[344:348] = b"n+1\0"
    return bytes(data)


def main(folder: str = "run") -> None:
    manifest = json.loads(Path(__file__).with_name("manifest.json").read_bytes())["manifest"]
    label = manifest["details"]["organs"][0]["label"]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for case in manifest["cases"]:
        with gzip.GzipFile(Path(folder, f"{case['id']}.nii.gz"), "wb", compresslevel=1, mtime=0) as file:
            grid = case["details"]
            file.write(header(grid["shape"], grid["spacing_mm"], grid["affine"]))
            file.writelines(predict(grid["shape"], label))
    print(f"Wrote {len(manifest['cases'])} label maps into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
