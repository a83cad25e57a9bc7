"""T13: the bones of a pelvis, rendered from a set direction."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from PIL import Image as Pillow

from evaluation.viewer.imaging import renders
from evaluation.viewer.imaging.renders import Angles, Silhouette
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.readers.horos import cameras
from evaluation.viewer.readers.horos.cameras import State
from evaluation.viewer.scoring.parts import ROUNDING, Part, amount, close
from evaluation.viewer.scoring.task import Gold, unanswered_task
from evaluation.viewer.submission.task_output import Run

VIEW = Angles(azimuth=30, elevation=0, roll=0)
_SOFT_HU = 60  # Muscle lies under it, and each of Horos's bone presets that draws no skin begins over it.
_MOST_SOLID = 0.9  # Bones fill up to 0.85 of their hull, and a body over 0.98.
_LEAST_OVERLAP = 0.8  # A faithful rendering has over 0.85, and one that is 30° off has under 0.72.
_LEAST_SSIM = 0.8
_DISTANCES = math.inf, 1 / math.sin(math.radians(15))  # Parallel, and where a 30° lens just holds it all.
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


class BoneGold(Gold):
    MASKS = ("bone",)  # All that a bone preset shows.
    PICTURES = ("reference",)  # The viewer's own rendering, if there is one.
    SERIES = ("series",)
    series: Series

    def faults(self, study: Study) -> Iterator[str]:
        if (reference := self.picture("reference")) is None:
            return
        if reference.width != reference.height:
            yield "the reference picture is not square"
        if not _is_open(renders.solidity(renders.silhouette(reference.convert("RGB")))):
            yield "the reference picture does not show bones alone on a plain background"


@dataclass(frozen=True)
class _Picture:
    size: tuple[int, int]
    solidity: float | None
    overlap: float
    ssim: float | None  # None without a reference.


def verify(run: Run[None], gold: BoneGold) -> list[Part]:
    pictures, states = _pictures(run, gold), _states(run, gold)
    return [
        _size(pictures, run.settings.render_side),
        _bone_only(pictures, states),
        _angle(states),
        _likeness(pictures, has_reference=gold.picture("reference") is not None),
    ]


def _size(pictures: list[_Picture], side: int) -> Part:
    sizes = sorted({picture.size for picture in pictures})
    measured = ", ".join(f"{width}×{height}" for width, height in sizes) or "no picture"
    return Part("export size", 20, sizes == [(side, side)], measured, f"{side}×{side}", evidence="picture")


def _bone_only(pictures: list[_Picture], states: list[State]) -> Part:
    solidity = _worst(max, [picture.solidity for picture in pictures])
    edge = _worst(min, [state.clear_up_to for state in states])
    drawn = "no saved window" if edge is None else f"drawn from {amount(edge, 'HU')}"
    filled = "nothing rendered" if solidity is None else f"{solidity:.1%} of its convex hull filled"
    return Part(
        "bone only",
        30,
        edge is not None and edge >= _SOFT_HU - ROUNDING and _is_open(solidity),
        f"{drawn}; {filled}",
        f"nothing drawn under {_SOFT_HU} HU, and a picture that fills at most {_MOST_SOLID:.0%} of its hull",
        evidence="saved",
    )


def _is_open(solidity: float | None) -> bool:
    """Soft tissue would fill the gaps between the bones, from whichever side they are seen."""
    return solidity is not None and solidity <= _MOST_SOLID + ROUNDING


def _angle(states: list[State]) -> Part:
    def error(angles: Angles) -> float:
        return max(abs(given - wanted) for given, wanted in zip(angles, VIEW, strict=True))

    worst = max(sorted(Angles.of(state.toward, state.up) for state in states), key=error, default=None)
    said = [f"{name} {amount(value, '°')}" for name, value in zip(Angles._fields, worst or (), strict=False)]
    return Part(
        "view angle",
        25,
        worst is not None and close(error(worst), 0, 5),
        ", ".join(said) or "no saved state",
        "within 5° of azimuth 30° toward the patient's left, elevation 0° and roll 0°",
        evidence="saved",
    )


def _likeness(pictures: list[_Picture], *, has_reference: bool) -> Part:
    overlap = min((picture.overlap for picture in pictures), default=0)
    credit, found = overlap >= _LEAST_OVERLAP - ROUNDING, f"overlap {overlap:.3f}"
    limit = f"silhouette overlap at least {_LEAST_OVERLAP:.2f}"
    if has_reference:
        # The overlap is still needed: where most of a reference is background, a blank picture has its SSIM.
        ssim = min((picture.ssim or 0 for picture in pictures), default=0)
        credit, found = credit and ssim >= _LEAST_SSIM - ROUNDING, f"SSIM {ssim:.3f}, {found}"
        limit = f"SSIM at least {_LEAST_SSIM:.2f}, and {limit}"
    measured = f"pictures: {len(pictures)}" if pictures else "no picture"
    return Part("likeness", 25, credit, measured, limit, found if pictures else "", "picture")


def _worst(pick: Callable[[list[float]], float], values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return pick(known) if known and len(known) == len(values) else None


def _pictures(run: Run[None], gold: BoneGold) -> list[_Picture]:
    """Those named `vr`, else all."""
    expected, reference = cache(partial(_expected, gold)), gold.picture("reference")

    def measured(names: Sequence[str]) -> list[_Picture]:
        return [_measured(picture, expected(), reference) for _, picture in run.pictures(names)]

    named = [name for name in run.names if name.rpartition("/")[2].partition(".")[0].casefold() == "vr"]
    if len(set(found := measured(named) or measured(run.names))) > 1:
        run.warn("several-pictures", "There are several pictures, so the worst counts. Name just one vr.")
    return found


def _expected(gold: BoneGold) -> list[Silhouette]:
    if (reference := gold.picture("reference")) is not None:
        return [renders.silhouette(reference.convert("RGB"))]
    return renders.projections(gold.mask("bone"), [(VIEW, distance) for distance in _DISTANCES])


def _measured(picture: Pillow.Image, expected: list[Silhouette], reference: Pillow.Image | None) -> _Picture:
    shape = renders.silhouette(picture)
    overlap = max(renders.overlap(shape, each) for each in expected)
    ssim = None if reference is None else renders.ssim(picture, reference)
    return _Picture(picture.size, renders.solidity(shape), overlap, ssim)


def _states(run: Run[None], gold: BoneGold) -> list[State]:
    """Horos keeps those of other series, and of MIPs, in the same folder."""
    own = {None, *(image.uid for image in run.study.series(gold.series))}
    found: set[State] = set()
    for name, states in run.each(cameras.fits, cameras.read):
        if any(state.projects or state.sop_instance_uid not in own for state in states):
            run.notes.append(f"{name} is the state of a MIP or of another series, and is ignored.")
        else:
            found.update(replace(state, sop_instance_uid=None) for state in states)
    if len(found) > 1:
        run.warn("several-states", "There are several saved cameras, so the worst counts. Hand in one.")
    if run.names and not found:
        message = "No file is the state of this volume rendering. Close its window, and copy VRMIP-0-… from"
        run.warn("no-state", f"{message} the 3DSTATE folder of Horos's database into output/.")
    return list(found)


TASK = unanswered_task(INSTRUCTION, BoneGold, verify, asks_for_picture=True)
