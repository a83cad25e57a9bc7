"""Generate the study for T13: an unenhanced CT of the pelvis, from the lower lumbar spine to the thighs."""

import io
import plistlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.generator.anatomy import pelvis
from evaluation.viewer.generator.anatomy.solids import Field
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t13 import VIEW, BoneGroundTruth

_SERIES, _THICKNESS = 2, 2.0
_SIDE, _RAYS, _FIELD = 1024, 512, 400  # The picture's pixels, the rays across it, and its millimetres.
_IVORY = (240, 222, 190)
_PICTURE = "vr.jpg"


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    patient = pelvis.Patient.draw(streams.rng("body"))
    top, bottom = (patient.body.pose.level(z) for z in rng.uniform((-262, -535), (-225, -500)))
    planes = ct_pet.axial(top, round((top - bottom) / _THICKNESS), _THICKNESS, 288, rng.uniform(390, 410))
    images = ct_pet.ct_series(
        Exam(streams, streams.study, "CT pelvis"),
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
    return GeneratedTask(
        Study(images),
        BoneGroundTruth(series=_SERIES).with_masks(bone=bone),
        b"",
        lambda: {_PICTURE: _render_bones(scanned, affine), name: _saved_state(bone.centre)},
    )


def _saved_state(focus: NDArray[np.float64]) -> bytes:
    """Return the 3D state file that Horos saves for the required view with the preset Bone CT > Glossy."""
    _, up, toward = VIEW.axes
    camera = {"CameraPosition": focus + 1000 * toward, "CameraFocalPoint": focus, "CameraViewUp": up}
    return plistlib.dumps(
        {key: vector.astype(np.float32).tolist() for key, vector in camera.items()}
        | {"CameraClipping": [600.0, 1400.0], "Projection": 1, "superSampling": 1.0, "SUVConverted": False}
        | {"WL": 163.0, "WW": 134.0, "CLUTName": "VR Bones", "isAdvancedCLUT": False}
        | {"OpacityName": "Logarithmic Inverse Table", "ShadingValues": [0.15, 0.9, 0.3, 15.0]}
        | {"ShadingFlag": 1, "clipRangeActivated": False, "clippingRangeThickness": 0.0}
    )


def _render_bones(distances: Field, affine: NDArray[np.float64]) -> bytes:
    """Render the surface of the bones, lit from the camera, and return it as a JPEG."""
    grid = np.pad(distances, 1, constant_values=1)  # Closes the bones where the scan cuts them.
    right, up, toward = (VIEW.axes @ np.linalg.inv(affine[:3, :3]).T)[:, ::-1]  # In voxels per millimetre.
    down, across = (np.indices((_RAYS, _RAYS)).reshape(2, -1, 1) / _RAYS - 0.5) * _FIELD
    rays, places = _trace_rays(grid, np.divide(grid.shape, 2) + across * right - down * up, toward)
    slopes = np.array(
        [_interpolate(grid, places + way) - _interpolate(grid, places - way) for way in (toward, right, up)]
    )
    facing = np.abs(slopes[0]) / (np.linalg.norm(slopes, axis=0) + 1e-6)
    pixels = np.zeros((_RAYS * _RAYS, 3), np.uint8)
    pixels[rays] = (0.2 + 0.8 * facing[:, None]) * _IVORY
    picture = Pillow.fromarray(pixels.reshape(_RAYS, _RAYS, 3)).resize((_SIDE, _SIDE))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def _trace_rays(grid: Field, through: Field, toward: Field) -> tuple[NDArray[np.intp], Field]:
    """March rays through a distance grid.

    Return the indexes of the rays that hit bone, and the hit points.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        walls = np.stack([-through / toward, (np.subtract(grid.shape, 1) - through) / toward])
    depth = walls.max(axis=0).min(axis=1) - 1e-3
    end = walls.min(axis=0).max(axis=1)
    going = np.flatnonzero(depth > end)
    while going.size:
        away = _interpolate(grid, through[going] + depth[going, None] * toward)
        depth[going] -= np.where(away > 0, np.maximum(0.85 * away, 0.5), away)
        going = going[(away > 0) & (depth[going] > end[going])]
    rays = np.flatnonzero(depth > end)
    return rays, through[rays] + depth[rays, None] * toward


def _interpolate(grid: Field, places: Field) -> Field:
    return np.asarray(ndimage.map_coordinates(grid, places.T, order=1, cval=1))


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    images = generated.study.images
    views = [View("", images[round(share * len(images))], window=(300, 1200)) for share in (0.33, 0.6)]
    rendering = Pillow.open(io.BytesIO(generated.exports()[_PICTURE])).resize((400, 400))
    return [*(overlays.render(view, with_ground_truth=False, side=400) for view in views), rendering]
