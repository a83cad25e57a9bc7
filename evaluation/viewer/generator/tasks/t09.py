"""Generate the study for T09: a venous-phase CT of the kidneys, with a cyst that bulges from each kidney."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import skeleton, tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import Solid
from evaluation.viewer.generator.anatomy.tissues import Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import ct_pet, lesions
from evaluation.viewer.generator.modalities.lesions import Lump
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.outlines import mask_sections
from evaluation.viewer.tasks.t09 import CystGroundTruth

_SERIES, _SLICES, _THICKNESS = 2, 84, 2
_CORNERS = 20  # The number of corners of each outline in the solution.


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    cyst = _place_cyst(rng, body, 1, math.exp(rng.uniform(math.log(14), math.log(25))))
    other = _place_cyst(rng, body, -1, rng.uniform(7, 15))
    added = [*_cyst_structures(body, "left kidney", cyst), *_cyst_structures(body, "right kidney", other)]
    kidney = body.pose.level(body.levels.hila[1] - 15)
    bottom = min(kidney - 62, cyst.solid.low[2] - 10) - rng.uniform(0, 34)
    top = bottom + _SLICES * _THICKNESS
    planes = lesions.centred_slices(body.pose.shift, top, _SLICES, _THICKNESS, 384, rng.uniform(310, 335))
    images = ct_pet.ct_series(
        Exam(streams, streams.study, "CT kidneys"), _SERIES, replace(body, fixed=[*body.fixed, *added]),
        planes, tissues.attenuation("venous"), noise=12,
        SeriesDescription="Kidneys venous 2 mm", ContrastBolusAgent="Iohexol 350",
    )  # fmt: skip
    mask = cyst.mask(images)
    shown = list(mask_sections(mask, images))
    values = {
        "volume_ml": round(cyst.volume_ml, 2),
        "first_slice": shown[0].number,
        "last_slice": shown[-1].number,
    }
    return GeneratedTask(
        Study(images),
        CystGroundTruth.model_validate(values | {"series": _SERIES}).with_masks(cyst=mask),
        as_json(values),
        drawn={
            each: [lesions.project_shape(each, "polygon", cyst.rim(lesions.slice_height(each), _CORNERS))]
            for each in shown
        },
    )


def _place_cyst(rng: np.random.Generator, body: Body, side: int, radius: float) -> Lump:
    """Place a cyst at a kidney's surface, away from the hilum and where the nearby organs leave most room."""
    middle = body.levels.hila[side > 0] - 15
    places = rng.uniform((70, 5, middle - 58), (105, 66, middle + 12), (1000, 3)) * (side, 1, 1)
    places = places[np.linalg.norm(places - (side * 72, 36, middle), axis=1) > 23]
    depth = lesions.depths(body.solid("left kidney" if side > 0 else "right kidney"), places)
    room = np.minimum(lesions.depths(skeleton.CAVITY, places), np.abs(places[:, 0]) - 48)
    for neighbour in ("spleen", "colon") if side > 0 else ("liver", "colon"):
        room = np.minimum(room, -lesions.depths(body.solid(neighbour), places))
    reach = 1.1 * radius / body.pose.scale[0]
    fitness = np.where((depth > -0.15 * radius) & (depth < 0.4 * radius), np.minimum(room, reach), -np.inf)
    radii = radius * rng.uniform((1, 0.85, 0.92), (1.1, 1, 1.15))
    return Lump.draw(rng, radii.tolist(), 0.025).at(
        lesions.to_patient(body.pose, places[fitness.argmax()].tolist())
    )


def _cyst_structures(body: Body, kidney: str, cyst: Lump) -> list[Structure]:
    """Return a renal cyst with a rim of fat around it and a claw of cortex around its base."""
    standard, solid = body.solid(kidney), cyst.solid
    organ = Solid(lambda p: standard.distance(body.pose.standard(p)))
    claw = organ.blended(solid.grown(-1), 9).without(organ.grown(-3)) & solid.grown(7)
    return [
        Structure("fat", solid.grown(2.5).without(organ.grown(-1)), {0: "fat"}),
        Structure("claw", claw, {0: "renal cortex"}),
        Structure("cyst", solid, {0: "fluid"}),
    ]


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    shown = list(generated.drawn)
    views = [View("", shown[len(shown) * sixths // 6]) for sixths in (1, 3)]
    return [overlays.render(view, with_ground_truth=False, side=400) for view in views]
