"""The headers that every generated study shares, and the bytes of its files."""

import io
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian

from evaluation.viewer.generator.generated_task import Chance
from evaluation.viewer.ground_truth.answer_keys import MAKER
from evaluation.viewer.imaging.study import Image

_IMPLEMENTATION = UID("2.25.208914530873610582336401871205539842317")


def item(**tags: Any) -> Dataset:
    """Floats are rounded, since a decimal string has 16 characters at most."""
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(
            dataset,
            keyword,
            [_short(each) for each in value] if isinstance(value, list | tuple) else _short(value),
        )
    return dataset


def _short(value: Any) -> Any:
    return round(float(value), 6) if isinstance(value, float | np.floating) else value


class Exam:
    """One study of one imaginary patient. Keyword arguments are tags, which replace the usual ones."""

    def __init__(self, chance: Chance, name: str, description: str, **tags: Any) -> None:
        rng = chance.rng("exam", name)
        self.chance, self.name = chance, name
        self.date = f"{date(2024, 1, 1) + timedelta(int(rng.integers(700))):%Y%m%d}"
        self.frame_of_reference = chance.uid("frame", name)
        self.tags = {
            "SpecificCharacterSet": "ISO_IR 100",
            "PatientName": f"Synthetic^{name}",
            "PatientID": name,
            "PatientBirthDate": f"{date(1950, 1, 1) + timedelta(int(rng.integers(15_000))):%Y%m%d}",
            "PatientSex": "O",
            "StudyInstanceUID": chance.uid("study", name),
            "StudyID": name,
            "StudyDate": self.date,
            "StudyTime": "090000",
            "StudyDescription": description,
            "AccessionNumber": "",
            "ReferringPhysicianName": "",
            "Manufacturer": MAKER,
            "ManufacturerModelName": "Synthetic phantom",
        } | tags

    def image(
        self,
        sop_class: str,
        series: int,
        number: int,
        size: tuple[int, int],
        dtype: DTypeLike,
        draw: Callable[[], NDArray[Any]],
        **tags: Any,
    ) -> Image:
        """A grey image of (rows, columns). `draw` gives its stored pixels, the same on each call."""
        stored = np.dtype(dtype)
        usual = {
            "SOPClassUID": sop_class,
            "SOPInstanceUID": self.chance.uid("image", self.name, series, number),
            "SeriesInstanceUID": self.chance.uid("series", self.name, series),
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


def as_file(header: Dataset, pixels: NDArray[Any]) -> bytes:
    dataset = Dataset()
    dataset.update(header)
    dataset.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", pixels.tobytes())
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = _IMPLEMENTATION
    dataset.file_meta.ImplementationVersionName = "MEDALIST"
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()
