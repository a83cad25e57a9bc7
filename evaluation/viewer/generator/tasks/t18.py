"""Generate the study for T18: a screening mammogram of four views, with one mass in the right breast."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.uid import DigitalMammographyXRayImageStorageForPresentation

from evaluation.viewer.generator.exams import Exam, item
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.xray.breast import FILM, Breast, Density, shadow
from evaluation.viewer.generator.xray.radiography import Curve, Layer, for_presentation
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.rules.clock import clock_position
from evaluation.viewer.tasks.t18 import MassGroundTruth, MassOnView

_WHITE = 4_095
_VIEWS = {"CC": ("399162004", "cranio-caudal"), "MLO": ("399368009", "medio-lateral oblique")}
_ORIENTATIONS = {"RCC": ["P", "L"], "LCC": ["A", "R"], "RMLO": ["P", "FL"], "LMLO": ["A", "FR"]}
_SERIES = {name: number for number, name in enumerate(_ORIENTATIONS, 1)}
_APART = 20  # The least difference in depth, so that shadows on two views cannot seem to be one object.


@dataclass(frozen=True)
class _Mass:
    """An ellipsoidal breast mass. Its coordinates run back from the nipple, laterally, and up."""

    centre: Curve
    axes: Curve  # Its three half axes, as rows.

    def offset(self, angle: float) -> tuple[float, float]:
        """Project this breast mass onto a mammography detector at `angle` degrees.

        Return its distance behind the nipple and its offset from the nipple line.
        """
        back, up = self.centre @ _projection(angle)
        return float(back), float(up)

    def seen(self, breast: Breast, angle: float) -> Density:
        _, radii, ways = np.linalg.svd(self.axes @ _projection(angle) @ breast.directions)
        return Density(breast.place(*self.offset(angle)), radii[:, None] * ways)


def _projection(angle: float) -> Curve:
    return np.array([[1, 0], [0, math.cos(math.radians(angle))], [0, math.sin(math.radians(angle))]])


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("anatomy")
    exam = Exam(streams, streams.study, "Screening mammogram", PatientSex="F")
    angles = {"CC": 0, "MLO": int(rng.integers(42, 59))}
    breasts = _breasts(rng)
    mass = _place_mass(rng, breasts, angles)
    masses = {f"R{view}": [mass.seen(breasts[f"R{view}"], angle)] for view, angle in angles.items()}
    knots = _place_knots(rng, breasts, mass)
    images = {}
    for name, breast in breasts.items():
        draw = partial(_draw, streams, name, breast, masses.get(name, []), knots[name])
        images[name] = _mammogram(exam, name, angles[name[1:]], draw)
    cc, mlo = (_describe_mass(breasts[name], density) for name, [density] in masses.items())
    (_, lateral), (_, upward) = map(mass.offset, angles.values())
    hour = round(clock_position("R", lateral=lateral, upward=upward, angle=angles["MLO"])) or 12
    answer = {
        "clock": hour,
        "nipple_distance_cm": round(cc.nipple_distance_cm, 1),
        "size_mm": max(cc.size_mm, mlo.size_mm),
    }
    return GeneratedTask(
        Study(list(images.values())),
        MassGroundTruth(cc=_SERIES["RCC"], mlo=_SERIES["RMLO"], on_cc=cc, on_mlo=mlo, clock=hour),
        as_json(answer),
        drawn={images["RCC"]: [cc.shape], images["RMLO"]: [mlo.shape]},
    )


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in generated.drawn]


def _breasts(rng: np.random.Generator) -> dict[str, Breast]:
    """Return a random breast outline for each of the four views. The two sides are similar but not equal."""
    depth, half_width, glands, tilt = rng.uniform((112, 80, 0.1, 0.26), (132, 92, 0.9, 0.36)).tolist()
    breasts = {}
    for name in _SERIES:
        breast = Breast(depth + rng.uniform(-3, 3), half_width, glands, rng.uniform(114, 126), 0)
        oblique = replace(breast, level=breast.level + 34, tilt=tilt + rng.uniform(-0.02, 0.02))
        breasts[name] = oblique if name.endswith("MLO") else breast
    return breasts


def _place_mass(rng: np.random.Generator, breasts: dict[str, Breast], angles: dict[str, int]) -> _Mass:
    """Place a random mass in the right breast, near a whole hour of the clock-face notation and far enough
    off centre for that hour to be clear.
    """
    turn = math.radians(30 * (rng.integers(12) + rng.uniform(-0.2, 0.2)))
    radii = rng.uniform(5.5, 14) * np.array([1, *rng.uniform(0.68, 0.9, 2)])
    axes = radii[:, None] * np.linalg.qr(rng.normal(size=(3, 3)))[0]
    while True:
        back, out = rng.uniform((25, 24), (110, 48))
        mass = _Mass(np.array([back, -out * math.sin(turn), out * math.cos(turn)]), axes)
        if all(breasts[f"R{view}"].contains(*mass.offset(at), radii[0] + 9) for view, at in angles.items()):
            return mass


def _place_knots(
    rng: np.random.Generator, breasts: dict[str, Breast], mass: _Mass
) -> dict[str, list[Density]]:
    """Place one distractor on each mammogram view: overlapping tissue that looks like a mass, but has no
    match at that depth on the other view.
    """
    knots = {}
    for side, taken in (("R", mass.centre[:1]), ("L", ())):
        depths = np.zeros(2)
        while np.diff(np.sort([*depths, *taken])).min() < _APART:
            depths = rng.uniform(22, min(breast.depth for breast in breasts.values()) - 15, 2)
        for view, back in zip(_VIEWS, depths.tolist(), strict=True):
            knots[side + view] = [_knot(rng, breasts[side + view], back)]
    return knots


def _knot(rng: np.random.Generator, breast: Breast, back: float) -> Density:
    radius, turn, up = rng.uniform((6, 0, -50), (9, math.pi, 50)).tolist()
    up = next((each for each in (up, up / 2) if breast.contains(back, each, 14)), 0)
    cos, sin = math.cos(turn), math.sin(turn)
    return Density(breast.place(back, up), radius * np.array([[cos, sin], [-0.7 * sin, 0.7 * cos]]))


def _describe_mass(breast: Breast, mass: Density) -> MassOnView:
    """Return a breast mass's true outline in pixels, its size and its distance from the nipple, on one
    mammogram view of the right breast.
    """
    ends = FILM.pixels([mass.centre + sign * axis for axis in mass.axes for sign in (-1, 1)])
    a, b, c, d = ((round(FILM.size[1] - x, 2), round(y, 2)) for x, y in ends.tolist())
    return MassOnView(
        image=1,
        ellipse=(a, b, c, d),
        nipple_distance_cm=round(math.dist(mass.centre, breast.nipple) / 10, 2),
        size_mm=round(2 * math.hypot(*mass.axes[0]), 1),
    )


def _draw(
    streams: RandomStreams, name: str, breast: Breast, masses: Sequence[Density], knots: Sequence[Density]
) -> Layer:
    levels = shadow(streams.rng("pixels", name), breast, masses, knots).clip(0, 1)
    marker = Pillow.new("L", FILM.size[::-1])
    right = name[0] == "R"
    at, anchor = ((50, 50), "lt") if right else ((FILM.size[1] - 50, 50), "rt")
    ImageDraw.Draw(marker).text(at, f"{name[0]} {name[1:]}", 220, ImageFont.load_default(56), anchor)
    levels = np.maximum(levels[:, ::-1] if right else levels, np.asarray(marker) / 255)
    return np.asarray(np.rint(_WHITE * levels))


def _code(value: str, meaning: str, **tags: object) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning, **tags)]


def _mammogram(exam: Exam, name: str, angle: int, draw: Callable[[], Layer]) -> Image:
    side, view = name[0], name[1:]
    return exam.image(
        DigitalMammographyXRayImageStorageForPresentation,
        _SERIES[name],
        1,
        FILM.size,
        np.uint16,
        draw,
        Modality="MG",
        SeriesDescription=f"{side} {view}",
        ImageType=["DERIVED", "PRIMARY", ""],
        PresentationIntentType="FOR PRESENTATION",
        BodyPartExamined="BREAST",
        OrganExposed="BREAST",
        AnatomicRegionSequence=_code("76752008", "Breast"),
        ViewPosition=view,
        ViewCodeSequence=_code(*_VIEWS[view], ViewModifierCodeSequence=[]),
        ImageLaterality=side,
        PatientOrientation=_ORIENTATIONS[name],
        PositionerType="MAMMOGRAPHIC",
        PositionerPrimaryAngle=angle if side == "R" else -angle,
        BreastImplantPresent="NO",
        KVP=29,
        DetectorType="DIRECT",
        ImagerPixelSpacing=[FILM.pitch, FILM.pitch],
        **for_presentation(exam),
        WindowCenter=1_900,
        WindowWidth=3_600,
    )
