"""Draw a compressed breast for one mammogram view.

Positions are in millimetres, with x running out from the chest wall and y down. The top of the film is
lateral on the CC view, and toward the armpit on the MLO view.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image as Pillow
from scipy import fft, ndimage

from evaluation.viewer.generator.xray.radiography import Curve, Film, Layer, curve

FILM = Film((1_600, 1_080), 0.15, (0, 0))
_COARSE = Film((800, 540), 0.3, (0, 0))  # Enough for soft tissue.


@dataclass(frozen=True)
class Density:
    """An oval shadow on a mammogram, such as a mass."""

    centre: Curve
    axes: Curve  # Two rows: half of the long axis, and half of the short axis.


@dataclass(frozen=True)
class Breast:
    """The outline and density of a compressed breast on one mammogram view."""

    depth: float  # From the nipple to the muscle.
    half_width: float
    glands: float  # From 0 for a fatty breast to 1 for a dense one.
    level: float  # The nipple's y.
    tilt: float  # The angle of the muscle's edge and the nipple line, in radians. It is 0 on CC.

    @property
    def nipple(self) -> Curve:
        return np.array([self.depth * math.cos(self.tilt) + (12 if self.tilt else -3), self.level])

    @property
    def directions(self) -> Curve:
        """Return two unit vectors as rows: back along the nipple line, and up at a right angle to it."""
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        return np.array([[-cos, -sin], [sin, -cos]])

    def place(self, back: float, up: float) -> Curve:
        """Convert an offset from the nipple (millimetres toward the chest wall, and upward at a right angle)
        to a position on the simulated mammogram.
        """
        return np.asarray(self.nipple + np.array([back, up]) @ self.directions)

    @property
    def skin(self) -> Curve:
        d, w = self.depth, self.half_width
        front = [(0.2, 0.5), (0.05, 0.24), (0, 0), (0.05, -0.25), (0.2, -0.52)]
        if not self.tilt:
            shares = [(1.2, 1.16), (0.9, 1), (0.5, 0.8), *front, (0.5, -0.82), (0.85, -0.98), (1.2, -1.1)]
            return curve([self.place(back * d, up * w) for back, up in shares], 200)
        shares = [(0.8, 1.9), (0.72, 1.3), (0.5, 0.86), *front, (0.48, -0.8), (0.74, -0.88)]
        points = [self.place(back * d, up * w) for back, up in shares]
        x, y = points[-1]
        # The fold under the breast, and the wall of the belly.
        return curve(np.vstack([points, [(0.4 * x, y + 4), (2, y + 20), (-4, y + 45)]]), 200)

    @property
    def outline(self) -> Curve:
        skin = self.skin
        return np.vstack([(-60, skin[0, 1]), skin, (-60, skin[-1, 1])])

    def contains(self, back: float, up: float, margin: float) -> bool:
        """Return whether a position in the breast is over `margin` mm from the skin, muscle and edge."""
        spot = shapely.Point(self.place(back, up))
        outline = shapely.Polygon(self.outline)
        clear = outline.contains(spot) and outline.exterior.distance(spot) > margin
        return bool(clear and spot.x > margin and back < self.depth - margin)


def shadow(
    rng: np.random.Generator, breast: Breast, masses: Sequence[Density], knots: Sequence[Density]
) -> Layer:
    """Draw a mammogram as processed for display, from 0 for air to about 1.

    `knots` are overlaps of normal tissue that can be mistaken for a mass.
    """
    x, y = (axis - at for axis, at in zip(_COARSE.axes, breast.nipple.tolist(), strict=True))
    back, up = (x * a + y * b for a, b in breast.directions.tolist())
    inside = _COARSE.fill(breast.outline, edge=0.25)
    under: Layer = np.asarray(ndimage.distance_transform_edt(inside > 0.5, _COARSE.pitch), np.float32)
    under = _COARSE.blur(under, 0.3)
    fibres = _fibres(rng, back, up)
    tissue: Layer = _fat(rng, breast, fibres) + _glands(rng, breast, back, under, fibres)
    for knot in knots:
        reach = np.hypot(*_oval_coordinates(knot)) + 0.1 * _clouds(rng, 1.5, 6)
        tissue += np.clip(1.4 * (1.25 - reach), 0, 1) * (0.35 - 0.5 * tissue + 0.035 * fibres)
    if breast.tilt:
        tissue += _muscle(rng, breast, back, up)
    for mass in masses:
        tissue = _with_mass(rng, tissue, mass)
    skin = 0.17 * np.exp(-((under / 1.3) ** 2))
    nipple = np.sqrt(np.clip(1 - (back / 4) ** 2 - (up / 6) ** 2, 0, 1))
    soft = inside * (tissue * (1 - 0.7 * np.exp(-under / 7)) + skin) + (0.28 - 0.2 * inside) * nipple
    return _at_full_resolution(rng, breast, soft)


def _clouds(rng: np.random.Generator, finest: float, coarsest: float) -> Layer:
    """Return noise with standard deviation 1, whose power falls with frequency cubed as in a mammogram."""
    rows, columns = _COARSE.size
    waves = np.hypot(fft.fftfreq(rows, _COARSE.pitch)[:, None], fft.rfftfreq(columns, _COARSE.pitch))
    gain = np.exp(-np.minimum((waves * finest) ** 2, 30)) / np.hypot(waves, 0.5 / coarsest) ** 1.5
    noise = fft.irfft2(fft.rfft2(rng.standard_normal(_COARSE.size, np.float32)) * gain.astype(np.float32))
    return np.asarray(noise / noise.std())


def _fibres(rng: np.random.Generator, back: Layer, up: Layer) -> Layer:
    """Return a streaky texture that converges on the nipple, with a standard deviation of about 1."""
    sheet = rng.standard_normal((200, 700), np.float32)
    sheet = ndimage.gaussian_filter(sheet, (4, 1)) + 2 * ndimage.gaussian_filter(sheet, (7, 3))
    back = back + 14 + 1.3 * _clouds(rng, 9, 14)
    up = up + 1.3 * _clouds(rng, 9, 14)
    places = np.hypot(back, up), 350 + 150 * np.arctan2(up, back)
    return np.asarray(ndimage.map_coordinates(sheet / sheet.std(), places, order=1, mode="mirror"))


def _fat(rng: np.random.Generator, breast: Breast, fibres: Layer) -> Layer:
    """Draw the fatty tissue of the breast, with its thin septa and its veins."""
    septa = sum(
        np.exp(-((_clouds(rng, 18, 12) / 0.08) ** 2)) * np.clip(_clouds(rng, 8, 10) + 0.2, 0, 1.5)
        for _ in range(3)
    )
    veins = []
    for _ in range(5):
        ups = rng.uniform(-1, 1.2) * breast.half_width * np.linspace(1, 0.3, 8) + rng.normal(0, 3.5, 8)
        backs = np.linspace(breast.depth + 15, rng.uniform(12, 45), 8)
        veins.append((curve(list(map(breast.place, backs, ups)), 120), rng.uniform(0.8, 1.8)))
    lines = 0.022 * septa + 0.035 * _COARSE.blur(_COARSE.strokes(veins), 0.4)
    return np.asarray(0.25 + 0.016 * _clouds(rng, 0.5, 12) + 0.008 * fibres + lines)


def _glands(rng: np.random.Generator, breast: Breast, back: Layer, under: Layer, fibres: Layer) -> Layer:
    """Draw the glandular tissue, as a cone behind the nipple with fat around it."""
    below_skin = np.clip((under - np.clip(back / 3, 0, 7)) / 14, 0, 1)
    cone = below_skin * np.clip((0.92 * breast.depth - back) / (0.5 * breast.depth), 0, 1)
    level = 0.55 * _clouds(rng, 0.8, 10) + 0.3 * fibres + (2.2 + breast.glands) * cone - 2.1
    amount = np.logaddexp(0, 3 * level)
    return np.asarray(0.55 * amount / (amount + 7) * cone**0.3)


def _muscle(rng: np.random.Generator, breast: Breast, back: Layer, up: Layer) -> Layer:
    """Draw the pectoral muscle, with a lymph node over it."""
    within = back - breast.depth
    streaks = np.interp(within + 0.03 * up, np.arange(-10, 90), rng.normal(0, 0.008, 100))
    muscle = np.clip(within / 1.5 + 0.5, 0, 1) * (0.12 + 0.2 * np.tanh(np.maximum(within, 0) / 28) + streaks)
    deep = within - rng.uniform(8, 14)
    high = up - rng.uniform(65, 90)
    node = np.sqrt(np.clip(1 - (deep / 2.6) ** 2 - (high / 4) ** 2, 0, 1))
    hilum = np.exp(-((deep - 1.5) ** 2 + high**2) / 3)
    return np.asarray(muscle + 0.13 * node * (1 - 0.8 * hilum), np.float32)


def _oval_coordinates(density: Density) -> tuple[Layer, Layer]:
    """Return each pixel's coordinates along an oval's two axes, scaled so that the oval's edge is at 1."""
    x, y = (axis - at for axis, at in zip(_COARSE.axes, density.centre.tolist(), strict=True))
    along, across = (x * a + y * b for a, b in np.linalg.inv(density.axes).T.tolist())
    return along, across


def _with_mass(rng: np.random.Generator, tissue: Layer, mass: Density) -> Layer:
    """Return the breast tissue with a gently lobed mass drawn into it."""
    along, across = _oval_coordinates(mass)
    turn = np.arctan2(across, along)
    lobes = sum(0.05 / count**0.5 * np.sin(count * turn + rng.uniform(0, 7)) for count in (3, 5, 7, 11))
    dome = np.clip(1 - (np.hypot(along, across) / (1 + lobes)) ** 2, 0, 1)
    body = _COARSE.blur(np.asarray(dome**0.38, np.float32), 0.4)
    return np.asarray(tissue + body * (0.43 - 0.4 * tissue + 0.01 * _clouds(rng, 0.6, 4)))


def _at_full_resolution(rng: np.random.Generator, breast: Breast, soft: Layer) -> Layer:
    """Upsample a coarse simulated mammogram to the detector's resolution, adding noise and benign
    calcifications.
    """
    seen = np.array(
        Pillow.fromarray(soft.astype(np.float32)).resize(FILM.size[::-1], Pillow.Resampling.BICUBIC)
    )
    for back, up, radius in rng.uniform((25, -30, 0.25), (0.8 * breast.depth, 30, 0.6), (3, 3)).tolist():
        spot = breast.place(back, up)
        patch, x, y = FILM.around(spot[None], 2)
        seen[patch] += 0.3 * np.exp(-((np.hypot(x - spot[0], y - spot[1]) / radius) ** 4))
    return np.asarray(seen + 0.011 * np.clip(8 * seen, 0, 1) * rng.standard_normal(FILM.size, np.float32))
