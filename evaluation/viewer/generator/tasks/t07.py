"""MS-033: two FLAIR studies of one brain. Most lesions stay, one or two fade away, and some are new."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
from PIL import Image as Pillow
from pydicom.uid import MRImageStorage
from scipy import ndimage

from evaluation.viewer.generator.anatomy.brain import Brain, Plaque
from evaluation.viewer.generator.anatomy.solids import Field, Points
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import Chance, Made, as_json
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.submission.task_output import View
from evaluation.viewer.tasks.t07 import Lesion, NewLesionGold

SIZE, PIXEL_MM, THICKNESS = (256, 224), 0.86, 3
_PRIOR, _CURRENT = 3, 5  # Their series.
_APART = 16  # Between lesions' centres, so that none touches another, and no arrow's tip can be near two.


@dataclass(frozen=True)
class _Scan:
    """How the head lay, and which slices were taken."""

    series: int
    count: int
    top: float  # The first slice's height in the head.
    middle: Point  # The pixel over the head's middle.
    turn: float  # In radians.
    gain: float

    def plane(self, number: float) -> Points:
        rows, columns = np.indices(SIZE, np.float32) + 0.5
        right, down = (columns - self.middle[0]) * PIXEL_MM, (rows - self.middle[1]) * PIXEL_MM
        cos, sin, z = math.cos(self.turn), math.sin(self.turn), self.top - (number - 1) * THICKNESS
        return Points(right * cos - down * sin, right * sin + down * cos, np.full((1, 1), z, np.float32))

    def finds(self, plaque: Plaque) -> Lesion:
        (x, y, z), cos, sin = plaque.centre, math.cos(self.turn), math.sin(self.turn)
        column = self.middle[0] + (x * cos + y * sin) / PIXEL_MM
        row = self.middle[1] + (y * cos - x * sin) / PIXEL_MM
        return Lesion(slice=round((self.top - z) / THICKNESS) + 1, centre=(round(column, 2), round(row, 2)))


def make(chance: Chance) -> Made:
    rng, brain = chance.rng("lesions"), Brain(chance.rng("brain"))
    new_count, gone_count, old_count = rng.integers((2, 1, 6), (8, 3, 12)).tolist()
    plaques = _plaques(rng, brain, new_count + gone_count + old_count)
    new, kept = plaques[:new_count], plaques[new_count + gone_count :]
    prior, current = _scans(chance.rng("scans"))
    earlier, later = _exams(chance)
    study = Study(
        [*_series(earlier, prior, brain, plaques[new_count:]), *_series(later, current, brain, new + kept)]
    )
    lesions = sorted(map(current.finds, new), key=lambda each: each.slice)
    drawn: dict[Image, list[Shape]] = {}
    for lesion in lesions:
        x, y = lesion.centre
        arrow = Shape("arrow", ((x, y), (x + math.copysign(24, x - SIZE[1] / 2), y - 18)), "new")
        drawn.setdefault(study.series(_CURRENT)[lesion.slice - 1], []).append(arrow)
    return Made(
        study,
        NewLesionGold(current=_CURRENT, prior=_PRIOR, lesions=tuple(lesions)),
        as_json({"count": len(lesions), "slices": [lesion.slice for lesion in lesions]}),
        drawn=drawn,
    )


def pictures(made: Made) -> list[Pillow.Image]:
    """The prior, then the current, through the lowest new lesion."""
    current = max(made.drawn, key=lambda image: image.number)
    prior = min(made.study.series(_PRIOR), key=lambda image: abs(image.axes[0][2] - current.axes[0][2]))
    return [overlays.render(View("", image), with_gold=False, side=400) for image in (prior, current)]


def _plaques(rng: np.random.Generator, brain: Brain, count: int) -> list[Plaque]:
    """In random order, so that neither size nor place tells a new one. Many lie beside the ventricles."""
    places = rng.uniform((-48, -58, -6), (48, 62, 54), (6_000, 3))
    room, to_ventricle = brain.margins(places)
    luck = rng.random(len(places)) * np.where(to_ventricle < 7, 0.4, 1)
    found: list[Plaque] = []
    for at in (at for at in luck.argsort() if room[at] > 3.5):
        x, y, z = places[at].tolist()
        if all(math.dist((x, y, z), other.centre) > _APART for other in found):
            short = rng.uniform(2.8, min(float(room[at]) - 0.3, 4.4))
            radii = short * rng.uniform(1.05, 1.55), short, max(short, 3.4)
            # They grow along the veins, which run out from the ventricles.
            turn = math.degrees(math.atan2(0.5 * y, x)) + rng.uniform(-20, 20)
            found.append(Plaque((x, y, z), radii, turn, rng.uniform(0.75, 1)))
        if len(found) == count:
            break
    return [found[at] for at in rng.permutation(len(found))]


def _scans(rng: np.random.Generator) -> list[_Scan]:
    scans = []
    for series, count in zip((_PRIOR, _CURRENT), rng.permutation(range(28, 32)).tolist(), strict=False):
        bottom, x, y, turn, gain = rng.uniform((-16, -5, -4, -0.05, 800), (-12, 5, 4, 0.05, 1_300)).tolist()
        top = round(bottom + (count - 1) * THICKNESS, 1)
        scans.append(_Scan(series, count, top, (SIZE[1] / 2 + x, SIZE[0] / 2 + y), turn, gain))
    return scans


def _exams(chance: Chance) -> list[Exam]:
    born, first, wait = chance.rng("dates").integers((0, 0, 180), (8_000, 500, 420)).tolist()
    return [
        Exam(
            chance,
            f"{chance.study}-{name}",
            f"MR brain, {name}",
            PatientName=f"Synthetic^{chance.study}",
            PatientID=chance.study,
            PatientBirthDate=f"{date(1975, 1, 1) + timedelta(born):%Y%m%d}",
            StudyDate=f"{date(2023, 1, 1) + timedelta(day):%Y%m%d}",
        )
        for name, day in (("prior", first), ("current", first + wait))
    ]


def _series(exam: Exam, scan: _Scan, brain: Brain, plaques: Sequence[Plaque]) -> list[Image]:
    left, front = (round(-PIXEL_MM * each, 2) for each in scan.middle)
    images = []
    for number in range(1, scan.count + 1):
        z = scan.top - (number - 1) * THICKNESS
        own = _tags(exam, scan) | {"ImagePositionPatient": [left, front, z], "SliceLocation": z}
        draw = partial(_draw, exam.chance, scan, number, brain, plaques)
        images.append(exam.image(MRImageStorage, scan.series, number, SIZE, np.uint16, draw, **own))
    return images


def _tags(exam: Exam, scan: _Scan) -> dict[str, Any]:
    return {
        "Modality": "MR",
        "SeriesDescription": "Ax T2 FLAIR",
        "BodyPartExamined": "BRAIN",
        "PatientPosition": "HFS",
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "FrameOfReferenceUID": exam.frame_of_reference,
        "PositionReferenceIndicator": "",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [PIXEL_MM, PIXEL_MM],
        "SliceThickness": THICKNESS,
        "SpacingBetweenSlices": THICKNESS,
        "ScanningSequence": ["SE", "IR"],
        "SequenceVariant": "SK",
        "ScanOptions": "",
        "MRAcquisitionType": "2D",
        "RepetitionTime": 9_000,
        "EchoTime": 110,
        "InversionTime": 2_500,
        "EchoTrainLength": 17,
        "MagneticFieldStrength": 3,
        "WindowCenter": round(scan.gain / 2),
        "WindowWidth": round(scan.gain),
    }


def _draw(chance: Chance, scan: _Scan, number: int, brain: Brain, plaques: Sequence[Plaque]) -> Field:
    near, far = (scan.plane(number + offset) for offset in (-0.25, 0.25))
    signal = (brain.flair(near, plaques) + brain.flair(far, plaques)) / 2
    coil = 0.96 + 0.08 * (near.x**2 + near.y**2) / 80**2
    noise = 0.024 * chance.rng("pixels", scan.series, number).standard_normal((2, *SIZE), np.float32)
    real, imaginary = (ndimage.gaussian_filter(each, 0.5) for each in (signal * coil + noise[0], noise[1]))
    return np.asarray(np.rint(scan.gain * np.hypot(real, imaginary)))
