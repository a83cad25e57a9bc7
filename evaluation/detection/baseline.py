"""Write a valid detection submission into the folder `run`, or the one that you name.

The script needs only Python. It gives the same guess for every case, so it scores next to nothing. Call your
own model in the function for this task's type of prediction: `points`, `boxes`, `landmarks` or `write_map`.
"""

from __future__ import annotations

import csv  # noqa: TID251  This script runs without Medalist, and only writes.
import gzip
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def points(manifest: dict[str, Any]) -> Iterator[list[object]]:
    """Yield the header, and a row for each mark. A scan may have none, or many."""
    axes = manifest["details"]["axes"]
    yield ["image_id", *axes, "score"]
    for case in manifest["ids"]:
        yield [case, *[0] * len(axes), 0.5]


def boxes(manifest: dict[str, Any]) -> Iterator[list[object]]:
    """Yield the header, and a row for each box. An image may have none, or many."""
    yield ["image_id", "class_id", "score", "x_min", "y_min", "x_max", "y_max"]
    for case in manifest["ids"]:
        yield [case, manifest["details"]["class_ids"][0], 0.5, 100, 100, 200, 200]


def landmarks(manifest: dict[str, Any]) -> Iterator[list[object]]:
    """Yield the header, and a row for every landmark in every image."""
    axes = manifest["details"]["axes"]
    yield ["image_id", "landmark", *axes]
    for case in manifest["ids"]:
        for landmark in manifest["details"]["landmarks"]:
            yield [case, landmark, *[100] * len(axes)]


def write_map(path: Path, grid: dict[str, Any]) -> None:
    """Write a detection map as NIfTI, with one candidate: the middle voxel, with the score 0.5.

    With a model of your own, save each map on its scan's grid:

        nibabel.save(nibabel.Nifti1Image(scores.astype("float32"), nibabel.load(scan).affine), path)
    """
    nx, ny, nz = grid["shape"]
    header = bytearray(352)
    struct.pack_into("<i36x8h", header, 0, 348, 2 if grid.get("is_2d") else 3, nx, ny, nz, 1, 1, 1, 1)
    struct.pack_into("<2h2x4f16xf", header, 70, 16, 32, 1, *grid["spacing_mm"], len(header))  # 32-bit floats.
    if grid["affine"] is not None:
        struct.pack_into("<h24x12f", header, 254, 1, *(value for row in grid["affine"][:3] for value in row))
    header[344:348] = b"n+1\0"
    empty, middle = bytes(4 * nx * ny), bytearray(4 * nx * ny)
    struct.pack_into("<f", middle, 4 * (ny // 2 * nx + nx // 2), 0.5)
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        file.write(header)
        file.writelines(middle if z == nz // 2 else empty for z in range(nz))


def write_submission(manifest: dict[str, Any], folder: Path) -> None:
    """Write the files that this task asks for."""
    predictions = manifest["details"]["predictions"]
    if predictions == "maps":
        for case in manifest["cases"]:
            write_map(folder / f"{case['id']}_detection_map.nii.gz", case["details"])
        return
    rows = {"points": points, "boxes": boxes, "landmarks": landmarks}[predictions](manifest)
    with (folder / f"{predictions}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def main(folder: str = "run") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    brief = json.loads(Path(__file__).with_name("manifest.json").read_bytes())
    write_submission(brief["manifest"], Path(folder))
    print(f"Wrote a submission into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
