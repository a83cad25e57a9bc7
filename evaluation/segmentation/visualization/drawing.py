"""Draw the outlines of a prediction and of the ground truth on one slice of a scan."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

SIDE = 512
# Blue and yellow stay apart in red-green colour blindness.
_PREDICTION_COLOUR = (0, 200, 255)
_GROUND_TRUTH_COLOUR = (255, 200, 0)
_TINT_OPACITY = 0.4
_DASH_PIXELS = 6
_ORGAN_GREY = 70  # The grey of organs when there is no scan to show.
_MARGIN = 1.25  # The view is this many times the organs' extent,
_MIN_VIEW = 0.4  # and at least this share of the slice.

Box = tuple[float, float, float, float]


def draw(
    ground_truth: NDArray[np.number],
    prediction: NDArray[np.number],
    scan: NDArray[np.uint8] | None,
    pixel_mm: tuple[float, float],
    letters: str,
) -> Image.Image:
    """Draw a prediction's and the ground truth's outlines over one slice, zoomed in on the organs.

    `pixel_mm` is a pixel's height and width, and `letters` name the anatomical directions of the top and left
    edges.
    """
    box, size = _view((ground_truth != 0) | (prediction != 0), pixel_mm)
    ground_truth, prediction = _enlarged(ground_truth, box, size), _enlarged(prediction, box, size)
    if scan is None:
        grey = Image.fromarray(
            np.where((ground_truth != 0) & (ground_truth == prediction), _ORGAN_GREY, 0).astype(np.uint8)
        )
    else:
        grey = Image.fromarray(scan).resize(size, Image.Resampling.BILINEAR, box)
    picture = grey.convert("RGB")
    # The tint shows what outlines cannot: an organ in the right place under the wrong label.
    _paint(
        picture,
        (ground_truth != 0) & (ground_truth != prediction),
        (prediction != 0) & (ground_truth != prediction),
        _TINT_OPACITY,
    )
    _paint(picture, _outline(ground_truth), _outline(prediction), 1)
    _write_letters(picture, letters)
    return picture


def _view(organs: NDArray[np.bool_], pixel_mm: tuple[float, float]) -> tuple[Box, tuple[int, int]]:
    """Choose a square crop around a slice's organs, within the slice, and the size of its picture."""
    filled = [np.flatnonzero(organs.any(axis=other)) for other in (1, 0)]
    first, end = np.array([(each[0], each[-1] + 1) for each in filled]).T
    mm, shape = np.array(pixel_mm), np.array(organs.shape)
    side_mm = max(_MARGIN * ((end - first) * mm).max(), _MIN_VIEW * (shape * mm).max())
    extent = np.minimum(side_mm / mm, shape)
    start = np.clip((first + end - extent) / 2, 0, shape - extent)
    (top, left), (bottom, right) = start.tolist(), np.minimum(start + extent, shape).tolist()
    height, width = (max(1, round(SIDE * each)) for each in (extent * mm / (extent * mm).max()).tolist())
    return (left, top, right, bottom), (width, height)


def _enlarged(labels: NDArray[np.number], box: Box, size: tuple[int, int]) -> NDArray[np.number]:
    columns, rows = (
        (start + (np.arange(count) + 0.5) * (end - start) / count).astype(int)
        for start, end, count in zip(box[:2], box[2:], size, strict=True)
    )
    return labels.take(rows, 0).take(columns, 1)


def _outline(labels: NDArray[np.number]) -> NDArray[np.bool_]:
    """Mark the pixels on both sides of each border between labels.

    A thinner line would lose colour in a JPEG.
    """
    outline = np.zeros(labels.shape, bool)
    for values, marks in ((labels, outline), (labels.T, outline.T)):
        border = values[1:] != values[:-1]
        marks[1:] |= border
        marks[:-1] |= border
    return outline


def _paint(
    picture: Image.Image, ground_truth: NDArray[np.bool_], prediction: NDArray[np.bool_], opacity: float
) -> None:
    """Colour the ground truth's and the prediction's pixels.

    Where they overlap, the two colours alternate.
    """
    down, across = (np.arange(side) // _DASH_PIXELS % 2 == 0 for side in ground_truth.shape)
    checkerboard = down[:, None] ^ across
    for colour, where in (
        (_GROUND_TRUTH_COLOUR, ground_truth & ~(prediction & checkerboard)),
        (_PREDICTION_COLOUR, prediction & ~(ground_truth & ~checkerboard)),
    ):
        picture.paste(colour, mask=Image.fromarray(where.astype(np.uint8) * np.uint8(255 * opacity)))


def _write_letters(picture: Image.Image, letters: str) -> None:
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(22)
    places = (picture.width / 2, 16), (14, picture.height / 2)
    for letter, place in zip(letters, places, strict=False):
        pen.text(place, letter, "white", font, "mm", stroke_width=2, stroke_fill="black")
