"""Draw submitted and ground-truth annotations on a DICOM slice, for the web page that shows a submission's
results.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Window

SUBMITTED_COLOUR = (0, 220, 255)
GROUND_TRUTH_COLOUR = (255, 200, 0)
_MAX_SHAPES = 200


@dataclass(frozen=True)
class View:
    """A DICOM slice to show with a submission's results, and the submitted and true annotations to draw on
    it.
    """

    caption: str
    image: Image
    submitted: Sequence[Shape] = ()
    ground_truth: Sequence[Shape] = ()  # Drawn only for people who may see the ground truth.
    frame: int = 1
    window: Window | None = None
    secret: bool = False  # True if the choice of slice would itself reveal the ground truth.


def render(view: View, *, with_ground_truth: bool, side: int | None = None) -> Pillow.Image:
    """Render a slice with its shapes as an RGB picture. `side` is the longer side in pixels, if resized."""
    picture = Pillow.fromarray(view.image.to_display(view.frame, view.window)).convert("RGB")
    scale = side / max(picture.size) if side else 1
    picture = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    _draw(picture, view.ground_truth if with_ground_truth else (), scale, GROUND_TRUTH_COLOUR)
    _draw(picture, view.submitted, scale, SUBMITTED_COLOUR)
    return picture


def _draw(picture: Pillow.Image, shapes: Sequence[Shape], scale: float, colour: tuple[int, int, int]) -> None:
    pen = ImageDraw.Draw(picture)
    reach = 4 * max(picture.size)
    for shape in shapes[:_MAX_SHAPES]:
        # Pillow measures from pixel centres. Clip the points, since it is slow on lines that run far outside.
        scaled = np.clip(np.array(geometry.outline(shape)) * scale - 0.5, -reach, reach)
        points = [(x, y) for x, y in scaled.tolist()]
        if shape.bitmap is not None:
            size = round(shape.bitmap.shape[1] * scale), round(shape.bitmap.shape[0] * scale)
            inside = np.asarray(Pillow.fromarray(shape.bitmap).resize(size))
            core = (
                inside
                & np.roll(inside, 1, 0)
                & np.roll(inside, -1, 0)
                & np.roll(inside, 1, 1)
                & np.roll(inside, -1, 1)
            )
            pen.bitmap(
                (round(points[0][0] + 0.5), round(points[0][1] + 0.5)),
                Pillow.fromarray(inside & ~core),
                colour,
            )
            continue
        pen.line(points + points[:1] if shape.kind in ("polygon", "ellipse") else points, colour, 2)
        if shape.kind in ("point", "arrow"):
            pen.circle(points[0], 6, outline=colour, width=2)
