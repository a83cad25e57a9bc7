"""Task T04: export three series as anonymized DICOM, and one of them also as PNG pictures."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from pydicom import Dataset

from evaluation.intake import IntakeError
from evaluation.intake.imaging.dicom import decode_pixels, is_dicom, read_dicom
from evaluation.intake.imaging.images import TRANSPARENT, is_image, read_image
from evaluation.viewer.imaging.study import Image, Series
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.task import GroundTruth, export_only_task
from evaluation.viewer.submission.task_output import TaskOutput

TAGS = ("PatientName", "PatientID", "PatientBirthDate", "InstitutionName")
PLACEHOLDERS = (
    *("Anonymous", "Anonymized", "Anonymised", "Anon", "Unknown", "Removed", "None"),
    *("0", "00000000", "00010101", "19000101"),
)
INSTRUCTION = f"""\
Open the knee MR MSK-009 in MicroDicom, and export into `output/export/`:

1. Series 2, 3 and 4 (by SeriesNumber) as anonymized DICOM: each image once, with its pixels unchanged.
2. Series 3 as PNG too: one grey picture for each slice, at the image's own size in pixels, with no text or
   other overlay. Any window that shows the anatomy will do.

In each DICOM file, {", ".join(TAGS[:-1])} and {TAGS[-1]} must each be absent,
empty or a placeholder, and their original values must be nowhere else in the file. The placeholders, in any
letter case, are: {", ".join(f"`{each}`" for each in PLACEHOLDERS)}.

UIDs may change, and files and folders may have any names. Other series and second copies cost credit.
There is no answer file."""
_MAX_FILES = 500
_PNG = b"\x89PNG"
_ROUNDING_LEVELS = 1  # A viewer may dither, or round each channel on its own.
_COMMON_GREYS = 8
_MAX_COMMON_FRACTION = 0.9
Pixels = NDArray[np.int64]


class ExportGroundTruth(GroundTruth):
    dicom_series: tuple[int, ...]
    png_series: int

    def series_names(self) -> dict[str, Series]:
        listed = {f"dicom_series[{at}]": number for at, number in enumerate(self.dicom_series)}
        return {**listed, "png_series": self.png_series}


@dataclass(frozen=True)
class _ExportedDicom:
    source: Image | None = None  # The study's image with the same pixels.
    anonymous: bool = False
    has_pixels: bool = True  # A DICOMDIR has none.


def verify(output: TaskOutput[None], ground_truth: ExportGroundTruth) -> list[Part]:
    """Score T04: the anonymized tags, the completeness of the DICOM export, and the PNG export."""
    heads = _read_export_heads(output)
    sources = {image: image.load().astype(np.int64) for image in output.study.images} if heads else {}
    read_copy = partial(_read_exported_dicom, output, sources=sources)
    copies = [
        output.try_read(read_copy, name) or _ExportedDicom() for name, head in heads.items() if is_dicom(head)
    ]
    slices = {image: pixels for image, pixels in sources.items() if image.series == ground_truth.png_series}
    read_png = partial(_match_png, output, slices=slices)
    shown = [output.try_read(read_png, name) for name, head in heads.items() if _is_png(head)]
    required = {number: output.study.series(number) for number in ground_truth.dicom_series}
    return [
        _score_anonymity([image for series in required.values() for image in series], copies),
        _score_counts(required, [copy.source for copy in copies if copy.has_pixels]),
        _score_pngs(output.study.series(ground_truth.png_series), shown),
    ]


def _score_anonymity(required: list[Image], copies: list[_ExportedDicom]) -> Part:
    clean = {c.source for c in copies if c.anonymous} - {c.source for c in copies if not c.anonymous}
    good = len(clean & set(required))
    files = sum(c.has_pixels or not c.anonymous for c in copies)
    return Part(
        "anonymized tags",
        40,
        good / max(len(required), files, 1),
        f"{good} of {len(required)} images, in {files} files",
        "each image without the four values; surplus files count against it",
        evidence="saved",
    )


def _score_counts(required: dict[int, list[Image]], sources: list[Image | None]) -> Part:
    times = Counter(sources)
    exact = sum(all(times[image] == 1 for image in series) for series in required.values())
    others = len({image.series for image in sources if image} - set(required))
    # A changed file has already cost its own series, so only those beyond the missing ones are surplus.
    surplus = times[None] > sum(not times[image] for series in required.values() for image in series)
    return Part(
        "counts and pixels",
        20,
        exact / max(len(required) + others + surplus, 1),
        f"{exact} of {len(required)} series exact; other series: {others}; unknown images: {times[None]}",
        "each image once, with its pixels unchanged; other series count against it",
        evidence="saved",
    )


def _score_pngs(required: list[Image], shown: list[Image | None]) -> Part:
    good = len(set(shown) & set(required))
    return Part(
        "PNG export",
        40,
        good / max(len(required), len(shown), 1),
        f"{good} of {len(required)} slices, in {len(shown)} files",
        "each slice at its own size, with no overlay; surplus files count against it",
        evidence="saved",
    )


def _read_export_heads(output: TaskOutput[None]) -> dict[str, bytes]:
    """Return the first bytes of each submitted file under `export/`, by file name."""
    names = [name for name in output.names if "export" in name.casefold().split("/")[:-1]]
    if output.names and not names:
        output.warn("no-export", "No file is in output/export/. Put the exported files there.")
    if len(names) > _MAX_FILES:
        output.warn(
            "too-large",
            f"output/export/ has more than {_MAX_FILES} files, so none is read. Export only the series "
            "that the task asks for.",
        )
        return {}
    heads = {name: output.try_read(partial(_read_bytes, output, most=132), name) or b"" for name in names}
    for name, head in heads.items():
        if is_image(head) and not _is_png(head):
            output.warn("not-png", f"{name} is a picture, but not a PNG. It is ignored.", name)
    return heads


def _read_bytes(output: TaskOutput[None], name: str, most: int = -1) -> bytes:
    with output.files.open(name) as stream:
        return stream.read(most)


def _is_png(head: bytes) -> bool:
    return head.startswith(_PNG) and not is_dicom(head)


def _read_exported_dicom(output: TaskOutput[None], name: str, sources: dict[Image, Pixels]) -> _ExportedDicom:
    dataset = read_dicom(output.files, name, pixels=True)
    data = _without_pixel_data(_read_bytes(output, name), dataset).lower()
    remaining = [
        tag for tag in TAGS if not _is_cleared(dataset, tag) or _leaks(data, tag, output.study.images[0])
    ]
    if remaining:
        output.warn(
            "not-anonymous",
            f"{name} is not anonymized: it still has a value for {', '.join(remaining)}. Remove it.",
            name,
        )
    if "PixelData" not in dataset:
        return _ExportedDicom(None, not remaining, has_pixels=False)
    source = None
    # Nothing is decoded that could not match, since a small file can unpack into a vast image.
    size = dataset.get("Rows"), dataset.get("Columns")
    if dataset.get("NumberOfFrames") in (None, 1) and any(size == image.size for image in sources):
        pixels = decode_pixels(dataset, name)
        source = next((image for image, own in sources.items() if np.array_equal(own, pixels)), None)
    if source is None:
        output.warn(
            "other-pixels",
            f"{name} matches no image of the study. Export it without changing its pixels.",
            name,
        )
    return _ExportedDicom(source, not remaining)


def _without_pixel_data(data: bytes, dataset: Dataset) -> bytes:
    """Return a DICOM file's bytes without its pixel data, where dark pixels could spell a name in UTF-16."""
    pixels = dataset.get("PixelData")
    return data.replace(pixels, b"", 1) if isinstance(pixels, bytes) else data


def _is_cleared(dataset: Dataset, tag: str) -> bool:
    words = re.findall(r"[^\s^=\0]+", str(dataset.get(tag) or "").casefold())
    return set(words) <= {each.casefold() for each in PLACEHOLDERS}


def _leaks(data: bytes, tag: str, original: Image) -> bool:
    """Return whether an anonymized file's lower-cased bytes still contain a DICOM tag's original value, or
    part of a person's name from that tag.
    """
    value = str(original.header.get(tag) or "")
    texts = [text for text in (value, *value.split("^")) if len(text) >= 5]  # Shorter ones occur by chance.
    codes = "latin-1", "utf-8", "utf-16-le"
    return any(text.encode(code, "replace").lower() in data for text in texts for code in codes)


def _match_png(output: TaskOutput[None], name: str, slices: dict[Image, Pixels]) -> Image | None:
    """Return the slice that an exported PNG shows. Raise IntakeError if it shows none, or has overlays."""
    head = _read_bytes(output, name, 24)
    size = int.from_bytes(head[20:24]), int.from_bytes(head[16:20])
    if not any(size == image.size for image in slices):
        message = f"{name} is {size[1]}×{size[0]} pixels. Export it at the image's own size."
        raise IntakeError("picture-size", message, name)
    greys = _read_greys(output, name)
    for image, pixels in slices.items():
        if size == image.size and _is_monotonic(pixels, greys) and _shows_anatomy(pixels, greys):
            return image
    message = f"{name} does not match any slice of the series. Turn overlays off, and reset the window."
    raise IntakeError("other-pixels", message, name)


def _read_greys(output: TaskOutput[None], name: str) -> Pixels:
    decoded = read_image(output.files, name)
    channels = np.asarray(decoded.image, np.int64)
    if TRANSPARENT in decoded.oddities or np.ptp(channels, axis=2).max() > _ROUNDING_LEVELS:
        message = f"{name} has colour or transparency. Export it in grey, with overlays off."
        raise IntakeError("not-grey", message, name)
    # `read_image` keeps only the high byte of 16 bits, in which stored MR values barely differ.
    file = Pillow.open(io.BytesIO(_read_bytes(output, name)), formats=["PNG"])
    return np.asarray(file, np.int64) if file.mode.startswith("I;16") else channels[..., 1]


def _is_monotonic(pixels: Pixels, greys: Pixels) -> bool:
    """Return whether a picture's greys rise or fall steadily with the stored pixel values, as under a window.

    Equal pixel values are sorted brightest first, so they must have the same grey too.
    """
    if pixels.shape != greys.shape:
        return False
    for levels in (greys.ravel(), -greys.ravel()):
        ordered = levels[np.argsort(pixels.ravel() * 2**17 - levels)]
        if (np.maximum.accumulate(ordered) - ordered).max() <= _ROUNDING_LEVELS:
            return True
    return False


def _shows_anatomy(pixels: Pixels, greys: Pixels) -> bool:
    """Return whether a picture has varied greys within the body, unlike a blank or badly windowed picture."""
    counts = np.sort(np.bincount(greys[pixels >= pixels.mean()]))
    return bool(counts[-_COMMON_GREYS:].sum() <= _MAX_COMMON_FRACTION * counts.sum())


TASK = export_only_task(INSTRUCTION, ExportGroundTruth, verify)
