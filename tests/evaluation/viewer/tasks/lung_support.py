"""Tiny studies for the lung tasks' scoring, and nodules measured from packed pixels alone."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

from evaluation.viewer.generator.exams import item
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from tests.evaluation.viewer import support


def stack(series, count):
    """Of 100 by 100 pixels of 0.5 mm, 2 mm apart."""
    tags = {
        "SOPClassUID": "1.2.840.10008.5.1.4.1.1.2",
        "SeriesInstanceUID": f"1.{series}",
        "FrameOfReferenceUID": f"2.{series}",
        "SeriesNumber": series,
        "Rows": 100,
        "Columns": 100,
        "PixelSpacing": [0.5, 0.5],
        "SliceThickness": 2,
        "PhotometricInterpretation": "MONOCHROME2",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    return [
        Image(
            f"{series}-{n}.dcm",
            item(
                **tags,
                SOPInstanceUID=f"1.{series}.{n}",
                InstanceNumber=n,
                ImagePositionPatient=[0, 0, -2 * n],
            ),
            lambda: np.zeros((100, 100)),
        )
        for n in range(1, count + 1)
    ]


def block(images, first, last, left, top):
    """20 pixels square, on these slices."""
    voxels = np.zeros((len(images), 100, 100), bool)
    voxels[first - 1 : last, top : top + 20, left : left + 20] = True
    return Mask.from_images(images, voxels)


def line(x, y, millimetres, degrees=0):
    """About this middle."""
    dx, dy = (millimetres * way(math.radians(degrees)) for way in (math.cos, math.sin))
    return Shape("line", ((x - dx, y - dy), (x + dx, y + dy)))


def moved_to(generated, other):
    """One seed's shapes, on the same slices of another's first series."""
    images = other.study.series(getattr(other.ground_truth, other.ground_truth.SERIES[0]))
    return {images[min(image.number, len(images)) - 1]: shapes for image, shapes in generated.drawn.items()}


def hounsfield(image):
    dataset = support.packed(image)
    return dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)


def diameters(hu, row, column, threshold, spacing, blur=0):
    """Of what is above the threshold around this pixel: the longest, and the widest across that."""
    steps = np.arange(-28, 28, 0.2) / spacing
    places = np.meshgrid(row + steps, column + steps, indexing="ij")
    fine = ndimage.map_coordinates(ndimage.gaussian_filter(hu, blur), places, order=1)
    labels, _ = ndimage.label(ndimage.binary_opening(fine > threshold, iterations=4))
    if not (label := labels[140, 140]):
        return 0, 0
    rim = 0.2 * np.argwhere((labels == label) & ~ndimage.binary_erosion(labels == label))
    first, second = (rim[ends[pdist(rim).argmax()]] for ends in np.triu_indices(len(rim), 1))
    long = np.linalg.norm(second - first)
    return long + 0.1, np.ptp(rim @ ((second - first)[::-1] * (1, -1) / long)) + 0.1
