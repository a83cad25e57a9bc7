"""The result of generating one DICOM viewer task, and helpers that encode its reference solution's answer
file and pictures.
"""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from PIL import Image as Pillow

from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring.task import GroundTruth

SCREEN = (1_600, 900)


@dataclass(frozen=True)
class GeneratedTask:
    """A generated study with its ground truth and a perfect solution. Pixels are drawn only on demand."""

    study: Study
    ground_truth: GroundTruth  # Includes the masks.
    answer: bytes  # The solution's answer file, if the task has one.
    # Returns the solution's other files, by their path in `output/`.
    exports: Callable[[], Mapping[str, bytes]] = dict
    # What the solution saves in its viewer's format. An image that the study lacks is saved with it.
    drawn: Mapping[Image, Sequence[Shape]] = field(default_factory=dict)
    key_images: Sequence[Image] = ()
    inputs: Mapping[str, bytes] = field(default_factory=dict)  # The files of the pack's `input/` folder.


def as_json(answer: object) -> bytes:
    return (json.dumps(answer, indent=2) + "\n").encode()


def screenshot(picture: View | Pillow.Image) -> bytes:
    """Return a JPEG like a viewer's screenshot: the picture zoomed to fit the window, on black."""
    if isinstance(picture, View):
        picture = overlays.render(picture, with_ground_truth=False, side=SCREEN[1])
    screen = Pillow.new("RGB", SCREEN)
    screen.paste(picture, ((SCREEN[0] - picture.width) // 2, (SCREEN[1] - picture.height) // 2))
    return _as_jpeg(screen)


def export(view: View) -> bytes:
    """Return a JPEG of a slice with its annotations, at the image's original size so that scoring can compare
    the two pixel by pixel.
    """
    return _as_jpeg(overlays.render(view, with_ground_truth=False))


def _as_jpeg(picture: Pillow.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
