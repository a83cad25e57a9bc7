"""What a task's generator is given, and what it returns."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring.task import Gold
from evaluation.viewer.submission.task_output import View

SCREEN = (1_600, 900)


@dataclass(frozen=True)
class Chance:
    """Streams that a hash keeps apart, so that no UID or noise in a pack tells of the seed or the gold."""

    seed: int
    study: str

    def rng(self, *label: object) -> np.random.Generator:
        return np.random.default_rng(self._number("rng", *label))

    def uid(self, *label: object) -> str:
        return f"2.25.{self._number('uid', *label) >> 128}"

    def _number(self, *label: object) -> int:
        return int.from_bytes(
            hashlib.sha256(json.dumps([self.seed, self.study, *map(str, label)]).encode()).digest()
        )


@dataclass(frozen=True)
class Made:
    """It is quick to make: pixels are drawn only when they are asked for."""

    study: Study
    gold: Gold  # With its masks.
    answer: bytes  # The solution's answer file, if the task has one.
    exports: Callable[[], Mapping[str, bytes]] = (
        dict  # The solution's other files, by their path in `output/`.
    )
    # What the solution saves in its viewer's format. An image that the study lacks is saved with it.
    drawn: Mapping[Image, Sequence[Shape]] = field(default_factory=dict)
    key_images: Sequence[Image] = ()
    inputs: Mapping[str, bytes] = field(default_factory=dict)  # The pack's `input/`.


def as_json(answer: object) -> bytes:
    return (json.dumps(answer, indent=2) + "\n").encode()


def screenshot(picture: View | Pillow.Image) -> bytes:
    """A JPEG as a viewer exports one: zoomed to fit its window, with black around it."""
    if isinstance(picture, View):
        picture = overlays.render(picture, with_gold=False, side=SCREEN[1])
    screen = Pillow.new("RGB", SCREEN)
    screen.paste(picture, ((SCREEN[0] - picture.width) // 2, (SCREEN[1] - picture.height) // 2))
    return _as_jpeg(screen)


def export(view: View) -> bytes:
    """Return a JPEG at the image's own size, in which the verifier can check the shapes."""
    return _as_jpeg(overlays.render(view, with_gold=False))


def _as_jpeg(picture: Pillow.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()
