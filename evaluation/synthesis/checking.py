"""Find errors and unusual formats in a set of image files.

No model is needed, so the client runs this too.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Context, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.images import DARK, FRAMES, TRANSPARENT, DecodedImage, read_image
from evaluation.synthesis import holds
from evaluation.synthesis.settings import ImageSettings
from evaluation.synthesis.threads import map_in_order

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp"}
# These count as images too, so that they get an error and are not silently ignored.
_OTHER_SUFFIXES = {".gif", ".avif", ".heic", ".jxl", ".jp2", ".ppm", ".dcm"}
_ODDITIES = {
    TRANSPARENT: "Transparency is ignored, and the colours under it are scored. Flatten",
    DARK: "16-bit values are read by their high byte, and these stay under 4,096, so they are nearly black. "
    "Scale up to 65,535",
    FRAMES: "Only the first frame or page of a file is scored. There are more in",
}


def image_names(files: Bundle) -> list[str]:
    """List the image files of an upload by their suffix.

    Other files, such as captions and logs, are ignored.
    """
    suffixes = _SUFFIXES | _OTHER_SUFFIXES
    return [entry.name for entry in files.entries if PurePosixPath(entry.name).suffix.casefold() in suffixes]


class ImageReader:
    """Decodes image files, from any number of threads, and collects their errors and warnings."""

    def __init__(self) -> None:
        self.errors: dict[str, IntakeError] = {}
        self._oddities: dict[str, tuple[str, ...]] = {}

    def read(self, files: Bundle, name: str) -> DecodedImage | None:
        """Decode one image file. If that fails, record the error and return None."""
        try:
            decoded = read_image(files, name)
        except IntakeError as error:
            # Store a copy, because the original's traceback would keep the file's bytes in memory.
            self.errors[name] = IntakeError(error.code, error.message, name)
            return None
        self._oddities[name] = decoded.oddities
        return decoded

    def problems(self, case_of: Mapping[str, str | None]) -> list[Problem]:
        """Return an error for each image file that could not be decoded, and warnings about unusual image
        formats.

        `case_of` maps each file name to the id of its test case.
        """
        errors = [
            Problem.unreadable(self.errors[name], case=case)
            for name, case in case_of.items()
            if name in self.errors
        ]
        files_by_oddity = defaultdict(list)
        for name in case_of:
            for oddity in self._oddities.get(name, ()):
                files_by_oddity[oddity].append(name)
        return errors + [
            Problem.warning(oddity, f"{_ODDITIES[oddity]}: {wording.listing(names, 10)}.", file=names[0])
            for oddity, names in files_by_oddity.items()
        ]


def check_images(
    files: Bundle, case_of: Mapping[str, str | None], context: Context, *, rules: ImageSettings | None = None
) -> list[Problem]:
    """Decode the image files that are the keys of `case_of`, and return errors and warnings about them.

    With the task's settings in `rules`, also warn about identical files. Near-duplicates are only found in
    scoring.
    """
    reader = ImageReader()

    def digest(name: str) -> str | None:
        decoded = reader.read(files, name)
        return decoded.sha256 if decoded else None

    first_by_digest: dict[str, str] = {}
    earlier = {}
    digests = map_in_order(digest, case_of, context.threads)
    for done, (sha256, name) in enumerate(zip(digests, case_of, strict=True), 1):
        if sha256 and first_by_digest.setdefault(sha256, name) != name:
            earlier[name] = first_by_digest[sha256]
        context.progress(done, len(case_of))
    return reader.problems(case_of) + (holds.repeat_warnings(earlier, rules) if rules else [])
