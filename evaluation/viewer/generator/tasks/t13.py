"""PEL-14: an unenhanced pelvis, from the lower lumbar spine to the upper thighs."""

import io
import plistlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.generator.anatomy import pelvis
from evaluation.viewer.generator.anatomy.solids import Field
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import Chance, Made
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.submission.task_output import View
from evaluation.viewer.tasks.t13 import VIEW, BoneGold

_SERIES, _THICKNESS = 2, 2.0
_SIDE, _RAYS, _FIELD = 1024, 512, 400  # The picture's pixels, the rays across it, and its millimetres.
_IVORY = (240, 222, 190)
_PICTURE = "vr.jpg"


def make(chance: Chance) -> Made:
    rng, patient = chance.rng("values"), pelvis.Patient.draw(chance.rng("body"))
    top, bottom = (patient.body.pose.level(z) for z in rng.uniform((-262, -535), (-225, -500)))
    planes = ct_pet.axial(top, round((top - bottom) / _THICKNESS), _THICKNESS, 288, rng.uniform(390, 410))
    images = ct_pet.ct_series(
        Exam(chance, chance.study, "CT pelvis"),
        _SERIES,
        patient.body,
        planes,
        pelvis.looks("none"),
        noise=8,
        SeriesDescription="Pelvis unenhanced 2 mm",
        BodyPartExamined="PELVIS",
    )
    affine = patient.grid_affine
    first, last = (round((planes[at].centre[2] - affine[2, 3]) / affine[2, 2]) for at in (-1, 0))
    affine[2, 3] += first * affine[2, 2]
    scanned = patient.bones.grid[first : last + 1]
    bone = Mask(scanned < 0, affine)
    name = f"3DSTATE/VRMIP-0-{images[0].uid} {images[0].number}"
    return Made(
        Study(images),
        BoneGold(series=_SERIES).with_masks(bone=bone),
        b"",
        lambda: {_PICTURE: _rendered(scanned, affine), name: _state(bone.centre)},
    )


def _state(focus: NDArray[np.float64]) -> bytes:
    """Of the preset Bone CT > Glossy."""
    _, up, toward = VIEW.axes
    camera = {"CameraPosition": focus + 1000 * toward, "CameraFocalPoint": focus, "CameraViewUp": up}
    return plistlib.dumps(
        {key: vector.astype(np.float32).tolist() for key, vector in camera.items()}
        | {"CameraClipping": [600.0, 1400.0], "Projection": 1, "superSampling": 1.0, "SUVConverted": False}
        | {"WL": 163.0, "WW": 134.0, "CLUTName": "VR Bones", "isAdvancedCLUT": False}
        | {"OpacityName": "Logarithmic Inverse Table", "ShadingValues": [0.15, 0.9, 0.3, 15.0]}
        | {"ShadingFlag": 1, "clipRangeActivated": False, "clippingRangeThickness": 0.0}
    )


def _rendered(distances: Field, affine: NDArray[np.float64]) -> bytes:
    """A JPEG of the bones' surface, lit from the camera."""
    grid = np.pad(distances, 1, constant_values=1)  # Closes the bones where the scan cuts them.
    right, up, toward = (VIEW.axes @ np.linalg.inv(affine[:3, :3]).T)[:, ::-1]  # In voxels per millimetre.
    down, across = (np.indices((_RAYS, _RAYS)).reshape(2, -1, 1) / _RAYS - 0.5) * _FIELD
    rays, places = _hits(grid, np.divide(grid.shape, 2) + across * right - down * up, toward)
    slopes = np.array([_at(grid, places + way) - _at(grid, places - way) for way in (toward, right, up)])
    facing = np.abs(slopes[0]) / (np.linalg.norm(slopes, axis=0) + 1e-6)
    pixels = np.zeros((_RAYS * _RAYS, 3), np.uint8)
    pixels[rays] = (0.2 + 0.8 * facing[:, None]) * _IVORY
    picture = Pillow.fromarray(pixels.reshape(_RAYS, _RAYS, 3)).resize((_SIDE, _SIDE))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def _hits(grid: Field, through: Field, toward: Field) -> tuple[NDArray[np.intp], Field]:
    """The rays that meet bone, and where. Each steps on by its distance from the nearest."""
    with np.errstate(divide="ignore", invalid="ignore"):
        walls = np.stack([-through / toward, (np.subtract(grid.shape, 1) - through) / toward])
    depth, end = walls.max(axis=0).min(axis=1) - 1e-3, walls.min(axis=0).max(axis=1)
    going = np.flatnonzero(depth > end)
    while going.size:
        away = _at(grid, through[going] + depth[going, None] * toward)
        depth[going] -= np.where(away > 0, np.maximum(0.85 * away, 0.5), away)
        going = going[(away > 0) & (depth[going] > end[going])]
    rays = np.flatnonzero(depth > end)
    return rays, through[rays] + depth[rays, None] * toward


def _at(grid: Field, places: Field) -> Field:
    return np.asarray(ndimage.map_coordinates(grid, places.T, order=1, cval=1))


def pictures(made: Made) -> list[Pillow.Image]:
    images = made.study.images
    views = [View("", images[round(share * len(images))], window=(300, 1200)) for share in (0.33, 0.6)]
    rendering = Pillow.open(io.BytesIO(made.exports()[_PICTURE])).resize((400, 400))
    return [*(overlays.render(view, with_gold=False, side=400) for view in views), rendering]
