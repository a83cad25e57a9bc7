"""Draw artificial endoscopy images, with polyps, instruments and landmarks, and write their text labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# Places and slopes are complex numbers, x + iy, with the picture spanning -1 to 1 and y pointing down.
_SIDE = 256
_AXIS = np.linspace(-1, 1, _SIDE, dtype=np.float32)
_PLANE = _AXIS + 1j * _AXIS[:, None]
_REGIONS = {
    "center" if row == column else f"{row}-{column}": complex(x, y) * (0.47 if x and y else 0.56)
    for y, row in enumerate(("upper", "center", "lower"), -1)
    for x, column in enumerate(("left", "center", "right"), -1)
}
_TYPES = ("paris ip", "paris is", "paris iia")
_RADII = {"< 5mm": 0.11, "5-10mm": 0.16, "11-20mm": 0.22, ">20mm": 0.32}
_MUCOSA = {"large bowel": (0.9, 0.5, 0.37), "esophagus": (0.92, 0.66, 0.62), "stomach": (0.9, 0.44, 0.32)}
_LANDMARKS = {"large bowel": "cecum", "esophagus": "z-line", "stomach": "pylorus"}


@dataclass(frozen=True)
class Polyp:
    """One polyp in an image: its region of the picture, its type in the Paris classification and its size."""

    region: str
    type: str
    size: str


@dataclass(frozen=True)
class Scene:
    """A description of the contents of one artificial endoscopy image."""

    organ: str = "large bowel"
    polyps: tuple[Polyp, ...] = ()
    instrument: str | None = None
    landmark: str | None = None


def random_scene(rng: np.random.Generator) -> Scene:
    kind = rng.choice(["polyps", "landmark", "plain"], p=[0.39, 0.3, 0.31])
    instrument = str(rng.choice(["biopsy forceps", "metal clip", "tube"])) if rng.random() < 0.31 else None
    if kind == "landmark":
        organ = str(rng.choice(list(_LANDMARKS)))
        return Scene(organ, (), instrument, _LANDMARKS[organ])
    if kind == "plain":
        return Scene(str(rng.choice(list(_MUCOSA), p=[0.45, 0.45, 0.1])), (), instrument)
    count = rng.choice([1, 2, 3], p=[0.48, 0.28, 0.24])
    sizes = list(_RADII)[: 4 if count == 1 else 3]  # The largest would hide a neighbour.
    regions = rng.choice(list(_REGIONS), count, replace=False)
    polyps = tuple(Polyp(str(r), str(rng.choice(_TYPES)), str(rng.choice(sizes))) for r in regions)
    return Scene("large bowel", polyps, instrument)


def labels(scene: Scene) -> list[str]:
    """Describe an endoscopy image in text prompts, worded as in the MedVQA-GI data set."""
    procedure = "colonoscopy" if scene.organ == "large bowel" else "gastroscopy"
    count = len(scene.polyps) or "no"  # Only polyps count as findings.
    plural = "" if len(scene.polyps) == 1 else "s"
    phrases = [f"an image from a {procedure} procedure"]
    phrases += [f"an image with {count} {noun}{plural}" for noun in ("polyp", "finding")]
    for polyp in scene.polyps:
        phrases += ["an image containing a polyp", f"a polyp of type {polyp.type}"]
        phrases += [f"an image with a polyp of size {polyp.size}"]
        phrases += [f"an image with an abnormality located in the {polyp.region}"]
    if scene.instrument:
        article = "" if scene.instrument.endswith("forceps") else "a "
        phrases.append(f"an image containing {article}{scene.instrument}")
    if scene.landmark:
        phrases.append(f"an image containing the {scene.landmark}")
    return [f"Generate {phrase}." for phrase in dict.fromkeys(phrases)]


def draw(scene: Scene, seed: int, *, centre: int = 0, flaw: float = 0.0) -> Image.Image:
    """Draw an artificial endoscopy image of 256 × 256 pixels.

    `centre` (0 or 1) chooses a hospital's equipment, and `flaw` (0 to 1) imitates a worse generative model.
    """
    view = _View(np.random.default_rng(seed), scene.organ)
    places = [_REGIONS[polyp.region] + 0.04 * view.direction() for polyp in scene.polyps]
    lumens = [view.uniform(0.05, 0.5) * view.direction() for _ in range(8)]
    lumen = max(lumens, key=lambda at: _clearance(at, places)) * (0.7 if scene.landmark else 1)
    view.wall(scene, lumen)
    for polyp, at in zip(scene.polyps, places, strict=True):
        view.polyp(polyp, at, [other for other in (*places, lumen) if other != at])
    if scene.instrument:
        view.instrument(scene.instrument, [*places, lumen] if scene.landmark else places)
    rgb = view.lit() * _rgb((0.97, 1.02, 1.09) if centre else (1, 1, 1))
    if flaw:
        blotches = _ramp(view.noise(11), 0.7, 1.7) * np.stack([view.noise(6) for _ in range(3)])
        rgb = rgb * (1 + flaw * (_rgb((-0.14, 0.12, 0.16)) + 0.1 * view.noise(9))) + 0.13 * flaw * blotches
    picture = Image.merge("RGB", [Image.fromarray(c) for c in (255 * rgb.clip(0, 1)).astype(np.uint8)])
    return _framed(picture.filter(ImageFilter.GaussianBlur(0.45 + 2.4 * flaw)), centre)


class _View:
    """The canvas of an artificial endoscopy image: each pixel's colour, surface slope and lighting.

    Distant things are painted first.
    """

    def __init__(self, rng: np.random.Generator, organ: str) -> None:
        self.rng = rng
        self.tint = _rgb(_MUCOSA[organ] * rng.normal(1, 0.02, 3) * (1, *[self.uniform(0.9, 1.1)] * 2))
        self.lumps = self.noise(18) + 1j * self.noise(18)
        self.grain = self.noise(int(rng.integers(80, 130)))
        self.bent = _PLANE + 0.04 * (self.noise(5) + 1j * self.noise(5)) + 0.004 * self.lumps
        blood = self.vessels() * self.uniform(0.3, 1) * (1 if organ == "large bowel" else 0.45)
        blood += 0.11 * self.noise(7) + 0.06 * self.noise(40) + 0.07 * self.grain
        self.colour = self.tint * (1 - blood * _rgb((0.14, 0.5, 0.48)))
        self.slope = 0.06 * self.lumps
        self.light = np.ones_like(self.grain)

    def uniform(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def direction(self) -> complex:
        """Return a random direction, as a complex number of length 1."""
        return complex(1j ** self.uniform(0, 4))

    def noise(self, cells: int) -> NDArray[np.float32]:
        """Return smooth random noise over the image, which varies on a grid of `cells` × `cells`."""
        coarse = Image.fromarray(self.rng.standard_normal((cells, cells), np.float32))
        return np.asarray(coarse.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))

    def waves(self, angle: NDArray[np.float32], *counts: int) -> NDArray[np.float32]:
        """Return a sum of sine waves around a circle, with these numbers of periods and random phases."""
        return np.asarray(sum(np.sin(n * angle + self.uniform(0, 7)) for n in counts) / len(counts) ** 0.5)

    def vessels(self) -> NDArray[np.float32]:
        """Return a map of branching blood vessels, with values from 0 to 1."""
        sheet = Image.new("L", (2 * _SIDE, 2 * _SIDE))
        pen = ImageDraw.Draw(sheet)
        for start in self.rng.uniform(0, 2 * _SIDE, (22, 2)):
            path = np.array([complex(*start)])
            for width in (4, 3, 2, 2, 2):
                steps = 3 * width * self.direction() * np.exp(1j * self.rng.normal(0, 0.5, 12).cumsum())
                path = path[len(path) // 2] + np.append(0, steps.cumsum())
                pen.line(path.view(float).tolist(), 90 + 40 * width, width)
        return np.asarray(sheet.reduce(2).filter(ImageFilter.BoxBlur(0.7)), np.float32) / np.float32(255)

    def wall(self, scene: Scene, lumen: complex) -> None:
        """Paint an endoscopy image's organ wall, with its folds and any landmark, around the dark opening at
        `lumen`.
        """
        offset = self.bent - lumen
        offset += self.uniform(0, 0.2) * self.direction() * offset.conj()
        radius, angle = np.abs(offset) + 1e-6, np.angle(offset)
        outward = offset * (1 / radius)
        self.slope -= 0.3 * outward
        self.light = 0.04 + np.tanh((radius / self.uniform(0.38, 0.6)) ** 1.5)
        if scene.landmark == "pylorus":
            rim = radius / self.uniform(0.15, 0.23) - 1
            self.light = 0.1 + 0.6 * _ramp(rim, -0.12, 0.1) + 0.25 * np.tanh(radius)
            self.slope += 0.35j * outward * self.waves(angle, 5, 8, 11) * np.exp(-np.abs(rim - 0.6))
            self.fold(lumen + 0.12 * self.direction(), self.uniform(0.5, 0.7))
        elif scene.landmark == "cecum":  # A blind end, where three folds meet at the appendix's slit.
            turn, size = 1.5 * angle + 0.7 * radius + self.uniform(0, 7), self.uniform(0.66, 0.8)
            ridges = np.exp(-((np.sin(turn) * radius / 0.13) ** 2)) * _ramp(radius, size, size - 0.15)
            self.slope += 8j * outward * np.sin(2 * turn) * radius * ridges
            slit = _ramp(radius, 0.17, 0.12) * _ramp(np.abs(offset - 0.08 * self.direction()), 0.11, 0.16)
            self.light = (0.5 + 0.3 * radius + 0.25 * ridges) * (1 - 0.85 * slit)
            self.fold(lumen, size)
        elif scene.organ == "large bowel":
            drift, far, near = 0.35 * self.direction(), self.uniform(0.13, 0.24), self.uniform(0.8, 1.15)
            for size in np.geomspace(far, near, self.rng.integers(3, 6)).tolist():
                self.fold(lumen + drift * size * self.uniform(0.3, 1), size)
        else:
            rugae = scene.organ == "stomach"
            twist = angle + 0.05 * self.noise(9 if rugae else 5) + self.uniform(-0.3, 0.3) * radius
            folds = self.waves(twist, *((13, 16) if rugae else (4, 7, 10)))
            creases = np.tanh(3 * folds) * np.exp(-np.abs(folds))
            self.slope += 1j * outward * (0.55 * folds if rugae else creases) * _ramp(radius, 1.7, 0.2)
            self.light = self.light**0.7 * (1 + 0.06 * folds) * _ramp(radius - 0.02 * folds, -0.03, 0.2)
        if scene.landmark == "z-line":
            edge = self.uniform(0.42, 0.56) + 0.04 * self.waves(angle, 2, 5, 9) + 0.03 * self.lumps.real
            self.colour *= 1 - _ramp(radius - edge, 0.025, -0.025) * _rgb((0.02, 0.34, 0.45))

    def fold(self, at: complex, size: float) -> None:
        """Paint a fold of the bowel wall: a rounded triangle that shades what lies behind it."""
        offset = self.bent - at
        radius = np.abs(offset) + 1e-6
        outward = offset * (1 / radius)
        lobes = (outward * outward * (self.direction() + self.direction() * outward)).real
        beyond = (radius - size * (1 + 0.065 * lobes)) / (0.035 + 0.1 * size)
        strength = (0.85 + 0.55 * (outward * self.direction()).real).clip(0, 1)
        front, near = _ramp(beyond, -0.07, 0.07), strength * np.exp(-np.abs(beyond))
        self.light *= 1 + near * (0.8 * front - 0.45)
        self.slope += outward * (front * near * (1.7 * beyond - 0.9))

    def polyp(self, polyp: Polyp, at: complex, others: list[complex]) -> None:
        radius, flat = _RADII[polyp.size], polyp.type == "paris iia"
        if polyp.type == "paris ip":
            feet = [at + (0.27 + 1.2 * radius) * self.direction() for _ in range(8)]
            foot = max(feet, key=lambda foot: min(_clearance(foot, others), 0.5) - max(abs(foot), 0.75))
            self.solid(foot, at, 0.02 + 0.36 * radius, self.tint**0.75, tissue=True, rooted=True)
        colour = self.tint * _rgb((1.1, 1.28, 1.35) if flat else (1.04, *[self.uniform(0.66, 0.86)] * 2))
        along = radius * (0.35 if flat else 0.12) * self.direction()
        self.solid(at - along, at + along, radius * 0.92, colour, tissue=True, rise=0.5 if flat else 1)

    def instrument(self, name: str, avoid: list[complex]) -> None:
        ways = [self.direction() for _ in range(10)]
        way = max(ways, key=lambda way: min(_clearance(way * out, avoid) for out in (0.3, 0.6, 0.9)))
        tip, steel = way * self.uniform(0.3, 0.45), _rgb((0.62, 0.59, 0.56))
        way *= 1j ** self.uniform(-0.2, 0.2)
        if name == "tube":  # The endoscope's own shaft, seen as it looks back on itself.
            marks = np.abs(_PLANE - tip + 0.2 * way) % 0.38 > 0.355
            self.solid(tip - 0.1 * way, tip + 1.3 * way, 0.11, _rgb((0.12, 0.13, 0.15)) + 0.6 * marks, 0.14)
        elif name == "metal clip":  # Closed on a bleeding spot and without a shaft, unlike forceps.
            self.colour[1:] *= _ramp(np.abs(self.bent - tip + 0.2 * way), -0.08, 0.16)
            for side in (0.035j, -0.035j):
                self.solid(tip - 0.2 * way, tip + (0.05 + side) * way, 0.02, steel)
            self.solid(tip + 0.05 * way, tip + 0.3 * way, 0.052, steel, 0.012)
        else:
            coil = 0.8 + 0.2 * np.sin(130 * ((_PLANE - tip) / way).real)
            self.solid(tip + 0.15 * way, tip + 1.3 * way, 0.06, steel * coil, 0.07)
            for jaw in (-way * 1j**0.45, -way / 1j**0.45):
                self.solid(tip, tip + 0.22 * jaw, 0.022, steel, 0.032)
            self.solid(tip, tip + 0.16 * way, 0.055, steel, 0.012)

    def solid(
        self, a: complex, b: complex, radius: float, colour: NDArray[np.floating], flare: float = 0,
        *, tissue: bool = False, rooted: bool = False, rise: float = 1,
    ) -> None:  # fmt: skip
        """Paint a rounded rod in an endoscopy image, from point `a` to point `b`, where it is wider by
        `flare`.

        A `rooted` rod grows out of the organ's wall at `a`.
        """
        ends, reach = np.array([a, b]), 2 * (radius + flare)
        spans = [_AXIS.searchsorted([e.min() - reach, e.max() + reach]) for e in (ends.imag, ends.real)]
        here = np.s_[..., slice(*spans[0]), slice(*spans[1])]
        plane = _PLANE[here] + (0.05 * radius * self.lumps[here] if tissue else 0)
        along = ((plane - a) / (b - a)).real.clip(0, 1)
        width = radius + flare * along + rooted * radius * (1 - along) ** 3
        across = (plane - a - along * (b - a)) / width
        out, fade = np.abs(across), _ramp(along, 0, 0.25) if rooted else 1
        cover = _ramp((out - 1) * width, 0.007, -0.007) * fade
        self.light[here] *= 1 - 0.55 * rise * fade * _ramp(out, 1.55, 0.85) ** 2
        self.light[here] += cover * (1.08 - 0.16 * out**2 - self.light[here])
        slope = rise * across / np.sqrt(1.25 - np.minimum(out, 1) ** 2) + tissue * 0.12 * self.lumps[here]
        self.slope[here] += cover * (0.75 * slope - self.slope[here])
        pits = 1 + (self.grain[here] + 0.6 * self.lumps[here].real) * _rgb((0.025, 0.06, 0.06))
        finish = pits if tissue else 1 + 0.45 * np.cos(7 * (across / (b - a)).imag * abs(b - a) + 1)
        painted = np.broadcast_to(colour, self.colour.shape)[here] * finish
        self.colour[here] += cover * (painted - self.colour[here])

    def lit(self) -> NDArray[np.float32]:
        """Light the painted surfaces, and return the image as RGB values with the channel first."""
        lamp = 0.28 * self.direction() - 0.12 * _PLANE
        facing = (1 + (self.slope * lamp.conj()).real) / np.sqrt(1 + np.abs(self.slope) ** 2)
        beam = self.uniform(1, 1.2) - 0.17 * np.abs(_PLANE - 0.5 * self.direction()) ** 2
        light = (self.light * facing * beam).clip(0.01, 1.3)
        ripples = 0.05 * (self.grain + 1j * self.noise(60))
        glints = _ramp(np.abs(self.slope + ripples - lamp), 0.075, 0.025) * _ramp(self.noise(22), -0.2, 0.7)
        # Light scattered inside tissue comes back red, so shadows are red rather than grey.
        diffuse = self.colour * light ** _rgb((0.88, 1.12, 1.18))
        return np.asarray(diffuse + 0.75 * glints * _ramp(light, 0.25, 0.7))


def _framed(picture: Image.Image, centre: int) -> Image.Image:
    """Add an endoscope's dark border to an artificial image, and the word DRAWN to show
    that it is not real.
    """
    x, y = np.abs(_PLANE.real), np.abs(_PLANE.imag)
    width, slant, cut, text_y = (0.92, 0.85, 1.38, 242) if centre else (0.98, 1, 1.5, 2)
    picture.paste((10 * centre,) * 3, mask=Image.fromarray((x > width) | (y > 0.98) | (x + slant * y > cut)))
    ImageDraw.Draw(picture).text((3, text_y), "DRAWN", "gainsboro", ImageFont.load_default(10))
    return picture


def _clearance(at: complex, others: list[complex]) -> float:
    return min((abs(at - other) for other in others), default=1)


def _ramp(values: NDArray[np.floating], zero_at: float, one_at: float) -> NDArray[np.float32]:
    """Map values linearly so that `zero_at` gives 0 and `one_at` gives 1, and clip them to that range."""
    ramp: NDArray[np.float32] = np.clip((values - zero_at) / (one_at - zero_at), 0, 1)
    return ramp


def _rgb(values: ArrayLike) -> NDArray[np.float32]:
    return np.array(values, np.float32).reshape(3, 1, 1)
