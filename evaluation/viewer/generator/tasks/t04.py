"""Generate the study for T04: a knee MRI of five short series, with an invented patient identity."""

import io
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from pydicom.uid import MRImageStorage
from scipy import ndimage

from evaluation.viewer.generator.anatomy.knee import Field, Knee, Weighting
from evaluation.viewer.generator.exams import Exam, as_file
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t04 import TAGS, ExportGroundTruth

SIDE = 192
_GOLD = ExportGroundTruth(dicom_series=(2, 3, 4), png_series=3)
_AXES = {"Ax": (1, 0, 0, 0, 1, 0), "Sag": (0, 1, 0, 0, 0, -1), "Cor": (1, 0, 0, 0, 0, -1)}
_STEPS = {"Ax": (0, 0, -1), "Sag": (1, 0, 0), "Cor": (0, 1, 0)}
_TIMES = {"T1": (560, 11, 3), "PD": (2400, 28, 7), "PD FS": (2900, 34, 7), "T2": (4100, 88, 15)}
_PROTOCOL: tuple[tuple[str, Weighting], ...] = (
    ("Ax", "PD FS"),
    ("Sag", "T1"),
    ("Sag", "PD FS"),
    ("Cor", "PD"),
    ("Ax", "T2"),
)
_STEMS = "Alder", "Brack", "Corve", "Dunnel", "Elver", "Fenn", "Garrow", "Hollin", "Ister", "Kestrel", "Lorr"
_ENDINGS = "combe", "wick", "mere", "thorpe", "stead", "holt", "bourne", "shaw"
_GIVEN = "Annika", "Bertil", "Corinne", "Dmitri", "Esther", "Florian", "Gwyneth", "Hamish", "Ingrid", "Jasper"
_PLACES = "General Hospital", "Imaging Centre", "Orthopaedic Clinic", "Royal Infirmary"


@dataclass(frozen=True)
class _Slice:
    weighting: Weighting
    corner: NDArray[np.float64]  # The centre of its first pixel.
    axes: NDArray[np.float64]
    pixel_mm: float
    gain: float


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("knee")
    knee = Knee(*rng.uniform((0.9, 5, 0.02, 2), (1.1, 12, 0.18, 6)).tolist())
    exam = Exam(streams, streams.study, "MR knee", **_identity(streams.rng("identity")))
    study = Study([image for number in range(1, 6) for image in _series(exam, knee, number)])
    return GeneratedTask(study, _GOLD, b"", partial(_exports, study))


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    chosen = [generated.study.series(number) for number in _GOLD.dicom_series]
    images = chosen[0][len(chosen[0]) // 2], chosen[1][-2], chosen[2][len(chosen[2]) // 2]
    return [Pillow.fromarray(image.to_display()).resize((2 * SIDE, 2 * SIDE)) for image in images]


def _identity(rng: np.random.Generator) -> dict[str, str]:
    family, town = (f"{rng.choice(_STEMS)}{rng.choice(_ENDINGS)}" for _ in range(2))
    return {
        "PatientName": f"{family}^{rng.choice(_GIVEN)}",
        "PatientID": f"HN{rng.integers(10**6, 10**7)}",
        "PatientBirthDate": f"{rng.integers(1945, 2004)}{rng.integers(1, 13):02}{rng.integers(1, 29):02}",
        "InstitutionName": f"{town} {rng.choice(_PLACES)}",
    }


def _series(exam: Exam, knee: Knee, number: int) -> list[Image]:
    rng = exam.streams.rng("series", number)
    (plane, weighting) = _PROTOCOL[number - 1]
    count = int(rng.integers(5, 10))
    pixel_mm = round(rng.uniform(0.76, 0.86), 2)
    axes = np.reshape(_AXES[plane], (2, 3)).astype(float)
    step = np.array(_STEPS[plane])
    gap = 60 // count
    centre = np.array((0, 4, 16 if plane == "Ax" else 6)) + rng.uniform(-3, 3, 3).round(1)
    gain = rng.uniform(900, 1_800)
    (repetition, echo, train) = _TIMES[weighting]
    white = gain * (0.8 if weighting == "PD FS" else 1.04)
    tags = {
        "Modality": "MR",
        "SeriesDescription": f"{plane} {weighting}",
        "BodyPartExamined": "KNEE",
        "Laterality": "L",
        "PatientPosition": "FFS",
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "FrameOfReferenceUID": exam.frame_of_reference,
        "PositionReferenceIndicator": "",
        "ImageOrientationPatient": _AXES[plane],
        "PixelSpacing": [pixel_mm, pixel_mm],
        "SliceThickness": 4,
        "SpacingBetweenSlices": gap,
        "ScanningSequence": "SE",
        "SequenceVariant": "SK",
        "ScanOptions": "FS" if weighting == "PD FS" else "",
        "MRAcquisitionType": "2D",
        "RepetitionTime": repetition,
        "EchoTime": echo,
        "EchoTrainLength": train,
        "MagneticFieldStrength": 1.5,
        "WindowCenter": round(white / 2),
        "WindowWidth": round(white),
    }
    images = []
    for index in range(count):
        corner = centre + (index - (count - 1) / 2) * gap * step - (SIDE - 1) / 2 * pixel_mm * axes.sum(0)
        at = _Slice(weighting, corner, axes, pixel_mm, gain)
        draw = cache(partial(_draw, exam.streams, (number, index), knee, at))
        own = tags | {"ImagePositionPatient": corner.tolist()}
        images.append(exam.image(MRImageStorage, number, index + 1, (SIDE, SIDE), np.uint16, draw, **own))
    return images


def _draw(streams: RandomStreams, label: tuple[int, int], knee: Knee, at: _Slice) -> Field:
    rng = streams.rng("pixels", *label)
    down, right = np.indices((SIDE, SIDE)) * at.pixel_mm
    x, y, z = (
        (start + right * a + down * b).astype(np.float32)
        for start, a, b in zip(at.corner, *at.axes, strict=True)
    )
    grain, bulk = (ndimage.gaussian_filter(rng.standard_normal(x.shape, np.float32), s) for s in (0.8, 6))
    signal = knee.signal(x, y, z, at.weighting, grain / grain.std(), bulk / bulk.std())
    coil = (0.88 + 0.12 * np.hypot(x, y) / 60) / (1 + (z / 105) ** 4)
    noise = 0.016 * rng.standard_normal((2, SIDE, SIDE))
    # A magnitude image, so the air is not quite black.
    magnitude = np.hypot(ndimage.gaussian_filter(signal * coil, 0.5) + noise[0], noise[1])
    return np.asarray(np.rint(at.gain * magnitude))


def _exports(study: Study) -> dict[str, bytes]:
    files = {}
    for image in (image for number in _GOLD.dicom_series for image in study.series(number)):
        header = deepcopy(image.header)
        name = f"series{image.series}/{image.number:04}"
        for tag in TAGS:
            setattr(header, tag, "Anonymous" if tag == "PatientName" else "")
        files[f"export/dicom/{name}.dcm"] = as_file(header, image.load())
        if image.series == _GOLD.png_series:
            buffer = io.BytesIO()
            Pillow.fromarray(image.to_display()).convert("RGB").save(buffer, "PNG")
            files[f"export/png/{name}.png"] = buffer.getvalue()
    return files
