"""Draws the run's outlines against the truth's on one upright slice."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

SIDE = 512
RUN, TRUTH = (0, 200, 255), (255, 200, 0)  # Blue and yellow stay apart in red-green colour blindness.
_TINT, _DASH = 0.4, 6
_PLAIN_ORGAN = 70  # Their grey where there is no scan.
_MARGIN, _LEAST_VIEW = 1.25, 0.4  # Times the organs' extent, and the slice's.

Box = tuple[float, float, float, float]


def draw(
    truth: NDArray[Any],
    run: NDArray[Any],
    scan: NDArray[np.uint8] | None,
    pixel_mm: tuple[float, float],
    letters: str,
) -> Image.Image:
    """`pixel_mm` is a pixel's height and width, and `letters` name the top and left edges."""
    box, size = _view((truth != 0) | (run != 0), pixel_mm)
    truth, run = _enlarged(truth, box, size), _enlarged(run, box, size)
    if scan is None:
        grey = Image.fromarray(np.where((truth != 0) & (truth == run), _PLAIN_ORGAN, 0).astype(np.uint8))
    else:
        grey = Image.fromarray(scan).resize(size, Image.Resampling.BILINEAR, box)
    picture = grey.convert("RGB")
    # The tint shows what outlines cannot: an organ in the right place under the wrong label.
    _paint(picture, (truth != 0) & (truth != run), (run != 0) & (truth != run), _TINT)
    _paint(picture, _outline(truth), _outline(run), 1)
    _write_letters(picture, letters)
    return picture


def _view(organs: NDArray[np.bool_], pixel_mm: tuple[float, float]) -> tuple[Box, tuple[int, int]]:
    """A square around the organs as far as the slice reaches, and its picture's width and height."""
    filled = [np.flatnonzero(organs.any(axis=other)) for other in (1, 0)]
    first, end = np.array([(each[0], each[-1] + 1) for each in filled]).T
    mm, shape = np.array(pixel_mm), np.array(organs.shape)
    side_mm = max(_MARGIN * ((end - first) * mm).max(), _LEAST_VIEW * (shape * mm).max())
    extent = np.minimum(side_mm / mm, shape)
    start = np.clip((first + end - extent) / 2, 0, shape - extent)
    (top, left), (bottom, right) = start.tolist(), np.minimum(start + extent, shape).tolist()
    height, width = (max(1, round(SIDE * each)) for each in (extent * mm / (extent * mm).max()).tolist())
    return (left, top, right, bottom), (width, height)


def _enlarged(labels: NDArray[Any], box: Box, size: tuple[int, int]) -> NDArray[Any]:
    columns, rows = (
        (start + (np.arange(count) + 0.5) * (end - start) / count).astype(int)
        for start, end, count in zip(box[:2], box[2:], size, strict=True)
    )
    return labels.take(rows, 0).take(columns, 1)


def _outline(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """The pixels on both sides of each border: a thinner line would lose its colour in a JPEG."""
    outline = np.zeros(labels.shape, bool)
    for values, marks in ((labels, outline), (labels.T, outline.T)):
        border = values[1:] != values[:-1]
        marks[1:] |= border
        marks[:-1] |= border
    return outline


def _paint(picture: Image.Image, truth: NDArray[np.bool_], run: NDArray[np.bool_], opacity: float) -> None:
    """Where both are, their colours take turns."""
    down, across = (np.arange(side) // _DASH % 2 == 0 for side in truth.shape)
    turn = down[:, None] ^ across
    for colour, where in ((TRUTH, truth & ~(run & turn)), (RUN, run & ~(truth & ~turn))):
        picture.paste(colour, mask=Image.fromarray(where.astype(np.uint8) * np.uint8(255 * opacity)))


def _write_letters(picture: Image.Image, letters: str) -> None:
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(22)
    places = (picture.width / 2, 16), (14, picture.height / 2)
    for letter, place in zip(letters, places, strict=False):
        pen.text(place, letter, "white", font, "mm", stroke_width=2, stroke_fill="black")
