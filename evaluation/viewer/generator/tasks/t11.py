"""Generate the study for T11: five short CT series through the kidneys, each with different parameters."""

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t11 import Parameters, SeriesGroundTruth

_REGIONS = ("Abdomen", "Upper Abd", "Abd Routine", "Kidneys", "Renal", "Pancreas", "Liver", "ABD")
_ENDINGS = ("Ax", "Axial", "Tra", "Helical", "Thin FOV", "Insp", "Std Dose", "Low Dose")
_WORDS = {
    "arterial": ("Arterial", "Late Arterial", "ARTERIAL"),
    "venous": ("Venous", "Portal", "Portal Venous"),
    "delayed": ("Delayed", "Delayed 5 min", "DELAYED"),
}
_AGENTS = ("Iohexol 350", "Iopamidol 370", "Iodixanol 320")
_THICKNESSES = (0.625, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 3.75, 5)
_VOLTAGES = (80, 90, 100, 110, 120, 130, 140)
# Each kernel's blur, in pixels.
_KERNELS = {
    "B20f": 0.9,
    "B25f": 0.8,
    "B30f": 0.7,
    "B31s": 0.7,
    "B41f": 0.6,
    "B45f": 0.5,
    "B60f": 0.4,
    "B70s": 0.3,
}


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    exam = Exam(streams, streams.study, "CT abdomen, multiphase")
    numbers = rng.integers(0, 4) + np.cumsum(rng.integers(2, 9, 5))
    phases = rng.permutation([*tissues.PHASES, rng.choice(tissues.PHASES)]).tolist()
    enhanced = [index for index, phase in enumerate(phases) if phase != "none"]
    named_by_agent = rng.choice(enhanced, rng.integers(1, 3), replace=False)
    regions = rng.permutation(_REGIONS).tolist()
    rows = []
    images = []
    for index, phase in enumerate(phases):
        description, agent = _wording(rng, regions[index], phase, by_agent=index in named_by_agent)
        row = Parameters(
            series_number=int(numbers[index]),
            description=description,
            slice_thickness=float(rng.choice(_THICKNESSES)),
            kvp=float(rng.choice(_VOLTAGES)),
            kernel=str(rng.choice(list(_KERNELS))),
            contrast_phase=phase,
        )
        rows.append(row)
        images += _series(rng, exam, body, row, agent)
    return GeneratedTask(Study(images), SeriesGroundTruth(series=rows), _as_csv(rows))


def _wording(rng: np.random.Generator, region: str, phase: str, *, by_agent: bool) -> tuple[str, str | None]:
    """Return random text for a CT series' description and contrast agent tags.

    The contrast phase is named in only one of the two, and in neither for an unenhanced series.
    """
    ending = rng.choice(_ENDINGS)
    if phase == "none":
        return f"{region} {ending}", None
    word = rng.choice(_WORDS[phase])
    agent = str(rng.choice(_AGENTS))
    if by_agent:
        return f"{region} {ending}", f"{agent} {word.lower()}"
    return f"{region} {word} {ending}", agent


def _series(
    rng: np.random.Generator, exam: Exam, body: Body, row: Parameters, agent: str | None
) -> list[Image]:
    top = body.pose.level(body.levels.hila[1] + rng.uniform(0, 30))
    blur = _KERNELS[row.kernel]
    tags = {
        "SeriesDescription": row.description,
        "KVP": round(row.kvp),
        "ConvolutionKernel": row.kernel,
        **({"ContrastBolusAgent": agent} if agent else {}),
    }
    return ct_pet.ct_series(
        exam,
        row.series_number,
        body,
        ct_pet.axial(top, int(rng.integers(6, 11)), row.slice_thickness, 256, 390),
        tissues.attenuation(row.contrast_phase),
        noise=9 / blur * (120 / row.kvp / row.slice_thickness) ** 0.4,
        blur=blur,
        **tags,
    )


def _as_csv(rows: list[Parameters]) -> bytes:
    lines = [[f"{cell:g}" if isinstance(cell, float) else str(cell) for _, cell in row] for row in rows]
    return "".join(",".join(line) + "\n" for line in (Parameters.model_fields, *lines)).encode()


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    images = [image for image in generated.study.images if image.number == 3][:3]
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in images]
