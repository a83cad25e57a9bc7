"""Compute the path at which Weasis exports each file, and write the DICOMDIR (DICOM PS3.3 annex F)."""

import hashlib
import io
from collections.abc import Sequence

import pydicom
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MediaStorageDirectoryStorage

from evaluation.viewer.generator.exams import item

# A record's path: the hashes of its patient, study, series and instance, down to its own level.
Path = tuple[str, ...]
_LEVELS = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_TYPES = {"PR": "PRESENTATION", "KO": "KEY OBJECT DOC"}
_KEYS = {
    "PATIENT": "PatientName PatientID",
    "STUDY": "StudyDate StudyTime StudyDescription StudyInstanceUID StudyID AccessionNumber",
    "SERIES": "Modality SeriesInstanceUID SeriesNumber",
    "IMAGE": "InstanceNumber",
    "PRESENTATION": "InstanceNumber PresentationCreationDate PresentationCreationTime ContentLabel "
    "ContentDescription ContentCreatorName ReferencedSeriesSequence",
    "KEY OBJECT DOC": "InstanceNumber ContentDate ContentTime ConceptNameCodeSequence",
}


def path(header: Dataset) -> str:
    """Return the path at which Weasis exports a DICOM file, relative to the export folder."""
    return "/".join(_path(header))


def build_dicomdir(headers: Sequence[Dataset], uid: str) -> bytes:
    """Return a DICOMDIR file that lists the given DICOM files.

    Its records refer to each other by byte offset, so a first draft is written to find the offsets.
    """
    records: dict[Path, Dataset] = {}
    for header in headers:
        for depth, kind in enumerate(("PATIENT", "STUDY", "SERIES", _TYPES.get(header.Modality, "IMAGE")), 1):
            if (key := _path(header)[:depth]) not in records:
                records[key] = _record(kind, header, is_file=depth == len(_LEVELS))
    records = dict(sorted(records.items()))
    draft = pydicom.dcmread(io.BytesIO(_encode_with_offsets(records, dict.fromkeys(records, 0), uid)))
    offsets = [record.seq_item_tell for record in draft.DirectoryRecordSequence]
    return _encode_with_offsets(records, dict(zip(records, offsets, strict=True)), uid)


def _path(header: Dataset) -> Path:
    """Return hashes of a file's patient, study, series and instance, in upper case as a DICOMDIR requires."""
    return tuple(hashlib.sha256(str(header[key].value).encode()).hexdigest()[:8].upper() for key in _LEVELS)


def _record(kind: str, header: Dataset, *, is_file: bool) -> Dataset:
    keys = {keyword: header.get(keyword, "") for keyword in _KEYS[kind].split()}
    if is_file:
        meta = getattr(header, "file_meta", Dataset())
        keys |= {
            "ReferencedFileID": _path(header),
            "ReferencedSOPClassUIDInFile": header.SOPClassUID,
            "ReferencedSOPInstanceUIDInFile": header.SOPInstanceUID,
            "ReferencedTransferSyntaxUIDInFile": meta.get("TransferSyntaxUID", ExplicitVRLittleEndian),
        }
    return item(DirectoryRecordType=kind, RecordInUseFlag=0xFFFF, SpecificCharacterSet="ISO_IR 192", **keys)


def _encode_with_offsets(records: dict[Path, Dataset], offsets: dict[Path, int], uid: str) -> bytes:
    first: dict[Path, int] = {}  # Each record's first child so far, going backwards.
    for key in reversed(records):
        records[key].OffsetOfTheNextDirectoryRecord = first.get(key[:-1], 0)
        records[key].OffsetOfReferencedLowerLevelDirectoryEntity = first.get(key, 0)
        first[key[:-1]] = offsets[key]
    patients = [offsets[key] for key in records if len(key) == 1] or [0]
    directory = item(
        FileSetID="",
        OffsetOfTheFirstDirectoryRecordOfTheRootDirectoryEntity=patients[0],
        OffsetOfTheLastDirectoryRecordOfTheRootDirectoryEntity=patients[-1],
        FileSetConsistencyFlag=0,
        DirectoryRecordSequence=list(records.values()),
    )
    meta = item(
        MediaStorageSOPClassUID=MediaStorageDirectoryStorage,
        MediaStorageSOPInstanceUID=uid,
        TransferSyntaxUID=ExplicitVRLittleEndian,
    )
    directory.file_meta = FileMetaDataset(meta)
    buffer = io.BytesIO()
    directory.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
