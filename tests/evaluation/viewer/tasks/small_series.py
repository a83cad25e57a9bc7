"""Small axial series made by hand, and regions found from the packed pixels alone."""

import numpy as np
from scipy import ndimage

from evaluation.viewer.generator.exams import item
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image


def series(number, count, *, spacing=1, step=-5, top=0, value=0):
    """Even slices of 64 by 64 pixels."""
    return [
        Image(
            f"{number}-{n}.dcm",
            item(
                SOPClassUID="1.2.840.10008.5.1.4.1.1.2",
                SOPInstanceUID=f"1.{number}.{n}",
                SeriesInstanceUID=f"1.{number}",
                SeriesNumber=number,
                InstanceNumber=n,
                Rows=64,
                Columns=64,
                PixelSpacing=[spacing, spacing],
                SliceThickness=abs(step),
                PhotometricInterpretation="MONOCHROME2",
                ImagePositionPatient=[-7 * number, -30, top + step * n],
                ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            ),
            lambda: np.full((64, 64), value),
        )
        for n in range(1, count + 1)
    ]


def block(images, place):
    """`place` indexes slices, rows and columns."""
    voxels = np.zeros((len(images), 64, 64), bool)
    voxels[place] = True
    return Mask.from_images(images, voxels)


def hounsfield(dataset):
    return dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)


def piece(pixels, place):
    """The connected pixels around this index, with their holes filled."""
    labels, _ = ndimage.label(pixels)
    assert labels[place]
    return ndimage.binary_fill_holes(labels == labels[place])
