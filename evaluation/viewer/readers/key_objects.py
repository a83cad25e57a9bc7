"""Read which images a DICOM key object selection lists (DICOM PS3.3 A.35.4)."""

from collections.abc import Iterator

from pydicom import Dataset

from evaluation.intake import Bundle
from evaluation.intake.errors import report_damage
from evaluation.intake.imaging.dicom import is_dicom, read_dicom
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import ImageReference, MalformedError, items, text

_CLASS = b"1.2.840.10008.5.1.4.1.1.88.59"
# Presentation states and reports, which a selection may list beside its images.
_NO_IMAGES = ("1.2.840.10008.5.1.4.1.1.11.", "1.2.840.10008.5.1.4.1.1.88.")


def fits(head: bytes) -> bool:
    """Return whether a file is a key object selection, by the SOP class in its first 256 bytes.

    Later bytes may hold the classes of other files that it refers to.
    """
    return is_dicom(head) and _CLASS in head[:256]


def read(files: Bundle, name: str) -> list[ImageReference]:
    """Return the distinct images that a key object selection lists.

    The standard lists each image both as content and as evidence, but Weasis lists it only as evidence.
    """
    selection = read_dicom(files, name)
    with report_damage(name, MalformedError):
        references = dict.fromkeys(place for holder in _holders(selection) for place in _images(holder))
    framed = {uid for uid, frame in references if frame is not None}  # Evidence never names a frame.
    return [(uid, frame) for uid, frame in references if uid and (frame is not None or uid not in framed)]


def _holders(selection: Dataset) -> Iterator[Dataset]:
    yield from items(selection, "ContentSequence")
    for study in items(selection, "CurrentRequestedProcedureEvidenceSequence"):
        yield from items(study, "ReferencedSeriesSequence")


def _images(holder: Dataset) -> list[ImageReference]:
    others = {
        text(each, "ReferencedSOPInstanceUID")
        for each in items(holder, "ReferencedSOPSequence")
        if text(each, "ReferencedSOPClassUID").startswith(_NO_IMAGES)
    }
    return [
        place
        for place in graphics.image_references(holder, "ReferencedSOPSequence")
        if place[0] not in others
    ]
