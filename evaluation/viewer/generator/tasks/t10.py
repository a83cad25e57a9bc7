"""Generate the study for T10: a venous-phase CT of the lower abdomen, with appendicitis."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import pelvis
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.skeleton import CAVITY
from evaluation.viewer.generator.anatomy.solids import Solid, ellipsoid, ripple, rod, slab, tube, union
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t10 import LABELS, AppendicitisGroundTruth, SignLocation

_SERIES, _SLICES, _THICKNESS = 2, 96, 3.0
_LOOKS = {
    "inflamed wall": Appearance(135, 6),
    "pus": Appearance(22, 4),
    "stone": Appearance(520, 60),
    "strand": Appearance(14, 12),
    **{f"haze {step}": Appearance(-86 + 14 * step, 9) for step in range(5)},
}
_DISPLACED = ("small bowel", "bowel gas", "colon", "colonic gas")
Place = NDArray[np.float64]


@dataclass(frozen=True)
class _Plan:
    """Where the signs of appendicitis lie in the generic body phantom.

    Positions along the appendix run from 0 at its base to 1 at its tip.
    """

    caecum: Place
    tip: Place
    bow: Place
    stone: float
    widest: float
    stranding: float
    aside: Place  # From the appendix to the middle of the stranding.
    fluid: Place

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Plan":
        caecum = rng.uniform((-80, -42, -272), (-70, -30, -222))
        tip = rng.uniform((-48, -52, caecum[2] - 88), (-24, -38, caecum[2] - 76))
        widest, stranding = [(0.55, 0.86), (0.78, 0.48)][rng.integers(2)] + rng.uniform(-0.04, 0.04, 2)
        turn = rng.uniform(-0.35, 0.45)
        return cls(
            caecum,
            tip,
            rng.uniform((-4, -8, 0), (8, 2, 0)),
            rng.uniform(0.16, 0.26),
            widest,
            stranding,
            17 * np.array([np.cos(turn), np.sin(turn), 0]),
            rng.uniform((-24, 28, -385), (24, 31, -372)),
        )

    def along(self, share: float) -> Place:
        base = self.caecum + np.array([10, 0, -14])
        return np.asarray(base + share * (self.tip - base) + np.sin(np.pi * share) * self.bow)

    @property
    def centres(self) -> dict[str, Place]:
        return {
            "dilated_appendix": self.along(self.widest),
            "fat_stranding": self.along(self.stranding) + self.aside,
            "appendicolith": self.along(self.stone),
            "free_fluid": self.fluid,
        }


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    patient = pelvis.Patient.draw(streams.rng("body"))
    plan, level = _Plan.draw(rng), patient.body.pose.level
    top = rng.uniform(level(plan.caecum[2] + 35), level(plan.fluid[2] - 35) + _SLICES * _THICKNESS)
    planes = ct_pet.axial(top, _SLICES, _THICKNESS, 320, rng.uniform(385, 400))
    images = ct_pet.ct_series(
        Exam(streams, streams.study, "CT lower abdomen and pelvis"),
        _SERIES,
        _add_appendicitis(patient.body, plan, rng),
        planes,
        pelvis.looks("venous") | _LOOKS,
        blur=0.5,
        SeriesDescription="Abdomen venous 3 mm",
        ContrastBolusAgent="Iohexol 350",
    )
    findings, drawn = {}, {}
    for key, centre in plan.centres.items():
        image, (x, y) = _nearest(images, patient.affine[:3] @ [*centre, 1])
        findings[key] = SignLocation(slice=image.number, centre=(x, y))
        drawn[image] = [Shape("arrow", ((x, y), (x - 40, y - 30)), LABELS[key][0])]
    ground_truth = AppendicitisGroundTruth(series=_SERIES, **findings)
    return GeneratedTask(Study(images), ground_truth, b"", drawn=drawn, key_images=list(drawn))


def _nearest(images: list[Image], position: Place) -> tuple[Image, tuple[float, float]]:
    (x, y), depth = images[0].from_patient(position)
    return images[round(depth / _THICKNESS)], (round(x, 1), round(y, 1))


def _add_appendicitis(body: Body, plan: _Plan, rng: np.random.Generator) -> Body:
    appendix = _appendix(plan, rng)
    caecum = _caecum(plan, rng)
    fluid = _fluid(body, plan, rng)
    stranded = plan.centres["fat_stranding"]
    # Inflamed fat pushes the loops of bowel aside.
    clearing = union([rod((*plan.along(0), 19), (*plan.tip, 19)), ellipsoid(stranded.tolist(), (22, 22, 22))])
    taken = union([clearing, caecum.grown(2), fluid])
    structures = []
    for each in body.structures:
        solid = each.solid
        if each.name.startswith("colon"):  # Remove the standard caecum, to make room.
            solid = solid.without(Solid(lambda p: np.maximum(p.x + 42, p.z + 196)), 4)
        if each.name in _DISPLACED:
            solid = solid.without(taken.grown(3) if each.name.endswith("gas") else taken, 5)
        structures.append(replace(each, solid=solid))
        if each.name == "cavity":
            structures += [*_stranding(stranded, rng), Structure("free fluid", fluid, {0: "fluid"})]
    radius = rng.uniform(2.8, 3.6)
    (x, y, z) = plan.along(plan.stone)
    phleboliths = [
        ellipsoid((side * 44, *rng.uniform((8, -425), (30, -405))), (2, 2, 2.4)) for side in (-1, 1)
    ]
    added = [
        Structure("caecum", caecum, {-2: "fat", 0: "bowel", 2.4: "stool"}),
        Structure("caecal gas", caecum.grown(-3) & Solid(ripple(rng, 30, 6)).grown(-3), {0: "air"}),
        Structure("appendix", appendix, {0: "inflamed wall", 2.6: "pus"}),
        Structure("appendicolith", ellipsoid((x, y, z), (radius, radius, 1.2 * radius)), {0: "stone"}),
        Structure("phleboliths", union(phleboliths[rng.integers(2) :]), {0: "stone"}),
    ]
    return replace(body, structures=[*structures, *added])


def _caecum(plan: _Plan, rng: np.random.Generator) -> Solid:
    course = tube((-94, -20, -188, 18), (-92, -24, plan.caecum[2] + 26, 19), (*plan.caecum, 21))
    return course.roughened(ripple(rng, 20, 1, 4)) & CAVITY.grown(-3)


def _appendix(plan: _Plan, rng: np.random.Generator) -> Solid:
    """Return an appendix that swells to one clear peak, so that there is no doubt about its widest slice."""
    shares = np.linspace(-0.08, 1, 22)
    radii = 5 + rng.uniform(3.6, 5) * np.exp(-(((shares - plan.widest) / 0.17) ** 2))
    radii += 1.4 * np.exp(-(((shares - plan.stone) / 0.12) ** 2))
    balls = [(*plan.along(share), radius) for share, radius in zip(shares, radii, strict=True)]
    return union([rod(start, end) for start, end in pairwise(balls)])


def _stranding(centre: Place, rng: np.random.Generator) -> list[Structure]:
    """Return periappendiceal fat stranding: a haze with a net of strands, both densest in the middle."""
    patch = ellipsoid(centre.tolist(), (19, 18, 13))
    waves = ripple(rng, 14, 2.2, 5)
    haze = patch.roughened(ripple(rng, 16, 0.9)) & CAVITY
    net = Solid(lambda p: np.abs(waves(p)) + 0.1 + 0.06 * patch.distance(p), patch.low, patch.high)
    return [
        Structure("haze", haze, {2.5 * step: f"haze {step}" for step in range(5)}),
        Structure("strands", net & haze, {0: "strand"}),
    ]


def _fluid(body: Body, plan: _Plan, rng: np.random.Generator) -> Solid:
    """Return a pocket of free fluid that lies against the back of the bladder."""
    x, y, z = plan.fluid
    pocket = ellipsoid((x, y, z), (rng.uniform(18, 24), 12, 14), -0.9 * x)
    pocket = pocket.roughened(ripple(rng, 24, 1.1)).without(body.solid("bladder").grown(1))
    return pocket & slab(2, z - 16, z + 16)


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example CT slices of appendicitis for the project's documentation: the appendix, fat stranding
    and free fluid.
    """
    views = [View("", generated.key_images[at]) for at in (0, 1, 3)]
    return [overlays.render(view, with_ground_truth=False, side=400) for view in views]
