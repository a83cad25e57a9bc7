"""Tell whether an exported picture shows a given PET slice fused over its CT slice."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.imaging.study import Image, Study

_WORKING_SIDE, _COMPARED_SIDE = 400, 64
_BLACK = 20  # Grey levels up to this are background.
_MIN_ANATOMY_CORRELATION, _MIN_UPTAKE_CORRELATION = 0.7, 0.5


def has_colour_over_grey(picture: Pillow.Image) -> bool:
    """Coloured text and outlines are thin, so they vanish here, while uptake stays."""
    step = max(1, min(picture.size) // 150)
    pixels = np.asarray(picture.reduce(step), np.int16)
    brightest, chroma = pixels.max(axis=2), np.ptp(pixels, axis=2)
    coloured = ndimage.binary_erosion(chroma > 30, np.ones((3, 3)))
    # A colour map starts dark, so the CT under low uptake is tinted a little.
    grey = (brightest > 40) & (brightest < 245) & (chroma < 0.35 * brightest)
    return bool(coloured.sum() >= 4 and grey.mean() >= 0.004)


def shows_fused(picture: Pillow.Image, pet: Image, study: Study) -> bool:
    """Return whether the picture's grey follows the CT, and its colour the PET.

    The two are aligned by the body's bounding box, so any zoom that keeps the body in view will do. False
    means only that this could not be confirmed.
    """
    anatomy, uptake = correlations(picture, pet, study)
    return anatomy >= _MIN_ANATOMY_CORRELATION and uptake >= _MIN_UPTAKE_CORRELATION


def correlations(picture: Pillow.Image, pet: Image, study: Study) -> tuple[float, float]:
    """Return how well the picture's grey detail matches the CT, and its colour the PET. 0 if unknown."""
    ct = _ct_under(pet, study)
    if ct is None:
        return 0, 0
    grey, heat = (_enlarged(image.shown()) for image in (ct, pet))
    pixels = np.asarray(picture.reduce(max(1, min(picture.size) // _WORKING_SIDE)))
    body, seen = _body(grey), _body(pixels.max(axis=2))
    if body is None or seen is None:
        return 0, 0
    colour = _compared(np.ptp(pixels, axis=2)[seen])
    untinted = colour <= np.percentile(colour, 80)
    details = (_detail(_compared(each))[untinted] for each in (pixels.min(axis=2)[seen], grey[body]))
    return _correlation(*details), _correlation(colour, _compared(heat[body]))


def _ct_under(pet: Image, study: Study) -> Image | None:
    if not pet.lies_in_space:
        return None
    for image in study.images:
        is_ct = image.header.get("Modality") == "CT" and image.lies_in_space
        if is_ct and image.size == pet.size and np.allclose(image.axes, pet.axes, atol=0.1):
            return image
    return None


def _enlarged(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(Pillow.fromarray(pixels).resize((_WORKING_SIDE, _WORKING_SIDE)))


def _body(brightness: NDArray[np.uint8]) -> tuple[slice, slice] | None:
    """Return the bounding box of the largest region that is not background. Thin text is left out."""
    regions, count = ndimage.label(ndimage.binary_opening(brightness > _BLACK, iterations=2))
    if not count:
        return None
    box: tuple[slice, slice] = ndimage.find_objects(regions)[np.bincount(regions.ravel())[1:].argmax()]
    return box


def _compared(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    size = _COMPARED_SIDE, _COMPARED_SIDE
    return np.asarray(Pillow.fromarray(pixels).resize(size, Pillow.Resampling.BILINEAR), np.float64)


def _detail(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract the broad shape, in which every body is alike."""
    return np.asarray(pixels - ndimage.uniform_filter(pixels, 9))


def _correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    if not (first.std() and second.std()):
        return 0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
