"""Write annotations and key images in the same layout as the Weasis viewer's File > Export > DICOM."""

import gzip
import hashlib
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import (
    GrayscaleSoftcopyPresentationStateStorage,
    ImplicitVRLittleEndian,
    KeyObjectSelectionDocumentStorage,
)

from evaluation.viewer.generator import exams
from evaluation.viewer.generator.exams import item
from evaluation.viewer.generator.exports import weasis_directory, weasis_graphics
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.readers.weasis import PRIVATE_CREATOR

K = TypeVar("K")
T = TypeVar("T")
_INHERITED = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyInstanceUID",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_SAVED_AT = "120000"  # On the day of the study, so that no clock is read.


def export(
    drawn: Mapping[Image, Sequence[Shape]],
    key_images: Sequence[Image] = (),
    *,
    images: Sequence[Image] = (),
    take: int = 1,
) -> dict[str, bytes]:
    """Return the files, by path, that the Weasis viewer would export for these annotations, key images and
    `images`.

    Changing `take` imitates exporting again: the content is the same, but the UIDs differ.
    """
    datasets = [
        _presentation_state(image, frame, on_frame, take)
        for image, shapes in drawn.items()
        for frame, on_frame in _group_by(shapes, lambda shape: shape.frame).items()
    ]
    datasets += [_key_object_selection(key_images, take)] if key_images else []
    files = [(image.header, exams.as_file(image.header, image.load())) for image in dict.fromkeys(images)]
    files += [(dataset, _as_file(dataset)) for dataset in datasets]
    tree = {weasis_directory.path(header): data for header, data in files}
    uid = _uid("directory", take, *tree)
    tree["DICOMDIR"] = weasis_directory.build_dicomdir([header for header, _ in files], uid)
    return {f"export/{path}": data for path, data in tree.items()}


def _presentation_state(image: Image, frame: int | None, shapes: Sequence[Shape], take: int) -> Dataset:
    uid = _uid("state", take, image.uid, frame)
    layers = weasis_graphics.layers(shapes)
    reference = _reference(image, **{} if frame is None else {"ReferencedFrameNumber": frame})
    whole = item(
        DisplayedAreaTopLeftHandCorner=[1, 1],
        DisplayedAreaBottomRightHandCorner=image.size[::-1],
        PresentationSizeMode="SCALE TO FIT",
        PresentationPixelAspectRatio=[1, 1],
    )
    state = _instance(
        image,
        SOPClassUID=GrayscaleSoftcopyPresentationStateStorage,
        SOPInstanceUID=uid,
        SeriesInstanceUID=_uid("states", take, image.header.SeriesInstanceUID),
        Modality="PR",
        Laterality="",
        SeriesDescription="Weasis GSPS",
        ContentLabel="GSPS",
        ContentDescription="Weasis Graphics and Annotations",
        ContentCreatorName="",
        PresentationCreationDate=image.header.StudyDate,
        PresentationCreationTime=_SAVED_AT,
        PresentationLUTShape="IDENTITY",
        ReferencedSeriesSequence=[
            item(SeriesInstanceUID=image.header.SeriesInstanceUID, ReferencedImageSequence=[reference])
        ],
        DisplayedAreaSelectionSequence=[whole],
        GraphicLayerSequence=[
            item(GraphicLayer=each, GraphicLayerOrder=at) for at, each in enumerate(layers)
        ],
        GraphicAnnotationSequence=[weasis_graphics.annotation(each, shapes, image) for each in layers],
    )
    packed = gzip.compress(weasis_graphics.as_xml(shapes, image, frame, uid), mtime=0)
    state.add_new(0x71070070, "LO", PRIVATE_CREATOR)  # Weasis looks for both at just these tags.
    state.add_new(0x71077001, "OB", packed)
    return state


def _key_object_selection(images: Sequence[Image], take: int) -> Dataset:
    """Build a key object selection as Weasis does: the images are listed only as evidence, not as content."""
    uids = [image.uid for image in images]
    studies = _group_by(dict.fromkeys(images), lambda image: image.header.StudyInstanceUID)
    description = item(
        RelationshipType="CONTAINS",
        ValueType="TEXT",
        ConceptNameCodeSequence=[_code("113012", "Key Object Description")],
        TextValue="Key images",
    )
    return _instance(
        images[0],
        SOPClassUID=KeyObjectSelectionDocumentStorage,
        SOPInstanceUID=_uid("selection", take, *uids),
        SeriesInstanceUID=_uid("selections", take, *uids),
        Modality="KO",
        ContentDate=images[0].header.StudyDate,
        ContentTime=_SAVED_AT,
        ReferencedPerformedProcedureStepSequence=[],
        ValueType="CONTAINER",
        ContinuityOfContent="SEPARATE",
        ConceptNameCodeSequence=[_code("113000", "Of Interest")],
        ContentTemplateSequence=[item(MappingResource="DCMR", TemplateIdentifier="2010")],
        ContentSequence=[description],
        CurrentRequestedProcedureEvidenceSequence=[_evidence(*each) for each in studies.items()],
    )


def _evidence(study: str, images: Sequence[Image]) -> Dataset:
    series = [
        item(SeriesInstanceUID=uid, ReferencedSOPSequence=[_reference(image) for image in own])
        for uid, own in _group_by(images, lambda image: image.header.SeriesInstanceUID).items()
    ]
    return item(StudyInstanceUID=study, ReferencedSeriesSequence=series)


def _instance(source: Image, **tags: object) -> Dataset:
    inherited = {keyword: source.header.get(keyword, "") for keyword in _INHERITED}
    usual = {"SpecificCharacterSet": "ISO_IR 192", "Manufacturer": "Medalist"}
    return item(**inherited, **usual, SeriesNumber=999, InstanceNumber=1, **tags)


def _reference(image: Image, **tags: object) -> Dataset:
    return item(ReferencedSOPClassUID=image.header.SOPClassUID, ReferencedSOPInstanceUID=image.uid, **tags)


def _code(value: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)


def _uid(*label: object) -> str:
    return f"2.25.{int.from_bytes(hashlib.sha256(' '.join(map(str, label)).encode()).digest()[:16])}"


def _group_by(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


def _as_file(dataset: Dataset) -> bytes:
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=ImplicitVRLittleEndian))
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
