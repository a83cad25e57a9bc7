"""Read the ROIs that Horos and OsiriX save: as archives, inside DICOM reports, or with the Export ROIs
plugin.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from pydicom import Dataset

from evaluation.intake import Bundle, read_json, read_text
from evaluation.intake.imaging.dicom import is_dicom, read_dicom
from evaluation.intake.text import read_bytes
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import NO_IMAGE, ImageReference, MalformedError, items, text
from evaluation.viewer.readers.horos import keyed_archives, plists, plugin, rois, typedstream

_HEAD_BYTES = 2048
_REPORT = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.88\.(11|22|33)")
_ROI_SERIES = 5002
_OTHER_SERIES = (5003, 5004, 5006)  # These hold a report, notes, and the windows' state.
_ARCHIVE_TAGS = (0x00420011, 0x00710011)  # EncapsulatedDocument, and where early versions put it.


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes could be those of an ROI file from Horos or OsiriX."""
    if is_dicom(head):
        return _REPORT.search(head) is not None
    opening = plists.ascii_head(head)
    if plists.fits(head):
        return "Images" in opening or "$archiver" in opening
    return typedstream.fits(head) or any(form.match(opening) for form in (plugin.JSON, plugin.CSV))


def read(files: Bundle, name: str) -> Iterator[Shape]:
    """Yield the shapes in an ROI file from Horos or OsiriX, in any of its formats."""
    with files.open(name) as stream:
        head = stream.read(_HEAD_BYTES)
    if is_dicom(head):
        return _read_report(files, name)
    if typedstream.fits(head) or plists.fits(head):
        return _read_archive(read_bytes(files, name), name, files)
    if plugin.CSV.match(plists.ascii_head(head)):
        return plugin.read_csv(read_text(files, name), name)
    return plugin.read_document(read_json(files, name), name)


def _read_archive(data: bytes, name: str, files: Bundle) -> Iterator[Shape]:
    if typedstream.fits(data):
        return rois.shapes(typedstream.unarchive(data, name))
    plist = plists.parse_plist(data, name, files)
    if keyed_archives.is_archive(plist):
        return rois.shapes(keyed_archives.unarchive(plist, name))
    return plugin.read_document(plist, name)


def _read_report(files: Bundle, name: str) -> Iterator[Shape]:
    report = read_dicom(files, name)
    tag = next((tag for tag in _ARCHIVE_TAGS if tag in report and report[tag].value), None)
    if tag is None or report.get("SeriesNumber") in _OTHER_SERIES:
        return
    data = report[tag].value
    if not isinstance(data, bytes):  # Without a VR, the early tag is taken for text.
        data = read_dicom(files, name, lazily=True).get_item(tag, keep_deferred=True).value
    if isinstance(data, bytes) and (typedstream.fits(data) or plists.fits(data[:_HEAD_BYTES])):
        uid, frame = _referenced_image(report)
        frame = None if frame is None else frame + 1  # Horos counts frames from 0.
        shapes = _read_archive(data, name, files)
        yield from (replace(shape, sop_instance_uid=uid, frame=frame) for shape in shapes)
    elif report.get("SeriesNumber") == _ROI_SERIES:
        raise MalformedError("its ROIs are in no known kind of archive")


def _referenced_image(report: Dataset) -> ImageReference:
    images = (item for item in items(report, "ContentSequence") if text(item, "ValueType") == "IMAGE")
    return next(
        (at for item in images for at in graphics.image_references(item, "ReferencedSOPSequence")), NO_IMAGE
    )
