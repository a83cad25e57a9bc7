"""Task T16: find the transthalamic plane in a fetal ultrasound clip, and measure the biparietal diameter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import shapely
from pydantic import Field

from evaluation.viewer.imaging import calibration
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    ROUNDING,
    Evidence,
    Part,
    format_amount,
    is_close,
    score_within,
)
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Place, Whole
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the ultrasound clip OB-22 in RadiAnt. It sweeps through a fetal head. Find a frame in the transthalamic
plane: it shows the midline, the cavum septi pellucidi and both thalami, and no cerebellum.

On that frame, measure the biparietal diameter with the length tool: at right angles to the midline, where the
head is widest, from the outer edge of the near skull wall to the inner edge of the far one.

Give the `frame`, counted from 1, the diameter `bpd_mm`, and the two ends of your line as `calipers`, in
pixels. Export the frame with the line visible, as a JPEG or BMP, into `output/`."""
EXAMPLE = {"frame": 1, "bpd_mm": 0, "calipers": [[10, 10], [10, 20]]}
_FRAMES = 3
_OFF_SKULL_MM = 3
_AGREEMENT_MM = 0.5

Wall = Annotated[tuple[Point, ...], Field(min_length=2)]  # A line along the middle of the bone.


class Diameter(Answer):
    frame: Whole | None = None
    bpd_mm: Millimetres | None = None
    calipers: tuple[Place, Place] | None = None


class HeadGroundTruth(GroundTruth):
    first_frame: int
    last_frame: int
    bpd_mm: float
    calipers: tuple[Point, Point]  # On the frame midway between the first and the last.
    walls: dict[int, tuple[Wall, Wall]]  # The skull's near and far sides, by frame.

    def pixel_size(self, study: Study) -> float | None:
        return calibration.pixel_size(study.images[0].header)

    def find_problems(self, study: Study) -> Iterator[str]:
        clip = study.images[0]
        if len(study.images) != 1:
            yield f"the study has {len(study.images)} clips, where one is needed"
        if not 1 <= self.first_frame <= self.last_frame <= clip.frames:
            yield f"first_frame and last_frame must be in order, and from 1 to {clip.frames}"
        elif lacking := set(range(self.first_frame, self.last_frame + 1)) - set(self.walls):
            yield f"the field walls has no frame {min(lacking)}"
        if (length := calibration.length_mm(clip.header, *self.calipers)) is None:
            yield "the calipers lie in no calibrated region of the clip"
        elif not is_close(length, self.bpd_mm, 1):
            yield f"the calipers are {format_amount(length, 'mm')} apart, which is not bpd_mm"


def verify(output: TaskOutput[Diameter], ground_truth: HeadGroundTruth) -> list[Part]:
    """Score task T16, on a fetal ultrasound clip: the frame that a participant chose, their biparietal
    diameter, and the position of their calipers.
    """
    clip, given = output.study.images[0], output.answer.frame
    frame = given if given is not None and 1 <= given <= clip.frames else None
    if given != frame:
        output.warn("no-such-frame", f"There is no frame {given}. The clip's frames are 1 to {clip.frames}.")
    line, evidence = _find_line(output, frame)
    if frame:
        output.show(View(f"frame {frame}", clip, [line] if line else [], frame=frame))
    middle = (ground_truth.first_frame + ground_truth.last_frame) // 2
    expected = [Shape("line", ground_truth.calipers)]
    output.show(View(f"the plane, frame {middle}", clip, ground_truth=expected, frame=middle, secret=True))
    return [
        Part(
            "frame",
            40,
            frame is not None
            and ground_truth.first_frame - _FRAMES <= frame <= ground_truth.last_frame + _FRAMES,
            NOT_GIVEN if given is None else str(given),
            f"within {_FRAMES} of a frame in the plane",
            f"{ground_truth.first_frame} to {ground_truth.last_frame}",
        ),
        score_within("diameter", output.answer.bpd_mm, ground_truth.bpd_mm, 1, weight=50, unit="mm"),
        replace(
            _score_calipers(clip, line, output.answer.bpd_mm, ground_truth.walls.get(frame or 0)),
            evidence=evidence,
        ),
    ]


def _find_line(output: TaskOutput[Diameter], frame: int | None) -> tuple[Shape | None, Evidence]:
    """Return a participant's measurement line on an ultrasound clip: from their answer file, or else the only
    line that they drew on `frame`.
    """
    if output.answer.calipers:
        return Shape("line", tuple(each.point for each in output.answer.calipers)), "declared"
    saved = {
        tuple(sorted(shape.points))
        for shape in output.shapes
        if shape.kind == "line" and shape.frame in (frame, None)
    }
    if len(saved) > 1:
        output.warn(
            "several-lines",
            "Several measurement lines are saved on the chosen ultrasound frame, so none counts. Keep one, "
            "or give your line's two ends as `calipers` in bpd.json.",
        )
    return (Shape("line", saved.pop()), "saved") if len(saved) == 1 else (None, "declared")


def _score_calipers(
    clip: Image, line: Shape | None, reported: float | None, walls: tuple[Wall, Wall] | None
) -> Part:
    limit = (
        f"within {_AGREEMENT_MM} mm of the reported diameter, and on the reported frame one within"
        f" {_OFF_SKULL_MM} mm of the middle of each skull wall"
    )
    part = Part("calipers", 10, 0, NOT_GIVEN, limit)
    if line is None:
        return part
    if (length := calibration.length_mm(clip.header, *line.points)) is None:
        return replace(part, measured="outside the calibrated part of the picture")
    part = replace(part, measured=f"{format_amount(length, 'mm')} apart")
    if walls is None:
        return part
    off = min(
        max(_distance_mm(clip, point, wall) for point, wall in zip(ends, walls, strict=True))
        for ends in (line.points, line.points[::-1])
    )
    return replace(
        part,
        credit=is_close(reported, length, _AGREEMENT_MM) and off <= _OFF_SKULL_MM + ROUNDING,
        ground_truth=f"the worse is {format_amount(off, 'mm')} from its wall"
        if off < float("inf")
        else "off the skull",
    )


def _distance_mm(clip: Image, point: Point, wall: Wall) -> float:
    x, y = shapely.shortest_line(shapely.LineString(wall), shapely.Point(point)).coords[0]
    distance = calibration.length_mm(clip.header, point, (x, y))
    return float("inf") if distance is None else distance


_KEYS = {"frame": ("frame",), "diameter": ("bpd_mm",), "calipers": ("calipers", "frame", "bpd_mm")}
TASK = json_answer_task(
    INSTRUCTION, "bpd.json", Diameter, EXAMPLE, HeadGroundTruth, verify, keys=_KEYS, asks_for_picture=True
)
