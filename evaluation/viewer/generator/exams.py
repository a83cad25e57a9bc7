"""Build the DICOM headers that all generated studies share, and encode images as DICOM files."""

import io
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian

from evaluation.viewer.ground_truth.answer_keys import MANUFACTURER
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.study import Image

_IMPLEMENTATION = UID("2.25.208914530873610582336401871205539842317")


def item(**tags: object) -> Dataset:
    """Build a DICOM dataset from keyword arguments.

    Floats are rounded to fit DICOM's 16-character decimals.
    """
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(
            dataset,
            keyword,
            [_round_float(each) for each in value]
            if isinstance(value, list | tuple)
            else _round_float(value),
        )
    return dataset


def _round_float(value: object) -> object:
    return round(float(value), 6) if isinstance(value, float | np.floating) else value


class Exam:
    """One DICOM study of an imaginary patient.

    Extra keyword arguments are tags that override the defaults.
    """

    def __init__(self, streams: RandomStreams, name: str, description: str, **tags: object) -> None:
        rng = streams.rng("exam", name)
        self.streams, self.name = streams, name
        self.date = f"{date(2024, 1, 1) + timedelta(int(rng.integers(700))):%Y%m%d}"
        self.frame_of_reference = streams.uid("frame", name)
        self.tags = {
            "SpecificCharacterSet": "ISO_IR 100",
            "PatientName": f"Synthetic^{name}",
            "PatientID": name,
            "PatientBirthDate": f"{date(1950, 1, 1) + timedelta(int(rng.integers(15_000))):%Y%m%d}",
            "PatientSex": "O",
            "StudyInstanceUID": streams.uid("study", name),
            "StudyID": name,
            "StudyDate": self.date,
            "StudyTime": "090000",
            "StudyDescription": description,
            "AccessionNumber": "",
            "ReferringPhysicianName": "",
            "Manufacturer": MANUFACTURER,
            "ManufacturerModelName": "Synthetic phantom",
        } | tags

    def image(
        self,
        sop_class: str,
        series: int,
        number: int,
        size: tuple[int, int],
        dtype: DTypeLike,
        draw: Callable[[], NDArray[np.number]],
        **tags: object,
    ) -> Image:
        """Create a greyscale image of `size` (rows, columns).

        `draw` must return the same pixels on each call.
        """
        stored = np.dtype(dtype)
        usual = {
            "SOPClassUID": sop_class,
            "SOPInstanceUID": self.streams.uid("image", self.name, series, number),
            "SeriesInstanceUID": self.streams.uid("series", self.name, series),
            "SeriesNumber": series,
            "InstanceNumber": number,
            "Rows": size[0],
            "Columns": size[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 8 * stored.itemsize,
            "BitsStored": 8 * stored.itemsize,
            "HighBit": 8 * stored.itemsize - 1,
            "PixelRepresentation": int(stored.kind == "i"),
        }
        # The study's name is in each file's, so that an audit log shows it wherever the file was copied to.
        name = f"{self.name}_S{series}_{number:03}.dcm"
        return Image(name, item(**self.tags | usual | tags), lambda: np.asarray(draw(), stored))


def as_file(header: Dataset, pixels: NDArray[np.number]) -> bytes:
    """Encode a header and its pixels as the bytes of an uncompressed DICOM file."""
    dataset = Dataset()
    dataset.update(header)
    dataset.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", pixels.tobytes())
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = _IMPLEMENTATION
    dataset.file_meta.ImplementationVersionName = "MEDALIST"
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
