"""Draw the worst slice of a case: the prediction, the ground truth and their difference."""

import numpy as np
from nibabel.orientations import aff2axcodes
from numpy.typing import NDArray
from PIL import Image
from pydantic import JsonValue

from evaluation.common.album import Album
from evaluation.common.grids import Grid
from evaluation.contract import Case, Context, Details
from evaluation.reconstruction.filenames import Family, family_of_case
from evaluation.reconstruction.metrics import Floats, Reference
from evaluation.reconstruction.reading import Voxels

SIDE = 512
_MAX_DRAWN_SIDE = 2_048  # A larger slice is thinned out first, to save memory.
_TOO_HIGH, _TOO_LOW = np.array([255, 150, 30]), np.array([60, 160, 255])  # Orange and blue.
_FULL_COLOUR_SHARE = 0.25  # A difference of this share of the grey scale has the full colour.


def album_name(case: str) -> str:
    return f"{case}-pictures.zip"


def draw_case(case: Case, reference: Reference, prediction: Voxels, index: int, context: Context) -> Details:
    """Write the three pictures of a case's slice, and return what the result page needs to show them."""
    grid = Grid.of(case)
    step = -(-max(grid.shape[:2]) // _MAX_DRAWN_SIDE)
    slices = slice(None) if family_of_case(case) == Family.PNG else slice(index, index + 1)
    box = slices, slice(None, None, step), slice(None, None, step)
    true, predicted = (reference.clipped(each.values(box)) for each in (reference.image, prediction))
    inside = reference.mask[box][0]
    low, high = reference.minimum, reference.maximum
    span = (high - low) or 1.0
    limit = _FULL_COLOUR_SHARE * span
    pictures = {
        "Prediction": _grey_or_colour((predicted - low) / span),
        f"Ground truth, from {low:.5g} to {high:.5g}": _grey_or_colour((true - low) / span),
        f"Difference, up to ±{limit:.5g}": _signed_colours((predicted - true) / limit),
    }
    with Album(album_name(case.id), context) as album:
        views: list[JsonValue] = [
            {
                "caption": caption,
                "picture": album.add(
                    str(number), _upright(pixels * inside[..., np.newaxis], grid), side=SIDE
                ),
            }
            for number, (caption, pixels) in enumerate(pictures.items())
        ]
    return {"views": views, "slice": f"slice {index + 1} of {grid.shape[2]}" if grid.shape[2] > 1 else ""}


def _grey_or_colour(channels: Floats) -> Floats:
    """Turn one or three channels from 0 to 1 into RGB pixels from 0 to 255."""
    rgb: Floats = np.broadcast_to(255 * channels.clip(0, 1), (3, *channels.shape[1:]))
    return rgb.transpose(1, 2, 0)


def _signed_colours(channels: Floats) -> Floats:
    """Colour differences from -1 to 1. A pixel of a colour picture shows its largest difference."""
    largest = np.take_along_axis(channels, np.abs(channels).argmax(axis=0, keepdims=True), axis=0)
    difference = largest[0, :, :, np.newaxis].clip(-1, 1)
    colours: Floats = np.abs(difference) * np.where(difference > 0, _TOO_HIGH, _TOO_LOW)
    return colours


def _upright(pixels: NDArray[np.floating], grid: Grid) -> Image.Image:
    """Turn a slice as radiologists expect it, and stretch it to its true proportions."""
    if grid.affine is not None and not grid.is_2d:
        across, down, _ = aff2axcodes(grid.affine)
        pixels = pixels[:: -1 if down in ("A", "S") else 1, :: -1 if across in ("R", "A") else 1]
    width, height = pixels.shape[1] * grid.spacing_mm[0], pixels.shape[0] * grid.spacing_mm[1]
    scale = SIDE / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Smoothing a small image would hide the very artefacts that the pictures are for.
    method = Image.Resampling.NEAREST if size[0] >= pixels.shape[1] else Image.Resampling.BOX
    return Image.fromarray(pixels.round().astype(np.uint8)).resize(size, method)
