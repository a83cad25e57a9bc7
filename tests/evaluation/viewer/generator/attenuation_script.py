"""Solves T19 as a participant would: from the DICOM files alone."""

import math

import numpy as np
from scipy import ndimage


def solve(datasets):
    _, liver, spleen = min((_best_pair(each) for each in datasets), key=lambda found: found[0])
    return {"liver": liver, "spleen": spleen, "difference_hu": liver["mean_hu"] - spleen["mean_hu"]}


def _best_pair(dataset):
    """The most even soft tissue far to the patient's right, and the same to the left and behind."""
    hu = dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)
    spacing = float(dataset.PixelSpacing[0])
    smooth, side = ndimage.gaussian_filter(hu, 2), round(19 / spacing) | 1
    unevenness = ndimage.maximum_filter(smooth, side) - ndimage.minimum_filter(smooth, side)
    unevenness[(smooth < -30) | (smooth > 110)] = np.inf
    rows, columns = np.indices(hu.shape)
    middle = ndimage.center_of_mass(smooth > -300)
    back, left = (rows - middle[0]) * spacing, (columns - middle[1]) * spacing
    total, rois, radius = 0, [], math.sqrt(100 / math.pi) / spacing
    for zone in (left < -50, (left > 55) & (back > 5)):
        row, column = divmod(int(np.where(zone, unevenness, np.inf).argmin()), hu.shape[1])
        total += unevenness[row, column]
        rois.append(
            {
                "slice": int(dataset.InstanceNumber),
                "centre": [column + 0.5, row + 0.5],
                "radius": radius,
                "mean_hu": hu[np.hypot(rows - row, columns - column) <= radius].mean(),
            }
        )
    return total, *rois
