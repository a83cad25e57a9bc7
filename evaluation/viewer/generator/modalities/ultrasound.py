"""Simulate a curved ultrasound probe, which turns echoes and attenuation along its beams into a picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Field = NDArray[np.floating]  # A value for each sample of each beam.
SIZE = 480, 640
TOP, _DEPTH_PIXELS = 24, 440  # The row of the probe's face, and how many rows the beams reach below it.
_RADIUS_MM, _HALF_ANGLE, _BEAMS = 50.0, 0.62, 224
_RANGE_DB = 52


@dataclass(frozen=True)
class Probe:
    """A curved ultrasound probe. Positions are in mm from the middle of its face: x across, and y down."""

    depth_mm: float

    @property
    def pixel_mm(self) -> float:
        return self.depth_mm / _DEPTH_PIXELS

    def to_pixel(self, x: float, y: float) -> tuple[float, float]:
        return round(SIZE[1] / 2 + x / self.pixel_mm, 2), round(TOP + y / self.pixel_mm, 2)

    def half_width(self, y: float) -> float:
        """Return the distance in mm from the middle of the ultrasound sector to its nearest edge, at depth
        `y`.
        """
        return float((_RADIUS_MM + y) * np.sin(_HALF_ANGLE))

    @cached_property
    def angle(self) -> Field:
        return np.linspace(-_HALF_ANGLE, _HALF_ANGLE, _BEAMS, dtype=np.float32)[None]

    @cached_property
    def along(self) -> Field:
        """Return the distance from the probe's face of each sample along an ultrasound
        beam, in millimetres.
        """
        return np.arange(_DEPTH_PIXELS + 1, dtype=np.float32)[:, None] * self.pixel_mm

    @cached_property
    def places(self) -> tuple[Field, Field]:
        reach = _RADIUS_MM + self.along
        return reach * np.sin(self.angle), reach * np.cos(self.angle) - _RADIUS_MM

    def scatterers(self, rng: np.random.Generator) -> Field:
        """Return the real and imaginary parts of random speckle, whose grains are wider than deep."""
        noise = rng.standard_normal((2, _DEPTH_PIXELS + 1, _BEAMS), np.float32)
        noise = ndimage.gaussian_filter(noise, (0, 0.95, 1.15), truncate=2.5)
        return np.asarray(noise / noise.std())

    def picture(self, diffuse: Field, mirrored: Field, loss: Field, scatterers: Field) -> NDArray[np.uint8]:
        """Form an 8-bit ultrasound frame from diffuse and specular echo amplitudes, where 1 is white.

        `loss` is the attenuation per millimetre, beyond what the gain compensates for.
        """
        speckle = np.sqrt(scatterers[0] ** 2 + scatterers[1] ** 2) / 1.25
        echo = diffuse * (0.08 + 0.92 * speckle) + mirrored * (0.4 + 0.6 * speckle)
        shadow = ndimage.uniform_filter1d(np.exp(-np.cumsum(loss, axis=0) * self.pixel_mm), 5, axis=1)
        echo = ndimage.gaussian_filter(echo * shadow, (0.45, 0.6), truncate=2.5)
        floor = (0.002 + 0.003 * self.along / self.depth_mm) * speckle[::-1]
        grey = np.clip(1 + 20 * np.log10(echo + floor + 1e-5) / _RANGE_DB, 0, 1) ** 1.6
        return self._scan_convert(255 * grey.ravel())

    def _scan_convert(self, grey: Field) -> NDArray[np.uint8]:
        inside, first, down, across = self._lookup
        upper = grey[first] * (1 - across) + grey[first + 1] * across
        lower = grey[first + _BEAMS] * (1 - across) + grey[first + _BEAMS + 1] * across
        picture = np.zeros(SIZE, np.uint8)
        picture[inside] = upper * (1 - down) + lower * down + 0.5
        for cm in range(int(self.depth_mm / 10) + 1):  # The ruler.
            row = int(TOP + 10 * cm / self.pixel_mm)
            picture[row, -16 if cm % 5 == 0 else -11 : -6] = 200
        return picture

    @cached_property
    def _lookup(self) -> tuple[NDArray[np.bool_], NDArray[np.intp], Field, Field]:
        rows, columns = np.indices(SIZE) + 0.5
        x = (columns - SIZE[1] / 2) * self.pixel_mm
        y = (rows - TOP) * self.pixel_mm + _RADIUS_MM
        sample = (np.hypot(x, y) - _RADIUS_MM) / self.pixel_mm
        beam = (np.arctan2(x, y) / _HALF_ANGLE + 1) / 2 * (_BEAMS - 1)
        inside = (sample >= 0) & (sample < _DEPTH_PIXELS) & (beam >= 0) & (beam < _BEAMS - 1)
        inside &= abs(columns - SIZE[1] / 2) < SIZE[1] / 2 - 20
        (down, row), (across, column) = np.modf(sample[inside]), np.modf(beam[inside])
        first = (row * _BEAMS + column).astype(np.intp)
        return inside, first, down.astype(np.float32), across.astype(np.float32)
