"""Draws shapes on a slice."""

from collections.abc import Sequence

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.submission.task_output import View

OWN, GOLD = (0, 220, 255), (255, 200, 0)
_MOST_SHAPES = 200


def render(view: View, *, with_gold: bool, side: int | None = None) -> Pillow.Image:
    """`side` is the picture's longer one; by default the image's own."""
    picture = Pillow.fromarray(view.image.shown(view.frame, view.window)).convert("RGB")
    scale = side / max(picture.size) if side else 1
    picture = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    _draw(picture, view.gold if with_gold else (), scale, GOLD)
    _draw(picture, view.own, scale, OWN)
    return picture


def _draw(picture: Pillow.Image, shapes: Sequence[Shape], scale: float, colour: tuple[int, int, int]) -> None:
    pen, reach = ImageDraw.Draw(picture), 4 * max(picture.size)
    for shape in shapes[:_MOST_SHAPES]:
        # Pillow counts from a pixel's centre, and takes long over a line that runs far outside.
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
