"""Write a valid sample submission in the ground truth's format, from each case's published grid alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from numpy.typing import NDArray
from PIL import Image
from zlib_ng import gzip_ng

from evaluation.common.grids import Grid
from evaluation.contract import Manifest
from evaluation.segmentation import baseline
from evaluation.segmentation.files.formats import Format, format_of_case, prediction_name
from evaluation.segmentation.files.settings import FileSettings


def write_sample(
    manifest: Manifest, labels_to_draw: Sequence[int], settings: FileSettings, folder: Path
) -> None:
    """Write a sample label map for each case: a box in the middle, with a stripe for each label."""
    for case in manifest.cases:
        grid, file_format, path = Grid.of(case), format_of_case(case), folder / prediction_name(case)
        is_binary = file_format.is_picture and (
            settings.png_threshold is not None or len(labels_to_draw) == 1
        )
        labels = np.array([255] if is_binary else labels_to_draw)
        if file_format.is_picture:
            Image.fromarray(next(_slices(grid, labels.astype(_smallest_type(labels))))).save(path)
        elif file_format == Format.NIFTI:
            _write_nifti(path, grid, labels.astype(_smallest_type(labels)))
        else:
            slices = (each.tobytes() for each in _slices(grid, labels.astype("<u2")))
            baseline.write_volume(path, dict(case.details), slices)


def _smallest_type(labels: NDArray[np.integer]) -> type[np.integer]:
    return np.uint8 if labels.max() < 256 else np.uint16


def _slices(grid: Grid, labels: NDArray[np.integer]) -> Iterator[NDArray[np.integer]]:
    """Yield each slice of the sample, by y and x."""
    nx, ny, nz = grid.shape
    empty = np.zeros((ny, nx), labels.dtype)
    striped = empty.copy()
    box = striped[ny // 4 : ny - ny // 4, nx // 4 : nx - nx // 4]
    box[:] = labels[np.arange(box.shape[1]) * len(labels) // box.shape[1]]
    for z in range(nz):
        yield striped if nz // 4 <= z < nz - nz // 4 else empty


def _write_nifti(path: Path, grid: Grid, labels: NDArray[np.integer]) -> None:
    rank = 2 if grid.is_2d else 3
    header = Nifti1Header()
    header.set_data_shape(grid.shape[:rank])
    header.set_data_dtype(labels.dtype)
    header.set_zooms(grid.spacing_mm[:rank])
    if grid.affine is not None:
        header.set_sform(grid.affine, code="scanner")
    with gzip_ng.GzipFile(path, "wb", mtime=0) as file:
        header.write_to(file)
        for each in _slices(grid, labels):
            file.write(each.tobytes())
