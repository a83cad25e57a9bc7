"""Write a case's scan and label maps as the NIfTI files that the image browser loads.

Each file's header is made from the public grid alone, so no text of an uploaded header reaches a browser.
"""

import gzip
import math
from pathlib import Path
from typing import Literal

import numpy as np

from evaluation.contract import ImageGrid, Scan
from evaluation.intake import Bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import Brief

Layer = Literal["scan", "truth", "prediction"]

MAX_SIDE = 2_048  # Most graphics cards hold no larger 3D texture.
MAX_VOXELS = 200 * 10**6  # The browser needs about 20 bytes for each.
_SCAN_TYPES = (np.uint8, np.int16, np.uint16)  # Other scans are sent as float32.


def fits_browser(grid: ImageGrid) -> bool:
    """Return whether a case is small enough for the image browser, which never reduces an image."""
    return max(grid.shape) <= MAX_SIDE and math.prod(grid.shape) <= MAX_VOXELS


def write_image(brief: Brief, files: Bundle, case_id: str, layer: Layer, target: Path) -> None:
    """Write one image of a case as a .nii.gz file, or raise NoImage.

    `files` is the submission for the layer `prediction`, and otherwise the ground truth.
    """
    verifier, settings = scoring.verifier_of(brief)
    images, manifest = verifier.case_images, brief.manifest
    assert images is not None
    [case] = (each for each in manifest.cases if each.id == case_id)
    if layer == "scan":
        image = _in_browsers_type(images.scan(files, case, manifest, settings))
    else:
        read = images.truth if layer == "truth" else images.prediction
        labels = read(files, case, manifest, settings)
        image = Scan(labels.astype(np.uint8 if labels.max() < 256 else np.uint16, copy=False))
    grid = images.grid(case)
    if image.stored.shape != grid.shape:
        raise RuntimeError(f"The {brief.kind} scoring code (verifier) returned a {layer} of another shape.")
    _write_nifti(image, grid, target)


def _in_browsers_type(scan: Scan) -> Scan:
    """Convert a scan to a data type that WebGL takes, in this machine's byte order. NaN becomes 0."""
    own_type = scan.stored.dtype.type
    if own_type in _SCAN_TYPES:
        return Scan(scan.stored.astype(own_type, copy=False), scan.slope, scan.intercept)
    with np.errstate(over="ignore"):
        values = scan.stored.astype(np.float32)
    return Scan(np.nan_to_num(values, copy=False, posinf=0, neginf=0), scan.slope, scan.intercept)


def _write_nifti(image: Scan, grid: ImageGrid, target: Path) -> None:
    # The web process imports this module, and nibabel would bring SciPy along.
    from nibabel.nifti1 import Nifti1Header

    header = Nifti1Header()
    header.set_data_shape(grid.shape)
    header.set_data_dtype(image.stored.dtype)
    header.set_zooms(grid.spacing_mm)
    header.set_xyzt_units("mm")
    header.set_slope_inter(image.slope, image.intercept)
    # Without an orientation, these signs put x to the right and y downwards, as a picture viewer does.
    as_picture = np.diag([*np.multiply(grid.spacing_mm, (-1, -1, 1)), 1])
    header.set_sform(as_picture if grid.affine is None or grid.is_2d else grid.affine, code="scanner")
    with target.open("wb") as file, gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        header.write_to(stream)
        for z in range(grid.shape[2]):
            stream.write(image.stored[:, :, z].tobytes(order="F"))
