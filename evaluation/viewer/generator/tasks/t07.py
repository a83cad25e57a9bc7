"""Generate the study for T07: two FLAIR MRIs of one brain, with lasting, fading and new lesions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np
from PIL import Image as Pillow
from pydicom.uid import MRImageStorage
from scipy import ndimage

from evaluation.viewer.generator.anatomy.brain import Brain, Plaque
from evaluation.viewer.generator.anatomy.solids import Field, Points
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t07 import Lesion, NewLesionGroundTruth

SIZE, PIXEL_MM, THICKNESS = (256, 224), 0.86, 3
_PRIOR, _CURRENT = 3, 5  # The series numbers.
_APART = 16  # Between lesions' centres, so that none touches another, and no arrow's tip can be near two.


@dataclass(frozen=True)
class _Scan:
    """The position of the head and the range of slices in one MRI series."""

    series: int
    count: int
    top: float  # The first slice's height in the head.
    middle: Point  # The pixel over the head's middle.
    turn: float  # In radians.
    gain: float

    def plane(self, number: float) -> Points:
        rows, columns = np.indices(SIZE, np.float32) + 0.5
        right = (columns - self.middle[0]) * PIXEL_MM
        down = (rows - self.middle[1]) * PIXEL_MM
        cos = math.cos(self.turn)
        sin = math.sin(self.turn)
        z = self.top - (number - 1) * THICKNESS
        return Points(right * cos - down * sin, right * sin + down * cos, np.full((1, 1), z, np.float32))

    def locate_lesion(self, plaque: Plaque) -> Lesion:
        (x, y, z) = plaque.centre
        cos = math.cos(self.turn)
        sin = math.sin(self.turn)
        column = self.middle[0] + (x * cos + y * sin) / PIXEL_MM
        row = self.middle[1] + (y * cos - x * sin) / PIXEL_MM
        return Lesion(slice=round((self.top - z) / THICKNESS) + 1, centre=(round(column, 2), round(row, 2)))


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("lesions")
    brain = Brain(streams.rng("brain"))
    new_count, gone_count, old_count = rng.integers((2, 1, 6), (8, 3, 12)).tolist()
    plaques = _place_plaques(rng, brain, new_count + gone_count + old_count)
    new = plaques[:new_count]
    lasting = plaques[new_count + gone_count :]
    prior, current = _scans(streams.rng("scans"))
    earlier, later = _exams(streams)
    study = Study(
        [*_series(earlier, prior, brain, plaques[new_count:]), *_series(later, current, brain, new + lasting)]
    )
    lesions = sorted(map(current.locate_lesion, new), key=lambda each: each.slice)
    drawn: dict[Image, list[Shape]] = {}
    for lesion in lesions:
        x, y = lesion.centre
        arrow = Shape("arrow", ((x, y), (x + math.copysign(24, x - SIZE[1] / 2), y - 18)), "new")
        drawn.setdefault(study.series(_CURRENT)[lesion.slice - 1], []).append(arrow)
    return GeneratedTask(
        study,
        NewLesionGroundTruth(current=_CURRENT, prior=_PRIOR, lesions=tuple(lesions)),
        as_json({"count": len(lesions), "slices": [lesion.slice for lesion in lesions]}),
        drawn=drawn,
    )


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example images for the project's documentation: an earlier and a later brain MRI slice through
    the lowest new lesion.
    """
    current = max(generated.drawn, key=lambda image: image.number)
    prior = min(generated.study.series(_PRIOR), key=lambda image: abs(image.axes[0][2] - current.axes[0][2]))
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in (prior, current)]


def _place_plaques(rng: np.random.Generator, brain: Brain, count: int) -> list[Plaque]:
    """Place lesions in the white matter, often beside the ventricles.

    They are returned in random order, so that neither size nor position reveals which are new.
    """
    places = rng.uniform((-48, -58, -6), (48, 62, 54), (6_000, 3))
    room, to_ventricle = brain.margins(places)
    luck = rng.random(len(places)) * np.where(to_ventricle < 7, 0.4, 1)
    plaques: list[Plaque] = []
    for at in (at for at in luck.argsort() if room[at] > 3.5):
        x, y, z = places[at].tolist()
        if all(math.dist((x, y, z), other.centre) > _APART for other in plaques):
            short = rng.uniform(2.8, min(float(room[at]) - 0.3, 4.4))
            radii = short * rng.uniform(1.05, 1.55), short, max(short, 3.4)
            # They grow along the veins, which run out from the ventricles.
            turn = math.degrees(math.atan2(0.5 * y, x)) + rng.uniform(-20, 20)
            plaques.append(Plaque((x, y, z), radii, turn, rng.uniform(0.75, 1)))
        if len(plaques) == count:
            break
    return [plaques[at] for at in rng.permutation(len(plaques))]


def _scans(rng: np.random.Generator) -> list[_Scan]:
    scans = []
    for series, count in zip((_PRIOR, _CURRENT), rng.permutation(range(28, 32)).tolist(), strict=False):
        bottom, x, y, turn, gain = rng.uniform((-16, -5, -4, -0.05, 800), (-12, 5, 4, 0.05, 1_300)).tolist()
        top = round(bottom + (count - 1) * THICKNESS, 1)
        scans.append(_Scan(series, count, top, (SIZE[1] / 2 + x, SIZE[0] / 2 + y), turn, gain))
    return scans


def _exams(streams: RandomStreams) -> list[Exam]:
    born, first, wait = streams.rng("dates").integers((0, 0, 180), (8_000, 500, 420)).tolist()
    return [
        Exam(
            streams,
            f"{streams.study}-{name}",
            f"MR brain, {name}",
            PatientName=f"Synthetic^{streams.study}",
            PatientID=streams.study,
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
        draw = partial(_draw, exam.streams, scan, number, brain, plaques)
        images.append(exam.image(MRImageStorage, scan.series, number, SIZE, np.uint16, draw, **own))
    return images


def _tags(exam: Exam, scan: _Scan) -> dict[str, object]:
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


def _draw(streams: RandomStreams, scan: _Scan, number: int, brain: Brain, plaques: Sequence[Plaque]) -> Field:
    near, far = (scan.plane(number + offset) for offset in (-0.25, 0.25))
    signal = (brain.flair(near, plaques) + brain.flair(far, plaques)) / 2
    coil = 0.96 + 0.08 * (near.x**2 + near.y**2) / 80**2
    noise = 0.024 * streams.rng("pixels", scan.series, number).standard_normal((2, *SIZE), np.float32)
    real, imaginary = (ndimage.gaussian_filter(each, 0.5) for each in (signal * coil + noise[0], noise[1]))
    return np.asarray(np.rint(scan.gain * np.hypot(real, imaginary)))
