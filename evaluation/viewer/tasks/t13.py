"""Task T13: make a volume rendering of the pelvic bones from a given direction."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from PIL import Image as Pillow

from evaluation.viewer.imaging import renders
from evaluation.viewer.imaging.renders import Angles, Silhouette
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.readers.horos import cameras
from evaluation.viewer.readers.horos.cameras import CameraState
from evaluation.viewer.scoring.parts import ROUNDING, Part, format_amount, is_close
from evaluation.viewer.scoring.task import GroundTruth, export_only_task
from evaluation.viewer.submission.task_output import TaskOutput

VIEW = Angles(azimuth=30, elevation=0, roll=0)
_SOFT_HU = 60  # Muscle is below this value, and Horos's bone presets that draw no skin all start above it.
_MAX_SOLID = 0.9  # Bones fill up to 0.85 of their convex hull, and a whole body over 0.98.
_MIN_OVERLAP = 0.8  # A faithful rendering has over 0.85, and one that is 30° off has under 0.72.
_MIN_SSIM = 0.8
# A parallel projection, and the distance at which a 30° lens just shows all the bones.
_DISTANCES = math.inf, 1 / math.sin(math.radians(15))
INSTRUCTION = f"""\
Open the pelvic CT PEL-14 in Horos, and choose 3D Viewer > 3D Volume Rendering.

1. Show the bones alone, with the 3D preset Bone CT > Glossy on its black background. Nothing under
   {_SOFT_HU} HU may be drawn: the Bone CT presets that have a 16-bit CLUT draw skin too.
2. From the upright anterior view, move the camera 30° about the body's long axis **toward the patient's
   left**, so that the left hip is the nearer. Do not tilt or roll it. Each of these angles may be 5° off.
   Keep all the bones in view, and zoom or pan only if that needs it.
3. Export the view as `output/vr.jpg`, `vr.tif`, `vr.png` or `vr.dcm` (DICOM in 8-bit RGB). It must be
   1024 × 1024 pixels, unless the challenge sets another size. Horos exports the view as large as it is
   on the screen, so size the window first.
4. Close the 3D window without moving the camera. Only then does Horos save the view's state, as
   `3DSTATE/VRMIP-0-…` in its database folder. That file must be copied into `output/`. A fly-through with
   this one camera, exported as XML, serves as well.

Hand in one picture and one state: where there are several, the worst counts. There is no answer file."""


class BoneGroundTruth(GroundTruth):
    MASKS = ("bone",)  # Everything that a bone preset shows.
    PICTURES = ("reference",)  # The viewer's own rendering, if there is one.
    SERIES = ("series",)
    series: Series

    def find_problems(self, study: Study) -> Iterator[str]:
        if (reference := self.picture("reference")) is None:
            return
        if reference.width != reference.height:
            yield "the reference picture is not square"
        if not _has_gaps(renders.solidity(renders.silhouette(reference.convert("RGB")))):
            yield "the reference picture does not show bones alone on a plain background"


@dataclass(frozen=True)
class _PictureMeasures:
    size: tuple[int, int]
    solidity: float | None
    overlap: float
    ssim: float | None  # None without a reference.


def verify(output: TaskOutput[None], ground_truth: BoneGroundTruth) -> list[Part]:
    """Score task T13, a 3D rendering of the pelvis: the picture's size, that it shows only bone, the camera
    angle, and the silhouette.
    """
    pictures = _measure_pictures(output, ground_truth)
    states = _read_cameras(output, ground_truth)
    return [
        _score_size(pictures, output.settings.render_side),
        _score_bone_only(pictures, states),
        _score_angle(states),
        _score_likeness(pictures, has_reference=ground_truth.picture("reference") is not None),
    ]


def _score_size(pictures: list[_PictureMeasures], side: int) -> Part:
    sizes = sorted({picture.size for picture in pictures})
    measured = ", ".join(f"{width}×{height}" for width, height in sizes) or "no picture"
    return Part("export size", 20, sizes == [(side, side)], measured, f"{side}×{side}", evidence="picture")


def _score_bone_only(pictures: list[_PictureMeasures], states: list[CameraState]) -> Part:
    solidity = _worst(max, [picture.solidity for picture in pictures])
    edge = _worst(min, [state.clear_up_to for state in states])
    drawn = "no saved window" if edge is None else f"drawn from {format_amount(edge, 'HU')}"
    filled = "nothing rendered" if solidity is None else f"{solidity:.1%} of its convex hull filled"
    return Part(
        "bone only",
        30,
        edge is not None and edge >= _SOFT_HU - ROUNDING and _has_gaps(solidity),
        f"{drawn}; {filled}",
        f"nothing drawn under {_SOFT_HU} HU, and a picture that fills at most {_MAX_SOLID:.0%} of its hull",
        evidence="saved",
    )


def _has_gaps(solidity: float | None) -> bool:
    """Return whether a silhouette has the gaps of a skeleton, which soft tissue would fill."""
    return solidity is not None and solidity <= _MAX_SOLID + ROUNDING


def _score_angle(states: list[CameraState]) -> Part:
    def error(angles: Angles) -> float:
        return max(abs(given - expected) for given, expected in zip(angles, VIEW, strict=True))

    worst = max(sorted(Angles.of(state.toward, state.up) for state in states), key=error, default=None)
    descriptions = [
        f"{name} {format_amount(value, '°')}"
        for name, value in zip(Angles._fields, worst or (), strict=False)
    ]
    return Part(
        "view angle",
        25,
        worst is not None and is_close(error(worst), 0, 5),
        ", ".join(descriptions) or "no saved state",
        "within 5° of azimuth 30° toward the patient's left, elevation 0° and roll 0°",
        evidence="saved",
    )


def _score_likeness(pictures: list[_PictureMeasures], *, has_reference: bool) -> Part:
    overlap = min((picture.overlap for picture in pictures), default=0)
    credit = overlap >= _MIN_OVERLAP - ROUNDING
    remark = f"overlap {overlap:.3f}"
    limit = f"silhouette overlap at least {_MIN_OVERLAP:.2f}"
    if has_reference:
        # The overlap is still needed: where most of a reference is background, a blank picture has its SSIM.
        ssim = min((picture.ssim or 0 for picture in pictures), default=0)
        credit = credit and ssim >= _MIN_SSIM - ROUNDING
        remark = f"SSIM {ssim:.3f}, {remark}"
        limit = f"SSIM at least {_MIN_SSIM:.2f}, and {limit}"
    measured = f"pictures: {len(pictures)}" if pictures else "no picture"
    return Part("likeness", 25, credit, measured, limit, remark if pictures else "", "picture")


def _worst(pick: Callable[[list[float]], float], values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return pick(known) if known and len(known) == len(values) else None


def _measure_pictures(output: TaskOutput[None], ground_truth: BoneGroundTruth) -> list[_PictureMeasures]:
    """Compute the properties that are scored for each submitted picture of a 3D rendering.

    Use the files named `vr` (such as `vr.png`), or all pictures if there are none.
    """
    expected = cache(partial(_expected_silhouettes, ground_truth))
    reference = ground_truth.picture("reference")

    def measured(names: Sequence[str]) -> list[_PictureMeasures]:
        return [_measure_picture(picture, expected(), reference) for _, picture in output.pictures(names)]

    named = [name for name in output.names if name.rpartition("/")[2].partition(".")[0].casefold() == "vr"]
    pictures = measured(named) or measured(output.names)
    if len(set(pictures)) > 1:
        output.warn(
            "several-pictures",
            "Several submitted pictures could be the 3D rendering, so the lowest-scoring one counts. "
            "Submit just one named `vr`, such as vr.png.",
        )
    return pictures


def _expected_silhouettes(ground_truth: BoneGroundTruth) -> list[Silhouette]:
    if (reference := ground_truth.picture("reference")) is not None:
        return [renders.silhouette(reference.convert("RGB"))]
    return renders.project_mask(ground_truth.mask("bone"), [(VIEW, distance) for distance in _DISTANCES])


def _measure_picture(
    picture: Pillow.Image, expected: list[Silhouette], reference: Pillow.Image | None
) -> _PictureMeasures:
    shape = renders.silhouette(picture)
    overlap = max(renders.overlap(shape, each) for each in expected)
    ssim = None if reference is None else renders.ssim(picture, reference)
    return _PictureMeasures(picture.size, renders.solidity(shape), overlap, ssim)


def _read_cameras(output: TaskOutput[None], ground_truth: BoneGroundTruth) -> list[CameraState]:
    """Return the 3D camera settings that a participant saved in the Horos viewer, skipping those of maximum
    intensity projections and of other series.
    """
    own = {None, *(image.uid for image in output.study.series(ground_truth.series))}
    distinct: set[CameraState] = set()
    for name, states in output.read_each(cameras.fits, cameras.read):
        if any(state.projects or state.sop_instance_uid not in own for state in states):
            output.notes.append(
                f"{name} is ignored: the task needs the camera position of its volume rendering, but this "
                "file is for a maximum intensity projection (MIP) or another series. That is harmless if "
                "you also sent the right file."
            )
        else:
            distinct.update(replace(state, sop_instance_uid=None) for state in states)
    if len(distinct) > 1:
        output.warn(
            "several-states",
            "The submitted files hold several camera positions for the 3D rendering, so the lowest-scoring "
            "one counts. Submit only one.",
        )
    if output.names and not distinct:
        message = (
            "No submitted file holds the volume rendering's camera position. Close the 3D window so that "
            "Horos saves it, and copy VRMIP-0-… from"
        )
        output.warn("no-state", f"{message} the 3DSTATE folder of Horos's database into output/.")
    return list(distinct)


TASK = export_only_task(INSTRUCTION, BoneGroundTruth, verify, asks_for_picture=True)
