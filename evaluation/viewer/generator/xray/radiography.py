"""Simulate radiographs: add up shadows on a 2D film, and turn the result into a DICOM DX image.

Positions are in millimetres, with x toward the patient's left and y toward the feet.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image as Pillow
from PIL import ImageDraw
from pydicom.uid import DigitalXRayImageStorageForPresentation
from scipy import interpolate, ndimage

from evaluation.viewer.generator.exams import Exam, item
from evaluation.viewer.imaging.study import Image

Layer = NDArray[np.floating]
Curve = NDArray[np.float64]  # One row of x and y for each point.
Patch = tuple[slice, slice]
_WHITE = 4_095
_REGIONS = {"CHEST": ("816094009", "Chest"), "SPINE": ("421060004", "Spine")}


def curve(points: ArrayLike, count: int = 60, *, closed: bool = False) -> Curve:
    """Return `count` points along a smooth spline through the given points."""
    knots = np.array(points, np.float64)
    knots = np.vstack([knots, knots[:1]]) if closed else knots
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(knots, axis=0), axis=1) ** 0.5)]
    spline = interpolate.CubicSpline(along, knots, bc_type="periodic" if closed else "natural")
    return np.asarray(spline(np.linspace(0, along[-1], count)))


@dataclass(frozen=True)
class Film:
    """The pixel grid of a radiograph, with methods to draw and blur layers of shadow on it."""

    size: tuple[int, int]  # Rows and columns.
    pitch: float
    corner: tuple[float, float]

    def pixels(self, points: ArrayLike) -> Curve:
        """Convert positions in millimetres to the film's pixel coordinates."""
        return np.asarray((np.asarray(points, np.float64) - self.corner) / self.pitch)

    def blank(self) -> Layer:
        return np.zeros(self.size, np.float32)

    def around(self, points: Curve, margin: float) -> tuple[Patch, Layer, Layer]:
        """Return the patch of pixels within `margin` mm of some points, with the x and y of the pixels'
        centres.
        """
        ends = self.pixels([points.min(axis=0) - margin, points.max(axis=0) + margin]).astype(int)
        (left, top), (right, bottom) = np.clip(ends, 0, self.size[::-1]).tolist()
        x, y = self.axes
        return (slice(top, bottom), slice(left, right)), x[:, left:right], y[top:bottom]

    @cached_property
    def axes(self) -> tuple[Layer, Layer]:
        y, x = ((np.arange(count, dtype=np.float32) + 0.5) * self.pitch for count in self.size)
        return x[None] + self.corner[0], y[:, None] + self.corner[1]

    def fill(self, *outlines: Curve, edge: float = 0.5) -> Layer:
        """Return a layer that is 1 inside the outlines and 0 outside, with edges blurred over `edge` mm."""
        sheet = Pillow.new("L", (2 * self.size[1], 2 * self.size[0]))
        for outline in outlines:
            ImageDraw.Draw(sheet).polygon((2 * self.pixels(outline)).ravel().tolist(), 255)
        return self.blur(np.asarray(sheet.reduce(2), np.float32) / 255, edge)

    def strokes(self, lines: Iterable[tuple[Curve, float]]) -> Layer:
        """Return a layer of lines, each up to 16 mm wide. A wider line casts a denser shadow."""
        sheet = Pillow.new("L", (2 * self.size[1], 2 * self.size[0]))
        pen = ImageDraw.Draw(sheet)
        for points, width in sorted(lines, key=lambda line: line[1]):
            path = (2 * self.pixels(points)).ravel().tolist()
            pen.line(path, round(15 * width), round(2 * width / self.pitch))
        return np.asarray(sheet.reduce(2), np.float32) / 15

    def blur(self, layer: Layer, reach: float) -> Layer:
        """Blur a layer with a Gaussian of `reach` millimetres.

        For speed, a wide blur uses a coarser grid, and a narrow blur covers only the area that is not zero.
        """
        sigma = reach / self.pitch
        if (step := int(sigma / 1.2)) > 1:
            coarse = np.asarray(Pillow.fromarray(layer).reduce(step))
            return self._enlarge(ndimage.gaussian_filter(coarse, sigma / step, mode="nearest"), step)
        blurred, radius = self.blank(), round(2.2 * sigma)
        rows, columns = (np.flatnonzero(layer.any(axis=axis)) for axis in (1, 0))
        if rows.size:
            patch = tuple(slice(max(at[0] - radius, 0), at[-1] + radius + 1) for at in (rows, columns))
            blurred[patch] = ndimage.gaussian_filter(layer[patch], sigma, radius=radius)
        return blurred

    def rounded(self, inside: Layer, reach: float) -> Layer:
        """Estimate a body's thickness from its silhouette: 0 at the edge, rising to 1 about `reach` mm
        inward.
        """
        return np.asarray(inside * np.sqrt(np.clip(2 * self.blur(inside, reach) - 0.9, 0, 1)))

    def mottle(self, rng: np.random.Generator, grain: float) -> Layer:
        """Return a layer of smooth random noise, with a grain size of about `grain` millimetres."""
        step = max(1, round(grain / self.pitch))
        coarse = rng.standard_normal([side // step + 1 for side in self.size], np.float32)
        return self._enlarge(coarse, step)

    def shaft(self, onto: Layer, path: Curve, radii: ArrayLike, densities: ArrayLike) -> None:
        """Add a long bone with two bright cortical edges to a layer.

        Radii and densities vary along `path`.
        """
        radius, density = (_spread(values, len(path)) for values in (radii, densities))
        whole, x, y = self.around(path, max(radius) + 2)
        nearest = np.full((y.size, x.size), 9, np.float32)
        weight = np.zeros_like(nearest)
        for at, ((ax, ay), (dx, dy)) in enumerate(
            zip(path.tolist(), np.diff(path, axis=0).tolist(), strict=False)
        ):
            patch, x, y = self.around(path[at : at + 2], radius[at] + 1.5)
            share = np.clip(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy), 0, 1)
            away = np.hypot(x - ax - share * dx, y - ay - share * dy)
            away /= radius[at] + share * (radius[at + 1] - radius[at])
            part = tuple(
                slice(p.start - w.start, p.stop - w.start) for p, w in zip(patch, whole, strict=True)
            )
            nearer = away < nearest[part]
            np.copyto(nearest[part], away, where=nearer)
            np.copyto(weight[part], density[at] + share * (density[at + 1] - density[at]), where=nearer)
        onto[whole] += weight * np.interp(nearest, (0, 0.55, 0.8, 0.95, 1.12), (0.72, 0.8, 1.1, 0.8, 0))

    def expose(self, rng: np.random.Generator, shadow: Layer, *, flatten: float) -> NDArray[np.uint16]:
        """Turn an X-ray attenuation image into 12-bit detector pixels, with scatter, quantum noise and an "L"
        side marker.

        `flatten` reduces the contrast between thick and thin body parts, as manufacturers' processing does.
        """
        primary = np.exp(-shadow, dtype=np.float32)
        dose = primary + 0.10 * self.blur(primary, 30) + 0.004
        dose += 0.003 * np.sqrt(dose) * rng.standard_normal(self.size, np.float32)
        seen = -np.log(np.maximum(dose, 1e-3))
        seen -= flatten * self.blur(seen, 16) * np.clip(shadow, 0, 1)
        levels = np.clip((seen + 0.15) / (np.percentile(seen[::4, ::4], 99.8) + 0.3), 0, 1) ** 1.35
        levels[32:64, -80:-75] = levels[59:64, -80:-60] = 1  # The letter L.
        return np.asarray(np.rint(_WHITE * levels), np.uint16)

    def _enlarge(self, coarse: Layer, step: int) -> Layer:
        rows, columns = self.size
        part = (0, 0, columns / step, rows / step)
        return np.array(Pillow.fromarray(coarse).resize((columns, rows), Pillow.Resampling.BILINEAR, part))


def _spread(values: ArrayLike, count: int) -> list[float]:
    given = np.atleast_1d(np.asarray(values, np.float64))
    return [*np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(given)), given).tolist()]


def for_presentation(exam: Exam) -> dict[str, object]:
    """Return the DICOM tags that every processed 12-bit X-ray image has."""
    return {
        "AcquisitionContextSequence": [],
        "ContentDate": exam.date,
        "ContentTime": "090000",
        "BitsStored": 12,
        "HighBit": 11,
        "PixelIntensityRelationship": "LOG",
        "PixelIntensityRelationshipSign": -1,
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "US",
        "PresentationLUTShape": "IDENTITY",
        "LossyImageCompression": "00",
        "BurnedInAnnotation": "NO",
    }


def radiograph(exam: Exam, film: Film, part: str, draw: Callable[[], NDArray[np.number]]) -> Image:
    """Create the DICOM image of a standing PA radiograph, displayed as if facing the patient."""
    code, meaning = _REGIONS[part]
    return exam.image(
        DigitalXRayImageStorageForPresentation,
        1,
        1,
        film.size,
        np.uint16,
        draw,
        Modality="DX",
        SeriesDescription=f"{meaning} PA standing",
        ImageType=["ORIGINAL", "PRIMARY"],
        PresentationIntentType="FOR PRESENTATION",
        BodyPartExamined=part,
        AnatomicRegionSequence=[item(CodeValue=code, CodingSchemeDesignator="SCT", CodeMeaning=meaning)],
        ImageLaterality="U",
        PatientOrientation=["L", "F"],
        PositionerType="COLUMN",
        DetectorType="SCINTILLATOR",
        ImagerPixelSpacing=[film.pitch, film.pitch],
        **for_presentation(exam),
        WindowCenter=2_048,
        WindowWidth=4_096,
    )
