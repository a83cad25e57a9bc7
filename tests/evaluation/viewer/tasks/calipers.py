"""Tiny studies, oblique planes and lines in millimetres, and a way to measure a lumen from packed pixels."""

import numpy as np
from pydicom.uid import CTImageStorage
from scipy import ndimage

from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.shapes import Shape
from tests.evaluation.viewer import support

_EXAM = Exam(RandomStreams(0, "tiny"), "tiny", "tiny")


def plane(series, number, centre, right=(1, 0, 0), down=(0, 1, 0)):
    """Of 16 pixels of 4 mm each way."""
    return _EXAM.image(
        CTImageStorage,
        series,
        number,
        (16, 16),
        np.uint16,
        lambda: np.zeros((16, 16)),
        FrameOfReferenceUID=_EXAM.frame_of_reference,
        ImagePositionPatient=(centre - 30.0 * np.add(right, down)).tolist(),
        ImageOrientationPatient=[float(each) for each in (*right, *down)],
        PixelSpacing=[4, 4],
        SliceThickness=1,
    )


def line(mm, right=0, down=0, turn=0):
    """Its middle is so many millimetres from its plane's.

    It submissions to the right, or `turn` degrees below.
    """
    middle = 8 + np.array([right, down]) / 4
    half = np.array([np.cos(np.radians(turn)), np.sin(np.radians(turn))]) * mm / 8
    return Shape("line", (tuple(middle - half), tuple(middle + half)))


class Volume:
    """The packed slices from one z to another."""

    def __init__(self, study, low, high):
        files = [support.packed(i) for i in study.images if low <= i.header.ImagePositionPatient[2] <= high]
        self.hu = np.array([file.pixel_array + float(file.RescaleIntercept) for file in files])
        self.origin, second = (np.array(file.ImagePositionPatient, float) for file in files[:2])
        self.steps = np.array([*files[0].PixelSpacing, second[2] - self.origin[2]], float)

    def at(self, positions):
        return ndimage.map_coordinates(self.hu, ((positions - self.origin) / self.steps).T[::-1], order=1).T

    def rim(self, centre, axis, reach, around=50):
        """Where 72 rays last fall to halfway between the lumen and what is `around` it, before they leave."""
        first, second = np.linalg.svd([axis])[2][1:]
        turns, steps = np.radians(np.arange(0, 360, 5))[:, None], np.arange(0, reach, 0.02)
        ways = np.cos(turns) * first + np.sin(turns) * second
        rays = self.at(centre + ways[:, None] * steps[:, None])
        lumen = np.percentile(rays[:, : len(steps) // 3], 75)
        dark = rays < (lumen + around) / 2
        # A leaflet is dark too, but only the wall goes on into fat.
        fat = np.where((rays < 0).any(axis=1), (rays < 0).argmax(axis=1), len(steps))
        ends = [np.flatnonzero(~ray[:stop]).max(initial=0) for ray, stop in zip(dark, fat, strict=True)]
        return centre + ways * steps[ends][:, None]


def longest(rim):
    return np.linalg.norm(rim[:, None] - rim, axis=-1).max()


def ends_of(image, shape):
    """In LPS millimetres, by the packed file's tags."""
    file = support.packed(image)
    axes = np.array(file.ImageOrientationPatient, float).reshape(2, 3) * float(file.PixelSpacing[0])
    return np.array(file.ImagePositionPatient, float) + (np.array(shape.points) - 0.5) @ axes
