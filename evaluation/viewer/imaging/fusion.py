"""Check whether an exported picture shows a given PET slice fused over its CT slice."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.imaging.study import Image, Study

_WORKING_SIDE = 400
_COMPARED_SIDE = 64
_BLACK = 20  # Grey levels up to this are background.
_MIN_ANATOMY_CORRELATION = 0.7
_MIN_UPTAKE_CORRELATION = 0.5


def has_colour_over_grey(picture: Pillow.Image) -> bool:
    """Return whether a picture has coloured areas over a grey image, as a fused PET/CT view does.

    Coloured text and outlines are thin, so erosion removes them, while areas of uptake remain.
    """
    step = max(1, min(picture.size) // 150)
    pixels = np.asarray(picture.reduce(step), np.int16)
    brightest = pixels.max(axis=2)
    chroma = np.ptp(pixels, axis=2)
    coloured = ndimage.binary_erosion(chroma > 30, np.ones((3, 3)))
    # A colour map starts dark, so the CT under low uptake is tinted a little.
    grey = (brightest > 40) & (brightest < 245) & (chroma < 0.35 * brightest)
    return bool(coloured.sum() >= 4 and grey.mean() >= 0.004)


def shows_fused(picture: Pillow.Image, pet: Image, study: Study) -> bool:
    """Return whether a picture's grey values match the CT slice, and its colours match the PET slice.

    The pictures are aligned by the body's bounding box, so any zoom that keeps the body in view works. False
    means only that the match could not be confirmed.
    """
    anatomy, uptake = correlations(picture, pet, study)
    return anatomy >= _MIN_ANATOMY_CORRELATION and uptake >= _MIN_UPTAKE_CORRELATION


def correlations(picture: Pillow.Image, pet: Image, study: Study) -> tuple[float, float]:
    """Return the correlation of a picture's grey with the CT, and of its colour with the PET (or 0)."""
    ct = _find_matching_ct(pet, study)
    if ct is None:
        return 0, 0
    grey, heat = (_enlarge(image.to_display()) for image in (ct, pet))
    pixels = np.asarray(picture.reduce(max(1, min(picture.size) // _WORKING_SIDE)))
    ct_body = _find_body_box(grey)
    picture_body = _find_body_box(pixels.max(axis=2))
    if ct_body is None or picture_body is None:
        return 0, 0
    colour = _downsample(np.ptp(pixels, axis=2)[picture_body])
    untinted = colour <= np.percentile(colour, 80)
    details = (
        _high_pass(_downsample(each))[untinted] for each in (pixels.min(axis=2)[picture_body], grey[ct_body])
    )
    return _correlation(*details), _correlation(colour, _downsample(heat[ct_body]))


def _find_matching_ct(pet: Image, study: Study) -> Image | None:
    if not pet.has_position:
        return None
    for image in study.images:
        is_ct = image.header.get("Modality") == "CT" and image.has_position
        if is_ct and image.size == pet.size and np.allclose(image.axes, pet.axes, atol=0.1):
            return image
    return None


def _enlarge(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(Pillow.fromarray(pixels).resize((_WORKING_SIDE, _WORKING_SIDE)))


def _find_body_box(brightness: NDArray[np.uint8]) -> tuple[slice, slice] | None:
    """Return the bounding box of the largest region that is not background, ignoring thin text."""
    regions, count = ndimage.label(ndimage.binary_opening(brightness > _BLACK, iterations=2))
    if not count:
        return None
    box: tuple[slice, slice] = ndimage.find_objects(regions)[np.bincount(regions.ravel())[1:].argmax()]
    return box


def _downsample(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    size = _COMPARED_SIDE, _COMPARED_SIDE
    return np.asarray(Pillow.fromarray(pixels).resize(size, Pillow.Resampling.BILINEAR), np.float64)


def _high_pass(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract the local mean from an image, since the coarse outline of every body looks alike."""
    return np.asarray(pixels - ndimage.uniform_filter(pixels, 9))


def _correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    if not (first.std() and second.std()):
        return 0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
