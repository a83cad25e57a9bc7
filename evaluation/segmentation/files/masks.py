"""Turn the pixel values of a PNG or JPEG mask into a task's labels."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from evaluation.intake import IntakeError
from evaluation.intake.imaging.flat_images import FlatImage, Pixels
from evaluation.intake.imaging.volumes import ArrayVolume, Volume
from evaluation.segmentation.volumes.labelmap import MAX_LABELS_FOUND

_MAX_GREY_LABELS = 16
WHITE = (255, 65_535)  # In 8 and in 16 bits.
_MAX_FAINT_VALUE = 31  # Values up to this look black, so they are labels and not grey levels.


def mask_values(image: FlatImage, threshold: int | None) -> Pixels:
    """Decode a mask into its pixel values. Raise IntakeError if they cannot be used with this threshold."""
    name = image.name
    if image.is_jpeg and threshold is None:
        message = (
            f"{name} is a JPEG, whose compression changes a mask's values. Save it as a PNG. For ground "
            "truth in JPEG, give the setting png_threshold a value, such as 128."
        )
        raise IntakeError("jpeg-mask", message, name)
    values = image.mask_values(palette_as_grey=threshold is not None)
    if threshold is not None and values.max() > WHITE[0] and not is_two_valued(values):
        message = (
            f"{name} has 16-bit grey values, but the threshold of {threshold} is for 8 bits. "
            "Save it as an 8-bit PNG with 0 for background and 255 for foreground."
        )
        raise IntakeError("pixels", message, name)
    return values


def ground_truth_values(image: FlatImage, threshold: int | None) -> Pixels:
    """Decode a mask of the ground truth, and refuse one that the threshold would wrongly make empty."""
    values = mask_values(image, threshold)
    if not image.is_jpeg and (message := lost_to_threshold(image, values, threshold)):
        raise IntakeError("below-threshold", f"{message} Or remove the setting png_threshold.", image.name)
    return values


def labels_of_mask(image: FlatImage, threshold: int | None) -> set[int]:
    """Find the labels that a ground truth mask names. Raise IntakeError if its values are not labels."""
    values = ground_truth_values(image, threshold)
    if threshold is not None or image.is_one_bit:  # Its foreground gets whichever label the task has.
        return set()
    if is_two_valued(values):
        return {int(values.max())} - {0}
    is_used = np.zeros(WHITE[1] + 1, bool)
    for row in values:  # The whole image as indexes would take eight bytes a pixel.
        is_used[row] = True
    labels = set(np.flatnonzero(is_used).tolist()) - {0}
    # Labels are numbered from 1, or are a few greys. Smoothing leaves many greys, up to white.
    is_blurred = (
        len(labels) > _MAX_GREY_LABELS and len(labels.intersection(range(128, 255))) > _MAX_GREY_LABELS // 2
    )
    if is_blurred or len(labels) > MAX_LABELS_FOUND:
        message = (
            f"{image.name} has {len(labels)} grey values, so it looks like a scan or a mask with blurred "
            "edges. Move scans into a folder called images. For blurred masks, give the setting "
            "png_threshold a value, such as 128. If all values are labels, list them in the setting labels."
        )
        raise IntakeError("not-labels", message, image.name)
    return labels


def is_two_valued(values: Pixels) -> bool:
    """Return whether all pixels that are not 0 have the same value."""
    return bool(np.count_nonzero(values) in (0, np.count_nonzero(values == values.max())))


def lost_to_threshold(image: FlatImage, values: Pixels, threshold: int | None) -> str | None:
    """Describe a mask that the threshold makes empty although it has labels, or return None."""
    highest = int(values.max())
    if threshold is None or not 0 < highest <= threshold:
        return None
    if highest > _MAX_FAINT_VALUE and not is_two_valued(values):  # Such as low probabilities.
        return None
    return (
        f"{image.name} counts as empty: its highest value is {highest}, and only pixels above {threshold} "
        "are foreground. Save it with 0 for background and 255 for foreground."
    )


def as_labels(
    image: FlatImage, values: Pixels, labels: Collection[int], threshold: int | None, kept: int | None = None
) -> Volume:
    """Give a mask's foreground the task's label, if the mask is binary. Otherwise its values are its labels.

    `kept` is a value that keeps its meaning even in a binary mask: the ground truth's ignore label.
    """
    foreground = min(labels) if len(labels) == 1 else 1
    highest = int(values.max())
    # With several labels, white could stand for any of them.
    is_white = highest in WHITE and (len(labels) == 1 or (image.is_one_bit and highest not in labels))
    is_one_for_white = highest == 1 and foreground in WHITE
    if threshold is None and (
        highest == kept or not (is_white or is_one_for_white) or not is_two_valued(values)
    ):
        return as_volume(image, values)
    binary = (values > (threshold or 0)).view(np.uint8)
    return as_volume(image, binary if foreground == 1 else binary * np.uint16(foreground))


def as_volume(image: FlatImage, values: Pixels) -> Volume:
    """Wrap an image's decoded pixels as a volume of one slice."""
    return ArrayVolume(image.name, replace(image.header, dtype=values.dtype), values[np.newaxis])
