"""Write a valid sample segmentation submission, from each scan's published size and
without the ground truth.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from zlib_ng import gzip_ng

from evaluation.contract import Manifest
from evaluation.segmentation.files.settings import FileSettings
from evaluation.segmentation.volumes.grid import Grid


def write_sample(
    manifest: Manifest, labels_to_draw: Sequence[int], settings: FileSettings, folder: Path
) -> None:
    """Write a sample label map for each case: a box in the middle, with a stripe for each organ."""
    labels = np.array(labels_to_draw)
    for case in manifest.cases:
        grid = Grid.of(case)
        nx, ny, nz = grid.shape
        header = Nifti1Header()
        header.set_data_shape(grid.shape)
        header.set_data_dtype(np.uint8 if labels.max() < 256 else np.uint16)
        header.set_zooms(grid.spacing_mm)
        if grid.affine is not None:
            header.set_sform(grid.affine, code="scanner")
        empty = np.zeros((ny, nx), header.get_data_dtype())
        striped = empty.copy()
        box = striped[ny // 4 : ny - ny // 4, nx // 4 : nx - nx // 4]
        box[:] = labels[np.arange(box.shape[1]) * len(labels) // box.shape[1]]
        with gzip_ng.GzipFile(folder / f"{case.id}.nii.gz", "wb", mtime=0) as file:
            header.write_to(file)
            for z in range(nz):
                file.write((striped if nz // 4 <= z < nz - nz // 4 else empty).tobytes())
