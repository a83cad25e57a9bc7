"""Generate the study for T16: an ultrasound clip that sweeps through a fetal head."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from pydicom.uid import UltrasoundMultiFrameImageStorage
from scipy import ndimage

from evaluation.viewer.generator.exams import Exam, item
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json, screenshot
from evaluation.viewer.generator.modalities.ultrasound import SIZE, Field, Probe
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t16 import HeadGroundTruth, Wall

FRAMES = 60
_FLUID, _BRAIN = 0.003, 0.034
T = TypeVar("T", float, Field)


@dataclass(frozen=True)
class _Head:
    """The cross-section of a fetal head on one frame. Lengths are in mm, to the middle of the skull bone."""

    x: float
    y: float
    tilt: float
    facing: int
    half_length: float
    half_width: float
    bone: float
    level: float  # From -1 to 1 in the plane; toward 5 at the crown, and -5 at the base.

    def place(self, forward: float, across: float) -> Point:
        """Convert a position in the fetal head from fractions of its half length and half width to
        millimetres.

        The skull wall nearest to the probe is at `across` = -1.
        """
        u = self.facing * forward * self.half_length
        v = across * self.half_width
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        return self.x + u * cos - v * sin, self.y + u * sin + v * cos

    def shares(self, x: Field, y: Field) -> tuple[Field, Field]:
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        u = (x - self.x) * cos + (y - self.y) * sin
        v = (y - self.y) * cos - (x - self.x) * sin
        return self.facing * u / self.half_length, v / self.half_width


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("head")
    probe = Probe(float(rng.integers(12, 16) * 10))
    # From the outer edge of one wall to the inner edge of the other is also from middle to middle.
    bpd = round(float(rng.uniform(42, min(88, probe.depth_mm - 50))), 1)
    count = int(rng.integers(3, 6))
    first = int(rng.integers(3, FRAMES - count))
    heads = _sweep(rng, probe, bpd, first, first + count - 1)
    clip = _clip(streams, probe, heads)
    middle = first + (count - 1) // 2
    head = heads[middle - 1]
    edge = head.bone / bpd
    calipers = probe.to_pixel(*head.place(0, -1 - edge)), probe.to_pixel(*head.place(0, 1 - edge))
    ground_truth = HeadGroundTruth(
        first_frame=first,
        last_frame=first + count - 1,
        bpd_mm=bpd,
        calipers=calipers,
        walls={n: (_wall(probe, each, -1), _wall(probe, each, 1)) for n, each in enumerate(heads, 1)},
    )
    view = View("", clip, [Shape("line", calipers)], frame=middle)
    answer = as_json({"frame": middle, "bpd_mm": bpd, "calipers": calipers})
    return GeneratedTask(Study([clip]), ground_truth, answer, lambda: {"bpd.jpg": screenshot(view)})


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example fetal ultrasound frames for the project's documentation: the transthalamic plane, and a
    frame on each side of it.
    """
    assert isinstance(generated.ground_truth, HeadGroundTruth)
    middle = (generated.ground_truth.first_frame + generated.ground_truth.last_frame) // 2
    frames = middle, max(middle - 8, 1), min(middle + 8, FRAMES)
    return [Pillow.fromarray(generated.study.images[0].to_display(frame)) for frame in frames]


def _sweep(rng: np.random.Generator, probe: Probe, bpd: float, first: int, last: int) -> list[_Head]:
    half_length = bpd / 2 / rng.uniform(0.76, 0.83)
    bone = 1.2 + bpd / 70
    y = bpd / 2 + rng.uniform(24, min(56, probe.depth_mm - bpd - 20))
    x = rng.uniform(-1, 1) * np.clip(probe.half_width(y) - half_length - 9, 0, 25)
    tilt = rng.uniform(-0.36, 0.36) - x / (y + 50)  # A sonographer keeps the midline across the beams.
    facing, upward = rng.choice([-1, 1], 2).tolist()
    phases = rng.uniform(0, 2 * np.pi, 3)
    rates = rng.uniform(0.06, 0.16, 3)
    heads = []
    for frame in range(1, FRAMES + 1):
        within = min(max(frame, first), last)
        beyond = 4 * math.tanh((frame - within) / 17)
        level = upward * ((2 * within - first - last) / (last - first) + beyond)
        scale = math.sqrt(1 - (beyond / (6 if level > 0 else 8)) ** 2)
        sway = np.sin(phases + rates * frame) * (3, 1.5, 0.05)
        pose = float(x + sway[0]), float(y + sway[1]), float(tilt + sway[2])
        heads.append(_Head(*pose, facing, float(half_length * scale), bpd / 2 * scale, bone, level))
    return heads


def _narrowing(forward: T) -> T:
    """Return a fetal head's relative width at a position along its length, so that the forehead is narrower
    than the back.
    """
    return 1 - 0.13 * forward * forward * forward


def _wall(probe: Probe, head: _Head, side: int) -> Wall:
    forwards = np.linspace(-0.6, 0.6, 9).tolist()
    return tuple(
        probe.to_pixel(*head.place(u, side * math.sqrt(1 - u * u) * _narrowing(u))) for u in forwards
    )


def _clip(streams: RandomStreams, probe: Probe, heads: list[_Head]) -> Image:
    region = item(
        RegionSpatialFormat=1,
        RegionDataType=1,
        RegionFlags=2,
        RegionLocationMinX0=20,
        RegionLocationMinY0=4,
        RegionLocationMaxX1=SIZE[1] - 21,
        RegionLocationMaxY1=SIZE[0] - 11,
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
    )
    region.PhysicalDeltaX = region.PhysicalDeltaY = probe.pixel_mm / 10
    born = f"{streams.rng('mother').integers(1985, 2002)}0615"
    exam = Exam(streams, streams.study, "Obstetric ultrasound", PatientSex="F", PatientBirthDate=born)
    return exam.image(
        UltrasoundMultiFrameImageStorage,
        1,
        1,
        SIZE,
        np.uint8,
        cache(lambda: _frames(streams.rng("echoes"), probe, heads)),
        Modality="US",
        SeriesDescription="Fetal head sweep",
        BodyPartExamined="UTERUS",
        ImageType=["ORIGINAL", "PRIMARY", "OBSTETRICAL", "0001"],
        PatientOrientation="",
        ContentDate=exam.date,
        ContentTime="090500",
        NumberOfFrames=FRAMES,
        FrameIncrementPointer=0x00181063,
        FrameTime=66.7,
        LossyImageCompression="00",
        WindowCenter=128,
        WindowWidth=256,
        SequenceOfUltrasoundRegions=[region],
    )


def _frames(rng: np.random.Generator, probe: Probe, heads: list[_Head]) -> NDArray[np.uint8]:
    shape = probe.places[0].shape
    coarse, fine, layers = (_texture(rng, shape, grain) for grain in ((22, 14), (4, 2.5), (1.6, 12)))
    coarse_after, fine_after = _texture(rng, shape, (22, 14)), _texture(rng, shape, (4, 2.5))
    scatterers = probe.scatterers(rng)
    side = float(rng.choice([-1, 1]))
    frames = np.empty((len(heads), *SIZE), np.uint8)
    for index, head in enumerate(heads):
        cos, sin = math.cos(index / 25), math.sin(index / 25)
        grain = math.cos(index / 5) * fine + math.sin(index / 5) * fine_after
        womb = _womb(probe, cos * coarse + sin * coarse_after, grain, layers, side)
        scatterers = 0.7 * scatterers + 0.714 * probe.scatterers(rng)
        frames[index] = probe.picture(*_with_head(probe, head, womb, grain), scatterers)
    frames.flags.writeable = False  # Every caller gets this one array.
    return frames


def _texture(rng: np.random.Generator, shape: tuple[int, ...], grain: tuple[float, float]) -> Field:
    noise = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), grain, mode="wrap")
    return np.asarray(noise / noise.std())


def _ramp(value: Field) -> Field:
    """Return a linear ramp that rises from 0 to 1 as the value goes from -0.5 to 0.5."""
    return np.asarray(np.clip(value + 0.5, 0, 1))


def _mix(under: Field, over: Field | float, share: Field) -> Field:
    return under + (over - under) * share


def _womb(probe: Probe, coarse: Field, grain: Field, layers: Field, side: float) -> Field:
    """Return the echoes of the mother's abdominal wall, the uterus, the placenta and the amniotic fluid."""
    x, y = probe.places
    depth = probe.along + 0.9 * coarse
    wall = 0.07 * np.exp(0.7 * layers) + 0.3 * np.exp(-((depth - 9) ** 2)) + 0.4 * np.exp(-probe.along)
    echo = _mix(0.06 * np.exp(0.25 * layers + 0.2 * grain + 0.2 * coarse), wall, _ramp((13 - depth) / 3))
    half = (probe.depth_mm - 34) / 2
    cavity = np.hypot((x - 8 * side) / 74, (y - 19 - half) / half) + 0.035 * coarse
    echo = _mix(echo, 0.1 * np.exp(0.2 * grain), _ramp((1.06 - cavity) * 25))
    fluid = _ramp((1 - cavity) * 30) * _ramp((side * x + 52 + 4 * coarse - 0.2 * y) / 3)
    limbs = _ramp((coarse + 0.08 * grain - 0.45) * 3) ** 2
    return _mix(echo * (1.1 - 0.55 * probe.along / probe.depth_mm), _FLUID, (fluid * (1 - limbs)) ** 0.7)


def _with_head(probe: Probe, head: _Head, womb: Field, grain: Field) -> tuple[Field, Field, Field]:
    """Add the fetal head to the womb's echoes. Return the diffuse echo, specular echo and attenuation."""
    forward, across = head.shares(*probe.places)
    widened = across / _narrowing(np.clip(forward, -1.1, 1.1))
    radius = np.sqrt(forward**2 + widened**2) + 1e-6
    normal = head.facing * forward / head.half_length, widened / head.half_width
    steepness = np.sqrt(normal[0] ** 2 + normal[1] ** 2) + 1e-6
    outside = (radius - 1) * radius / steepness  # In mm from the middle of the bone.
    beam = probe.angle + head.tilt
    square_on = abs(normal[0] * np.sin(beam) + normal[1] * np.cos(beam)) / steepness
    sutures = _ramp((abs(forward - 0.66) - 0.012) * 30) * _ramp((abs(forward + 0.76) - 0.008) * 30)
    bone = _ramp((head.bone / 2 + 0.07 * grain - abs(outside)) / probe.pixel_mm) * (0.15 + 0.85 * sutures)
    inside = outside < 0
    diffuse = _mix(womb, 0.015 + 0.06 * square_on, _ramp((head.bone / 2 + 2 + 0.3 * grain - outside) / 1.5))
    diffuse[inside] = _brain(head, forward[inside], across[inside], radius[inside], grain[inside])
    mirrored = bone * (0.02 + 0.8 * square_on**4) * (1 + 0.35 * np.clip(across, 0, 1)) * np.exp(0.25 * grain)
    # A beam that grazes the skull is turned aside, which leaves a shadow below each end of the head.
    return diffuse, mirrored, bone * (0.08 + 0.2 * (1 - square_on) ** 2)


def _brain(head: _Head, forward: Field, across: Field, radius: Field, grain: Field) -> Field:
    level = head.level
    u = forward + 0.011 * grain
    v = abs(across + 0.007 * grain[::-1])

    def oval(at: Point, size: Point, slant: float = 0) -> Field:
        """Return each point's distance from the centre of an oval in a fetal brain, scaled to be 1 on its
        edge.

        The oval is mirrored across the midline.
        """
        return np.asarray(np.hypot((u - at[0]) / size[0], (v - at[1] - slant * (u - at[0])) / size[1]))

    def seen(lowest: float, highest: float) -> float:
        return min(max(1 - max(lowest - level, level - highest) / 0.5, 0), 1)

    def paint(distance: Field, core: float, rim: float, share: float) -> None:
        if share:
            near = distance < 1.35
            part = _mix(echo[near], rim, share * _ramp((1.2 - distance[near]) * 5))
            echo[near] = _mix(part, core, share * _ramp((0.93 - distance[near]) * 7))

    echo = _BRAIN * (1 + 1.4 * np.exp(-(((radius - 0.88) / 0.035) ** 2)))
    fissure = v - 0.66 - 0.16 * _ramp((abs(u - 0.14) - 0.17) * 9)
    echo += 0.13 * seen(-1.5, 1.8) * np.exp(-((fissure / 0.025) ** 2)) * _ramp((0.26 - abs(u - 0.14)) * 20)
    midline = np.exp(-((v * head.half_width / 0.6) ** 2))
    echo += 0.24 * midline * (seen(-2.6, 9) * _ramp((u + 0.2) * 9) + seen(-1, 9) * _ramp((-0.2 - u) * 9))
    # The plane: the thalami around the third ventricle, the cavum before them, and the frontal horns.
    paint(oval((-0.27, 0.1), (0.13, 0.2), 0.4), 0.11, 0.06, seen(-1, 1))
    paint(oval((-0.05, 0.14), (0.2, 0.135), -0.18), 0.013, 0.085, seen(-1, 1))
    echo += 0.2 * seen(-1, 1) * midline * _ramp((0.2 - abs(u + 0.05)) * 20)
    paint(oval((0.47, 0.17), (0.1, 0.04), 0.7), 0.006, 0.12, seen(-1, 2))
    cavum = (((u - 0.33) / 0.1) ** 4 + (v / 0.08) ** 4) ** 0.25
    paint(cavum, _FLUID, 0.3, seen(-1, 1))
    # Above it: the lateral ventricles with their choroid, and then only the lines beside them.
    paint(oval((-0.3, 0.34), (0.38, 0.115), -0.25), 0.005, 0.17, seen(1.5, 3.2))
    paint(oval((-0.2, 0.32), (0.22, 0.08), -0.25), 0.24, 0.15, seen(1.5, 3))
    paint(oval((0, 0.3), (0.5, 0.018)), 0.16, 0.08, seen(3.7, 4.4))
    # Below it: the cisterna magna, the cerebellum and the peduncles; then the skull's base and the orbits.
    paint(oval((-0.77, 0), (0.13, 0.3)), _FLUID, 0.06, seen(-3.6, -1.5))
    paint(oval((-0.54, 0.2), (0.15, 0.2)), 0.035, 0.15, seen(-3.6, -1.5))
    paint(oval((-0.56, 0), (0.11, 0.07)), 0.17, 0.14, seen(-3.6, -1.5))
    paint(oval((-0.15, 0.09), (0.14, 0.095), 0.3), 0.016, 0.13, seen(-9, -1.6))
    paint(oval((-0.3, 0.5), (0.17, 0.13), -1.3), 0.3, 0.08, seen(-9, -3.7))
    paint(oval((0.27, 0.45), (0.11, 0.13), 2.4), 0.25, 0.08, seen(-9, -3.2))
    paint(oval((0.66, 0.33), (0.16, 0.2)), 0.004, 0.17, seen(-9, -3))
    # Echoes that bounce within the near wall veil the hemisphere below it.
    return np.asarray(echo * np.exp(0.3 * grain) + 0.05 * _ramp((-across - 0.5) * 1.6))
