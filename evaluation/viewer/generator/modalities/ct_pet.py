"""Simulate CT and PET series of a body phantom, with blur, noise and DICOM headers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, PositronEmissionTomographyImageStorage
from scipy import ndimage

from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.solids import Field
from evaluation.viewer.generator.anatomy.tissues import Appearance
from evaluation.viewer.generator.exams import Exam, item
from evaluation.viewer.imaging.study import Image

_HALF_LIFE = 6586.2  # The half-life of fluorine-18, in seconds.
_PET_STARTS = 10 * 3600


class ContrastTags(TypedDict):
    """The DICOM tags that describe a CT angiogram's body part, contrast agent and default window."""

    BodyPartExamined: str
    ContrastBolusAgent: str
    WindowCenter: int
    WindowWidth: int


def axial(top: float, count: int, thickness: float, side: int, field: float) -> list[Plane]:
    """Return contiguous axial planes from the height `top` down. `field` is their width in millimetres."""
    spacing = round(field / side, 4)
    return [Plane((0, 0, round(top, 1) - n * thickness), side, spacing, thickness) for n in range(count)]


def speckle(rng: np.random.Generator, side: int, blur: float) -> Field:
    """Return a square of spatially correlated noise with standard deviation 1, as a reconstruction gives."""
    noise = ndimage.gaussian_filter(rng.standard_normal((side, side), np.float32), blur)
    return np.asarray(noise / noise.std())


def _position_tags(exam: Exam, plane: Plane) -> dict[str, object]:
    return {
        "FrameOfReferenceUID": exam.frame_of_reference,
        "PositionReferenceIndicator": "",
        "ImagePositionPatient": plane.corner.tolist(),
        "ImageOrientationPatient": [*plane.right, *plane.down],
        "PixelSpacing": [plane.spacing, plane.spacing],
        "SliceThickness": plane.thickness,
        "SliceLocation": plane.centre[2],
        "SeriesDate": exam.date,
    }


def ct_series(
    exam: Exam,
    number: int,
    body: Body,
    planes: Sequence[Plane],
    looks: Mapping[str, Appearance],
    *,
    noise: float = 10,
    blur: float = 0.6,
    **tags: object,
) -> list[Image]:
    """Simulate a CT series of a body.

    `noise` is in HU and `blur` in pixels. Other keywords are DICOM tags.
    """

    def draw(index: int, plane: Plane) -> Field:
        hu = ndimage.gaussian_filter(body.section(plane, looks), blur)
        grain = speckle(exam.streams.rng("noise", exam.name, number, index), plane.side, blur)
        return np.asarray(np.rint(hu + noise * grain + 1024).clip(0, 4095))

    usual = {
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientPosition": "HFS",
        "BodyPartExamined": "ABDOMEN",
        "AcquisitionNumber": 1,
        "KVP": 120,
        "ConvolutionKernel": "STANDARD",
        "RescaleIntercept": -1024,
        "RescaleSlope": 1,
        "RescaleType": "HU",
        "WindowCenter": 40,
        "WindowWidth": 400,
    }
    return [
        exam.image(
            CTImageStorage,
            number,
            index,
            (plane.side, plane.side),
            np.uint16,
            partial(draw, index, plane),
            **usual | _position_tags(exam, plane) | tags,
        )
        for index, plane in enumerate(planes, 1)
    ]


@dataclass(frozen=True)
class Injection:
    """The patient's weight, the FDG dose and the uptake time, from which SUV is computed."""

    weight: float  # In kilograms.
    dose: float  # In becquerels.
    wait: int  # Seconds until the scan starts.

    @property
    def activity_per_suv(self) -> float:
        """Return the activity in Bq/ml that corresponds to an SUV of 1 at the start of the scan."""
        return float(self.dose * 2 ** (-self.wait / _HALF_LIFE) / (1000 * self.weight))


def pet_series(
    exam: Exam,
    number: int,
    planes: Sequence[Plane],
    injection: Injection,
    suv: Callable[[Plane], Field],
    ceilings: Sequence[float],
    **tags: object,
) -> list[Image]:
    """Simulate a PET series. `suv` draws one plane without noise.

    `ceilings` has the highest SUV that each slice can store, which sets its rescale slope.
    """

    def draw(index: int, plane: Plane, slope: float) -> Field:
        clean = suv(plane)
        grain = speckle(exam.streams.rng("noise", exam.name, number, index), plane.side, 0.9)
        noisy = clean + 0.1 * np.sqrt(clean.clip(0) + 0.002) * grain
        return np.asarray(np.rint(noisy * (injection.activity_per_suv / slope)).clip(0, 32767))

    usual = _pet_tags(exam, injection, len(planes))
    images = []
    for index, (plane, ceiling) in enumerate(zip(planes, ceilings, strict=True), 1):
        slope = round(ceiling * injection.activity_per_suv / 32767, 6)
        own = _position_tags(exam, plane) | {"RescaleSlope": slope, "ImageIndex": len(planes) + 1 - index}
        images.append(
            exam.image(
                PositronEmissionTomographyImageStorage,
                number,
                index,
                (plane.side, plane.side),
                np.int16,
                partial(draw, index, plane, slope),
                **usual | own | tags,
            )
        )
    return images


def _format_time(seconds: int) -> str:
    return f"{seconds // 3600:02}{seconds // 60 % 60:02}{seconds % 60:02}"


def _code(value: str, meaning: str, **tags: object) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning, **tags)]


def _pet_tags(exam: Exam, injection: Injection, count: int) -> dict[str, object]:
    drug = item(
        Radiopharmaceutical="Fluorodeoxyglucose",
        RadiopharmaceuticalStartTime=_format_time(_PET_STARTS - injection.wait),
        RadiopharmaceuticalStartDateTime=exam.date + _format_time(_PET_STARTS - injection.wait),
        RadionuclideTotalDose=injection.dose,
        RadionuclideHalfLife=_HALF_LIFE,
        RadionuclideCodeSequence=_code("77004003", "^18^Fluorine"),
    )
    return {
        "Modality": "PT",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "SeriesTime": _format_time(_PET_STARTS),
        "AcquisitionDate": exam.date,
        "AcquisitionTime": _format_time(_PET_STARTS),
        "ActualFrameDuration": 120_000,
        "FrameReferenceTime": 60_000,
        "Units": "BQML",
        "CountsSource": "EMISSION",
        "SeriesType": ["STATIC", "IMAGE"],
        "NumberOfSlices": count,
        "CorrectedImage": ["DECY", "ATTN", "SCAT", "RAN", "NORM"],
        "DecayCorrection": "START",
        "DecayFactor": 2 ** (60 / _HALF_LIFE),
        "CollimatorType": "NONE",
        "RadiopharmaceuticalInformationSequence": [drug],
        "PatientOrientationCodeSequence": _code(
            "102538003", "recumbent", PatientOrientationModifierCodeSequence=_code("40199007", "supine")
        ),
        "PatientGantryRelationshipCodeSequence": _code("102540008", "headfirst"),
        "RescaleIntercept": 0,
        "WindowCenter": round(4 * injection.activity_per_suv),
        "WindowWidth": round(8 * injection.activity_per_suv),
    }
