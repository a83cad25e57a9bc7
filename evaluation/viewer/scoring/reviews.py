"""Ask the organizers about exported pictures that cannot be checked, and apply their frozen ratings."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from evaluation.viewer.scoring.parts import Review
from evaluation.viewer.submission.task_output import Run

MAX_PICTURES = 6  # On one sheet, so that each stays large enough to judge.
TILE_SIDE = 800
_CAPTION_HEIGHT, _GAP = 56, 8


@dataclass(frozen=True)
class Export:
    """An exported picture that cannot be checked."""

    name: str
    picture: Pillow.Image


def review(
    run: Run[Any],
    exports: Sequence[Export],
    *,
    topic: str,
    question: str,
    claim: str = "",
    expected: Mapping[str, Pillow.Image] | None = None,
) -> Review:
    """Return a question about `exports`, with the credit that the frozen ratings give it.

    `claim` identifies what the pictures must show. A rating holds only for the same claim and the same files.
    `expected` has pictures of that, by caption.
    """
    if len(exports) > MAX_PICTURES:
        message = f"The organizers see only the first {MAX_PICTURES} pictures that cannot be checked."
        run.warn("too-large", f"{message} Remove those that the instruction does not ask for.")
    shown = exports[:MAX_PICTURES]
    digests = sorted(_digest(run, export.name) for export in shown)
    key = f"{topic}:{hashlib.sha256(' '.join([claim, *digests]).encode()).hexdigest()}"
    credit = None
    if votes := run.ratings.get(key):
        credit = 0.5 if votes.yes == votes.no else float(votes.yes > votes.no)
    # A file's name could tell the rater whose it is.
    captions = {f"Exported picture {number}": export.picture for number, export in enumerate(shown, 1)}
    return Review(key, question, _sheet({**(expected or {}), **captions}), credit)


def _digest(run: Run[Any], name: str) -> str:
    with run.files.open(name) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _sheet(pictures: Mapping[str, Pillow.Image]) -> Pillow.Image:
    """Lay the pictures out under their captions, in one row or two."""
    rows = 1 if len(pictures) <= 2 else 2
    columns = -(-len(pictures) // rows)
    width, height = TILE_SIDE + _GAP, TILE_SIDE + _CAPTION_HEIGHT
    sheet = Pillow.new("RGB", (columns * width - _GAP, rows * height), (48, 48, 48))
    pen = ImageDraw.Draw(sheet)
    for place, (caption, picture) in enumerate(pictures.items()):
        left, top = place % columns * width, place // columns * height
        pen.text((left + _GAP, top + _GAP), caption, "white", font_size=36)
        sheet.paste(
            ImageOps.pad(_without_margin(picture), (TILE_SIDE, TILE_SIDE)), (left, top + _CAPTION_HEIGHT)
        )
    return sheet


def _without_margin(picture: Pillow.Image) -> Pillow.Image:
    """Crop the black that a viewer leaves around an image."""
    return picture.crop(picture.convert("L").point(lambda grey: 255 * (grey > 8)).getbbox())
