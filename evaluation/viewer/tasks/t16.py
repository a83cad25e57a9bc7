"""T16: the biparietal diameter, on the frame of a clip that shows the transthalamic plane."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import shapely
from pydantic import Field

from evaluation.viewer.imaging import calibration
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring.parts import ROUNDING, Evidence, Part, amount, close, within
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Place, Whole
from evaluation.viewer.submission.task_output import Run, View

INSTRUCTION = """\
Open the ultrasound clip OB-22 in RadiAnt. It sweeps through a fetal head. Find a frame in the transthalamic
plane: it shows the midline, the cavum septi pellucidi and both thalami, and no cerebellum.

On that frame, measure the biparietal diameter with the length tool: at right angles to the midline, where the
head is widest, from the outer edge of the near skull wall to the inner edge of the far one.

Give the `frame`, counted from 1, the diameter `bpd_mm`, and the two ends of your line as `calipers`, in
pixels. Export the frame with the line visible, as a JPEG or BMP, into `output/`."""
EXAMPLE = {"frame": 1, "bpd_mm": 0, "calipers": [[10, 10], [10, 20]]}
_FRAMES, _OFF_SKULL_MM, _AGREEMENT_MM = 3, 3, 0.5

Wall = Annotated[tuple[Point, ...], Field(min_length=2)]  # A line along the middle of the bone.


class Diameter(Answer):
    frame: Whole | None = None
    bpd_mm: Millimetres | None = None
    calipers: tuple[Place, Place] | None = None


class HeadGold(Gold):
    first_frame: int
    last_frame: int
    bpd_mm: float
    calipers: tuple[Point, Point]  # On the middle one of those frames.
    walls: dict[int, tuple[Wall, Wall]]  # The skull's near and far sides, by frame.

    def pixel_size(self, study: Study) -> float | None:
        return calibration.pixel_size(study.images[0].header)

    def faults(self, study: Study) -> Iterator[str]:
        clip = study.images[0]
        if len(study.images) != 1:
            yield f"the study has {len(study.images)} clips, where one is needed"
        if not 1 <= self.first_frame <= self.last_frame <= clip.frames:
            yield f"the frames must run upwards, from 1 to {clip.frames}"
        elif lacking := set(range(self.first_frame, self.last_frame + 1)) - set(self.walls):
            yield f"walls has no frame {min(lacking)}"
        if (length := calibration.length_mm(clip.header, *self.calipers)) is None:
            yield "the calipers lie in no calibrated region of the clip"
        elif not close(length, self.bpd_mm, 1):
            yield f"the calipers are {amount(length, 'mm')} apart, which is not bpd_mm"


def verify(run: Run[Diameter], gold: HeadGold) -> list[Part]:
    clip, given = run.study.images[0], run.answer.frame
    frame = given if given is not None and 1 <= given <= clip.frames else None
    if given != frame:
        run.warn("no-such-frame", f"There is no frame {given}. The clip's frames are 1 to {clip.frames}.")
    line, evidence = _line(run, frame)
    if frame:
        run.show(View(f"frame {frame}", clip, [line] if line else [], frame=frame))
    middle = (gold.first_frame + gold.last_frame) // 2
    right = [Shape("line", gold.calipers)]
    run.show(View(f"the plane, frame {middle}", clip, gold=right, frame=middle, secret=True))
    return [
        Part(
            "frame",
            40,
            frame is not None and gold.first_frame - _FRAMES <= frame <= gold.last_frame + _FRAMES,
            "not given" if given is None else str(given),
            f"within {_FRAMES} of a frame in the plane",
            f"{gold.first_frame} to {gold.last_frame}",
        ),
        within("diameter", run.answer.bpd_mm, gold.bpd_mm, 1, weight=50, unit="mm"),
        replace(_calipers(clip, line, run.answer.bpd_mm, gold.walls.get(frame or 0)), evidence=evidence),
    ]


def _line(run: Run[Diameter], frame: int | None) -> tuple[Shape | None, Evidence]:
    """The declared calipers, else the only saved line on the reported frame."""
    if run.answer.calipers:
        return Shape("line", tuple(each.point for each in run.answer.calipers)), "declared"
    saved = {
        tuple(sorted(shape.points))
        for shape in run.shapes
        if shape.kind == "line" and shape.frame in (frame, None)
    }
    if len(saved) > 1:
        run.warn("several-lines", "Several lines are saved on the frame. Keep one, or give `calipers`.")
    return (Shape("line", saved.pop()), "saved") if len(saved) == 1 else (None, "declared")


def _calipers(
    clip: Image, line: Shape | None, reported: float | None, walls: tuple[Wall, Wall] | None
) -> Part:
    limit = (
        f"within {_AGREEMENT_MM} mm of the reported diameter, and on the reported frame one within"
        f" {_OFF_SKULL_MM} mm of the middle of each skull wall"
    )
    part = Part("calipers", 10, 0, "not given", limit)
    if line is None:
        return part
    if (length := calibration.length_mm(clip.header, *line.points)) is None:
        return replace(part, measured="outside the calibrated part of the picture")
    part = replace(part, measured=f"{amount(length, 'mm')} apart")
    if walls is None:
        return part
    off = min(
        max(_distance_mm(clip, point, wall) for point, wall in zip(ends, walls, strict=True))
        for ends in (line.points, line.points[::-1])
    )
    return replace(
        part,
        credit=close(reported, length, _AGREEMENT_MM) and off <= _OFF_SKULL_MM + ROUNDING,
        gold=f"the worse is {amount(off, 'mm')} from its wall" if off < float("inf") else "off the skull",
    )


def _distance_mm(clip: Image, point: Point, wall: Wall) -> float:
    x, y = shapely.shortest_line(shapely.LineString(wall), shapely.Point(point)).coords[0]
    distance = calibration.length_mm(clip.header, point, (x, y))
    return float("inf") if distance is None else distance


_KEYS = {"frame": ("frame",), "diameter": ("bpd_mm",), "calipers": ("calipers", "frame", "bpd_mm")}
TASK = typed_task(
    INSTRUCTION, "bpd.json", Diameter, EXAMPLE, HeadGold, verify, keys=_KEYS, asks_for_picture=True
)
