"""Ask the organizers to rate exported pictures that code cannot check, and apply their ratings."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from evaluation.viewer.scoring.parts import Review
from evaluation.viewer.submission.task_output import TaskOutput

MAX_PICTURES = 6  # The limit for one sheet, so that each picture stays large enough to judge.
TILE_SIDE = 800
_CAPTION_HEIGHT = 56
_GAP = 8


@dataclass(frozen=True)
class UncheckedPicture:
    """An exported picture that cannot be checked automatically, with its file name."""

    name: str
    picture: Pillow.Image


def build_review(
    output: TaskOutput[object],
    exports: Sequence[UncheckedPicture],
    *,
    topic: str,
    question: str,
    claim: str = "",
    expected: Mapping[str, Pillow.Image] | None = None,
) -> Review:
    """Build a yes-or-no question for the organizers about a participant's exported pictures, with the credit
    from any votes already cast.

    `claim` identifies what the pictures must show. A vote applies only to the same claim and the same files.
    `expected` maps captions to pictures of what is expected.
    """
    if len(exports) > MAX_PICTURES:
        message = (
            f"The organizers see only the first {MAX_PICTURES} pictures that cannot be checked automatically."
        )
        output.warn("too-large", f"{message} Remove the pictures that the instruction does not ask for.")
    shown = exports[:MAX_PICTURES]
    digests = sorted(_digest(output, export.name) for export in shown)
    key = f"{topic}:{hashlib.sha256(' '.join([claim, *digests]).encode()).hexdigest()}"
    credit = None
    if votes := output.ratings.get(key):
        credit = 0.5 if votes.yes == votes.no else float(votes.yes > votes.no)
    # A file's name could tell the rater whose it is.
    captions = {f"Exported picture {number}": export.picture for number, export in enumerate(shown, 1)}
    return Review(key, question, _build_sheet({**(expected or {}), **captions}), credit)


def _digest(output: TaskOutput[object], name: str) -> str:
    with output.files.open(name) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _build_sheet(pictures: Mapping[str, Pillow.Image]) -> Pillow.Image:
    """Combine captioned pictures into one sheet, in one row or two."""
    rows = 1 if len(pictures) <= 2 else 2
    columns = -(-len(pictures) // rows)
    width, height = TILE_SIDE + _GAP, TILE_SIDE + _CAPTION_HEIGHT
    sheet = Pillow.new("RGB", (columns * width - _GAP, rows * height), (48, 48, 48))
    pen = ImageDraw.Draw(sheet)
    for place, (caption, picture) in enumerate(pictures.items()):
        left = place % columns * width
        top = place // columns * height
        pen.text((left + _GAP, top + _GAP), caption, "white", font_size=36)
        sheet.paste(
            ImageOps.pad(_crop_margin(picture), (TILE_SIDE, TILE_SIDE)), (left, top + _CAPTION_HEIGHT)
        )
    return sheet


def _crop_margin(picture: Pillow.Image) -> Pillow.Image:
    """Crop the black margin that a viewer leaves around an image."""
    return picture.crop(picture.convert("L").point(lambda grey: 255 * (grey > 8)).getbbox())
