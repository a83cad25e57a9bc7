"""What is wrong or odd with a set of image files. It needs no model, so the client runs it too."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Context, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.images import DARK, FRAMES, TRANSPARENT, Decoded, read_image
from evaluation.synthesis.copy_detection import holds
from evaluation.synthesis.settings import ImageSettings
from evaluation.synthesis.threads import in_order

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp"}
_OTHER_SUFFIXES = {".gif", ".avif", ".heic", ".jxl", ".jp2", ".ppm", ".dcm"}  # Refused by name.
_ODDITIES = {
    TRANSPARENT: "Transparency is ignored, and the colours under it are scored. Flatten",
    DARK: "16-bit values are read by their high byte, and these stay under 4,096, so they are nearly black. "
    "Scale up to 65,535",
    FRAMES: "Only the first frame or page of a file is scored. There are more in",
}


def image_names(files: Bundle) -> list[str]:
    """Captions, logs and the like may lie beside the images."""
    suffixes = _SUFFIXES | _OTHER_SUFFIXES
    return [entry.name for entry in files.entries if PurePosixPath(entry.name).suffix.casefold() in suffixes]


class Findings:
    """Gathers, from any thread, what reading images turns up."""

    def __init__(self) -> None:
        self.errors: dict[str, IntakeError] = {}
        self._oddities: dict[str, tuple[str, ...]] = {}

    def read(self, files: Bundle, name: str) -> Decoded | None:
        try:
            decoded = read_image(files, name)
        except IntakeError as error:
            self.errors[name] = IntakeError(error.code, error.message, name)  # Its traceback holds the file.
            return None
        self._oddities[name] = decoded.oddities
        return decoded

    def problems(self, case_of: Mapping[str, str | None]) -> list[Problem]:
        """In the order of `case_of`, whose keys are the files."""
        errors = [
            Problem.unreadable(self.errors[n], case=case) for n, case in case_of.items() if n in self.errors
        ]
        odd = defaultdict(list)
        for name in case_of:
            for oddity in self._oddities.get(name, ()):
                odd[oddity].append(name)
        return errors + [
            Problem.warning(oddity, f"{_ODDITIES[oddity]}: {wording.listing(names, 10)}.", file=names[0])
            for oddity, names in odd.items()
        ]


def check_images(
    files: Bundle, case_of: Mapping[str, str | None], context: Context, *, rules: ImageSettings | None = None
) -> list[Problem]:
    """Read every image. With `rules`, warn of identical files too. Scoring finds the other repeats."""
    findings = Findings()

    def digest(name: str) -> str | None:
        decoded = findings.read(files, name)
        return decoded.sha256 if decoded else None

    first_with: dict[str, str] = {}
    earlier = {}
    digests = in_order(digest, case_of, context.threads)
    for done, (sha256, name) in enumerate(zip(digests, case_of, strict=True), 1):
        if sha256 and first_with.setdefault(sha256, name) != name:
            earlier[name] = first_with[sha256]
        context.progress(done, len(case_of))
    return findings.problems(case_of) + (holds.repeat_warnings(earlier, rules) if rules else [])
