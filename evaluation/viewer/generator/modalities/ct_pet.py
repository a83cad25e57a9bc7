"""Turns a body into CT and PET series: their headers, blur and noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.uid import CTImageStorage, PositronEmissionTomographyImageStorage
from scipy import ndimage

from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.solids import Field
from evaluation.viewer.generator.anatomy.tissues import Look
from evaluation.viewer.generator.exams import Exam, item
from evaluation.viewer.imaging.study import Image

_HALF_LIFE = 6586.2  # Of fluorine-18, in seconds.
_PET_STARTS = 10 * 3600


def axial(top: float, count: int, thickness: float, side: int, field: float) -> list[Plane]:
    """Slices that touch, from the head down. `field` is their width in millimetres."""
    spacing = round(field / side, 4)
    return [Plane((0, 0, round(top, 1) - n * thickness), side, spacing, thickness) for n in range(count)]


def speckle(rng: np.random.Generator, side: int, blur: float) -> Field:
    """Noise of deviation 1, in which neighbours are alike, as after a reconstruction."""
    noise = ndimage.gaussian_filter(rng.standard_normal((side, side), np.float32), blur)
    return np.asarray(noise / noise.std())


def _placed(exam: Exam, plane: Plane) -> dict[str, Any]:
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
    looks: Mapping[str, Look],
    *,
    noise: float = 10,
    blur: float = 0.6,
    **tags: Any,
) -> list[Image]:
    """`noise` is in HU, and `blur` in pixels. Other keyword arguments are tags."""

    def draw(index: int, plane: Plane) -> Field:
        hu = ndimage.gaussian_filter(body.section(plane, looks), blur)
        grain = speckle(exam.chance.rng("noise", exam.name, number, index), plane.side, blur)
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
            **usual | _placed(exam, plane) | tags,
        )
        for index, plane in enumerate(planes, 1)
    ]


@dataclass(frozen=True)
class Injection:
    weight: float  # Of the patient, in kilograms.
    dose: float  # In becquerels.
    wait: int  # Seconds until the scan starts.

    @property
    def activity_per_suv(self) -> float:
        """In Bq/ml, at the start of the scan."""
        return float(self.dose * 2 ** (-self.wait / _HALF_LIFE) / (1000 * self.weight))


def pet_series(
    exam: Exam,
    number: int,
    planes: Sequence[Plane],
    injection: Injection,
    suv: Callable[[Plane], Field],
    ceilings: Sequence[float],
    **tags: Any,
) -> list[Image]:
    """`suv` draws a plane without noise. Each slice's ceiling, an SUV, sets its slope."""

    def draw(index: int, plane: Plane, slope: float) -> NDArray[Any]:
        clean = suv(plane)
        grain = speckle(exam.chance.rng("noise", exam.name, number, index), plane.side, 0.9)
        noisy = clean + 0.1 * np.sqrt(clean.clip(0) + 0.002) * grain
        return np.asarray(np.rint(noisy * (injection.activity_per_suv / slope)).clip(0, 32767))

    usual, images = _pet_tags(exam, injection, len(planes)), []
    for index, (plane, ceiling) in enumerate(zip(planes, ceilings, strict=True), 1):
        slope = round(ceiling * injection.activity_per_suv / 32767, 6)
        own = _placed(exam, plane) | {"RescaleSlope": slope, "ImageIndex": len(planes) + 1 - index}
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


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}{seconds // 60 % 60:02}{seconds % 60:02}"


def _code(value: str, meaning: str, **tags: Any) -> list[Any]:
    return [item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning, **tags)]


def _pet_tags(exam: Exam, injection: Injection, count: int) -> dict[str, Any]:
    drug = item(
        Radiopharmaceutical="Fluorodeoxyglucose",
        RadiopharmaceuticalStartTime=_clock(_PET_STARTS - injection.wait),
        RadiopharmaceuticalStartDateTime=exam.date + _clock(_PET_STARTS - injection.wait),
        RadionuclideTotalDose=injection.dose,
        RadionuclideHalfLife=_HALF_LIFE,
        RadionuclideCodeSequence=_code("77004003", "^18^Fluorine"),
    )
    return {
        "Modality": "PT",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "SeriesTime": _clock(_PET_STARTS),
        "AcquisitionDate": exam.date,
        "AcquisitionTime": _clock(_PET_STARTS),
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
