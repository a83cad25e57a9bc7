"""Predictions for two real KiTS23 cases, and what the challenge's own scorer gives for them."""

from functools import cache

import nibabel as nib
import numpy as np

from tests.support.data import real_data
from tests.support.files import gz, nifti

# Dice and NSD of the kidney with its masses, of the masses, and of the tumour.
OFFICIAL = {
    "case_00061": [(0.952937900, 0.853125359), (0.945170940, 0.854007310), (0.945170940, 0.854007310)],
    "case_00110": [(0.938730723, 0.856911537), (0.912158495, 0.860319188), (0.804400350, 0.650868486)],
}


@cache
def shifted_predictions():
    """Return each ground truth moved by two voxels, with its cysts called tumours."""
    files = {}
    for case in OFFICIAL:
        image = nib.load(real_data(f"challenges/kits23/{case}/segmentation.nii.gz"))
        labels = np.minimum(np.roll(np.asarray(image.dataobj).astype(np.uint8), 2, axis=1), 2)
        files[f"{case}.nii.gz"] = gz(nifti(labels, image.affine))
    return files
