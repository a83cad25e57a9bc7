"""T15: the first slice of each of five landmarks."""

from collections.abc import Iterator

from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.parts import Part, within
from evaluation.viewer.scoring.task import Gold, lacking_slices, typed_task
from evaluation.viewer.submission.answers import Answer, Whole
from evaluation.viewer.submission.task_output import Run, View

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


class LandmarkGold(Gold):
    SERIES = ("series",)
    series: Series
    aortic_arch_top: int
    carina: int
    left_renal_hilum: int
    aortic_bifurcation: int
    femoral_heads: int

    def faults(self, study: Study) -> Iterator[str]:
        return lacking_slices(study, self.series, **self.model_dump(exclude={"series"}))


def verify(run: Run[Slices], gold: LandmarkGold) -> list[Part]:
    parts = []
    for key, given in run.answer:
        name, right = key.replace("_", " "), getattr(gold, key)
        parts.append(within(name, given, right, 2, weight=20))
        for number in dict.fromkeys((given, right)):
            if image := run.study.slice(gold.series, number):
                run.show(View(f"{name}, slice {number}", image, secret=number != given))
    return parts


_KEYS = {key.replace("_", " "): (key,) for key in Slices.model_fields}
TASK = typed_task(
    INSTRUCTION,
    "landmarks.json",
    Slices,
    dict.fromkeys(Slices.model_fields, 1),
    LandmarkGold,
    verify,
    keys=_KEYS,
)
