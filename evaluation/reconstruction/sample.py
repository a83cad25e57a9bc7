"""Write a valid sample submission, whose images are all zero, from each case's published grid alone."""

from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from PIL import Image
from zlib_ng import gzip_ng

from evaluation.common.grids import Grid
from evaluation.contract import Manifest
from evaluation.reconstruction.filenames import Family, family_of_case, prediction_name
from evaluation.reconstruction.reading import PREDICTION_DATASET


def write_sample(manifest: Manifest, folder: Path) -> None:
    for case in manifest.cases:
        grid, path = Grid.of(case), folder / prediction_name(case)
        match family_of_case(case):
            case Family.PNG:
                Image.new("L" if case.details["bits"] == 8 else "I;16", grid.shape[:2]).save(path)
            case Family.HDF5:
                _write_hdf5(path, grid)
            case Family.VOLUME:
                _write_nifti(path, grid)


def _write_hdf5(path: Path, grid: Grid) -> None:
    import h5py

    zeros = np.zeros(grid.shape[1::-1] if grid.is_2d else grid.shape[::-1], np.float32)
    with h5py.File(path, "w") as file:
        file.create_dataset(PREDICTION_DATASET, data=zeros, compression="gzip", track_times=False)


def _write_nifti(path: Path, grid: Grid) -> None:
    axes = 2 if grid.is_2d else 3
    header = Nifti1Header()
    header.set_data_dtype(np.uint8)  # The smallest type keeps the starter kit small.
    header.set_data_shape(grid.shape[:axes])
    header.set_zooms(grid.spacing_mm[:axes])
    if grid.affine is not None:
        header.set_sform(grid.affine, code="scanner")
    width, height, slices = grid.shape
    with gzip_ng.GzipFile(path, "wb", mtime=0) as file:
        header.write_to(file)
        file.writelines([bytes(width * height)] * slices)
