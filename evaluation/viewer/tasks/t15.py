"""Task T15: find the first slice that shows each of five anatomical landmarks."""

from collections.abc import Iterator

from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.parts import Part, score_within
from evaluation.viewer.scoring.task import GroundTruth, find_missing_slices, json_answer_task
from evaluation.viewer.submission.answers import Answer, Whole
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the chest and abdomen CT CAP-200 in MicroDicom.
Scrolling from head to foot, find the first slice of each landmark:

| Key | The first slice that shows |
|---|---|
| `aortic_arch_top` | Any of the aortic arch. Its branches do not count |
| `carina` | Two separate airway lumens in place of the trachea |
| `left_renal_hilum` | The notch in the medial side of the left kidney, where its vessels enter |
| `aortic_bifurcation` | Two separate lumens in place of the abdominal aorta |
| `femoral_heads` | Any of either femoral head |

Give each slice's InstanceNumber, which the tag viewer shows. The count on screen may differ from it."""


class Slices(Answer):
    aortic_arch_top: Whole | None = None
    carina: Whole | None = None
    left_renal_hilum: Whole | None = None
    aortic_bifurcation: Whole | None = None
    femoral_heads: Whole | None = None


class LandmarkGroundTruth(GroundTruth):
    SERIES = ("series",)
    series: Series
    aortic_arch_top: int
    carina: int
    left_renal_hilum: int
    aortic_bifurcation: int
    femoral_heads: int

    def find_problems(self, study: Study) -> Iterator[str]:
        return find_missing_slices(study, self.series, **self.model_dump(exclude={"series"}))


def verify(output: TaskOutput[Slices], ground_truth: LandmarkGroundTruth) -> list[Part]:
    """Score task T15: for each anatomical landmark, whether a participant's slice number is within two of the
    first slice that shows it.
    """
    parts = []
    for key, given in output.answer:
        name = key.replace("_", " ")
        expected = getattr(ground_truth, key)
        parts.append(score_within(name, given, expected, 2, weight=20))
        for number in dict.fromkeys((given, expected)):
            if image := output.study.slice(ground_truth.series, number):
                output.show(View(f"{name}, slice {number}", image, secret=number != given))
    return parts


_KEYS = {key.replace("_", " "): (key,) for key in Slices.model_fields}
TASK = json_answer_task(
    INSTRUCTION,
    "landmarks.json",
    Slices,
    dict.fromkeys(Slices.model_fields, 1),
    LandmarkGroundTruth,
    verify,
    keys=_KEYS,
)
