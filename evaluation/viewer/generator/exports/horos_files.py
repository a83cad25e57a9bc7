"""Write annotations in the file format that the Horos DICOM viewer uses for regions of interest (ROIs)."""

import io
from collections.abc import Mapping, Sequence

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import BasicTextSRStorage, ExplicitVRLittleEndian

from evaluation.viewer.generator.exams import item
from evaluation.viewer.generator.exports.typedstreams import Archived, Double, archive
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image

_TYPES = {"line": 5, "ellipse": 9, "polygon": 11, "arrow": 14, "point": 19}
_INHERITED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription", "AccessionNumber"),
)


def roi_reports(drawn: Mapping[Image, Sequence[Shape]], *, take: int = 1) -> dict[str, bytes]:
    """Return annotations as the Horos viewer saves them: one "OsiriX ROI SR" file for each annotated image.

    Changing `take` imitates exporting again: the content is the same, but file names and UIDs differ.
    """
    return {
        f"rois/IM-{take:04}-{number:04}.dcm": _as_file(_report(image, shapes, take))
        for number, (image, shapes) in enumerate(drawn.items(), 1)
    }


def archived_roi(image: Image, shape: Shape) -> Archived:
    """Convert a shape to the ROI object that Horos stores in its archives."""
    points, rect = _geometry(shape)
    origin = (0.0, 0.0)
    if image.has_position:
        first, right, down = image.axes
        origin = float(first @ right) / image.spacing[0], float(first @ down) / image.spacing[1]
    fields: list[object] = [
        [Archived("MyPoint", 0, [_format_point(point)]) for point in points],
        f"{{{_format_point(rect[0])}, {_format_point(rect[1])}}}",
        float(_TYPES[shape.kind]),
        *(0.0, 2.0, 0.0, 1.0),  # Needs Quartz, thickness, fill and opacity.
        *(0.0, 65535.0, 0.0),  # Green.
        *(shape.text, ""),  # Name and comments.
        *(image.spacing[0], _format_point(origin), image.spacing[1]),
        *([], 0.0, 0.0),  # Its z positions, and its label's offset.
        *(0, False, Double(0)),  # Calcium scoring, and its group.
        *[None] * 5,  # Its label's lines.
        *(False, False, None),  # Only layers use these.
        *(True, False, True, False, False),  # Labelled, resizable, selectable, locked and aliased.
        *(False, False),  # Whether it is a spline is left to the viewer's preferences.
    ]
    return Archived("ROI", 11, fields)


def _geometry(shape: Shape) -> tuple[Sequence[Point], tuple[Point, Point]]:
    """Return the point list and the rectangle that Horos saves for a shape.

    Each tool uses only one of them.
    """
    if shape.kind == "point":
        return (), (shape.points[0], (0, 0))
    if shape.kind != "ellipse":
        return shape.points, ((0, 0), (0, 0))
    xs, ys = zip(*shape.points, strict=True)
    if min(abs(xs[0] - xs[1]), abs(ys[0] - ys[1])) > 1e-6:
        raise ValueError("Horos cannot save a rotated ellipse. Its axes must be horizontal and vertical.")
    (left, *_, right), (top, *_, bottom) = sorted(xs), sorted(ys)
    return (), (((left + right) / 2, (top + bottom) / 2), ((right - left) / 2, (bottom - top) / 2))


def _format_point(point: Point) -> str:
    return f"{{{point[0]:.17g}, {point[1]:.17g}}}"


def _report(image: Image, shapes: Sequence[Shape], take: int) -> Dataset:
    source = image.header
    reference = [item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=image.uid)]
    series = item(SeriesInstanceUID=source.SeriesInstanceUID, ReferencedSOPSequence=reference)
    content = item(
        RelationshipType="CONTAINS",
        ValueType="IMAGE",
        ConceptNameCodeSequence=_code("IHE.10", "Image Reference"),
        ReferencedSOPSequence=reference,
    )
    return item(
        **{keyword: source.get(keyword, "") for keyword in _INHERITED},
        SpecificCharacterSet=source.get("SpecificCharacterSet", "ISO_IR 100"),
        SOPClassUID=BasicTextSRStorage,
        SOPInstanceUID=RandomStreams(take, image.uid).uid("ROI report"),
        SeriesInstanceUID=RandomStreams(take, source.StudyInstanceUID).uid("ROI series"),
        Modality="SR",
        Manufacturer="Horos",
        SeriesDescription="OsiriX ROI SR",
        SeriesNumber=5002,
        InstanceNumber=0,  # The frame, from 0.
        ContentDate=source.get("StudyDate") or "20250101",
        ContentTime="120000",
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=[
            item(StudyInstanceUID=source.StudyInstanceUID, ReferencedSeriesSequence=[series])
        ],
        CompletionFlag="PARTIAL",
        VerificationFlag="UNVERIFIED",
        ValueType="CONTAINER",
        ConceptNameCodeSequence=_code("1", "ROI Annotations"),
        ContinuityOfContent="SEPARATE",
        ContentSequence=[content],
        EncapsulatedDocument=archive([archived_roi(image, shape) for shape in shapes]),
    )


def _code(value: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator="99HUG", CodeMeaning=meaning)]


def _as_file(report: Dataset) -> bytes:
    report.file_meta = FileMetaDataset()
    report.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    buffer = io.BytesIO()
    report.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
