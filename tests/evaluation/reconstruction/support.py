"""Build the files of reconstruction tasks, and state the presets' rules with plain scikit-image."""

import io

import h5py
import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from tests.support.files import gz, nifti

# The grid on which the official scorers gave the known values, by slice, row and column.
_I, _J, _K = np.indices((8, 12, 12))
TRUE = ((7 * _I + 3 * _J**2 + 11 * _K) % 50).astype(float)
PREDICTED = TRUE + (_I + 2 * _J + _K) % 5 - 2
MASK = (_J >= 4).astype(np.uint8)


def volume(slices, affine=None):
    """Return a .nii.gz file of an array whose axes are slice, row and column."""
    return gz(nifti(slices.T, affine))


def hdf5(attributes=None, options=None, **arrays):
    """Return an HDF5 file. A value is an array, a link, or a function that adds the entry to the file."""
    out = io.BytesIO()
    with h5py.File(out, "w") as file:
        file.attrs.update(attributes or {})
        for key, value in arrays.items():
            if callable(value):
                value(file, key)
            elif isinstance(value, np.ndarray):
                file.create_dataset(key, data=value, **options or {})
            else:
                file[key] = value
    return out.getvalue()


def plain(true, predicted, data_range, **options):
    """Compute the default metrics with scikit-image and NumPy."""
    true, predicted = true.astype(float), predicted.astype(float)
    return {
        "ssim": structural_similarity(true, predicted, data_range=data_range, **options),
        "psnr": peak_signal_noise_ratio(true, predicted, data_range=data_range),
        "mae": np.abs(true - predicted).mean(),
    }


def by_synthrad_rules(true, predicted, mask):
    inside = mask > 0
    clipped = [np.clip(image, -1024, 3000) for image in (true, predicted)]
    shifted = [np.where(inside, image + 1024, 0) for image in clipped]
    _, ssim_map = structural_similarity(*shifted, data_range=4024, full=True)
    inner = np.s_[3:-3, 3:-3, 3:-3]
    return {
        "mae": np.abs(true - predicted)[inside].mean(dtype=float),
        "psnr": peak_signal_noise_ratio(clipped[0][inside], clipped[1][inside], data_range=4024),
        "ssim": ssim_map[inner][inside[inner]].mean(dtype=float),
    }


def errors_of(result):
    assert not result.valid
    return [(each.code, each.message) for each in result.problems if each.severity == "error"]
