"""The scoring code for detection tasks. It hands each step to the code for the task's type of prediction."""

from pathlib import Path

from evaluation.contract import (
    Context,
    Manifest,
    Metric,
    Problem,
    Sample,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.contract.pooling import Floats
from evaluation.detection.algorithms import DetectionAlgorithms
from evaluation.detection.baseline import write_submission
from evaluation.detection.boxes.task import BoundingBoxes
from evaluation.detection.files.truth_files import TruthFiles
from evaluation.detection.landmarks import Landmarks
from evaluation.detection.maps import filenames
from evaluation.detection.maps.task import Maps
from evaluation.detection.points.task import Points
from evaluation.detection.presets import PRESETS
from evaluation.detection.settings import DetectionSettings
from evaluation.detection.task_type import TaskType
from evaluation.intake import Bundle

_TYPES: dict[str, type[TaskType]] = {
    Points.name: Points,
    Maps.name: Maps,
    BoundingBoxes.name: BoundingBoxes,
    Landmarks.name: Landmarks,
}


class Detection(Verifier[DetectionSettings]):
    """Scores points by FROC, detection maps by AP and AUROC, boxes by mAP, and landmarks by distance."""

    title = "Detection"
    version = 1
    settings_model = DetectionSettings
    presets = PRESETS
    checks_while_scoring = True
    submission_format = (
        "Your predictions for all cases, in one file or archive. A table may be CSV, xlsx or JSON, with its "
        "columns in any order."
    )
    truth_format = (
        "One of these four:\n\n"
        "- **Points:** a table `image_id,x,y,z,diameter_mm` with a row for each lesion, and `cases.csv` with "
        "the ids of all scans. A second table whose name contains `excluded` holds findings that count for "
        "nothing. LUNA16's three files work as they are.\n"
        "- **Detection maps:** a lesion mask for each case, such as `CASE_label.nii.gz`, in NIfTI, MetaImage "
        "or NRRD.\n"
        "- **Boxes:** COCO's JSON, or a table `image_id,class_id,x_min,y_min,x_max,y_max` in which a normal "
        "image has a row with an empty box.\n"
        "- **Landmarks:** a table `image_id,landmark,x,y,mm_per_pixel`.\n\n"
        "Beside `image_id`, a file `cases.csv` may have the columns `patient` and `split`, and subgroups "
        "such as `site`."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    cases_per_page = 50
    algorithms = DetectionAlgorithms()

    def describe(self, truth: Bundle, settings: DetectionSettings, context: Context) -> TruthReport:
        name = TruthFiles(truth).task_type() if settings.predictions == "auto" else settings.predictions
        return _TYPES[name](settings).describe(truth, context)

    def case_id(self, text: str) -> str:
        return filenames.case_id(text)

    def metrics(self, settings: DetectionSettings, manifest: Manifest) -> list[Metric]:
        return _type_of(manifest, settings).metrics(manifest)

    def notes(self, manifest: Manifest, settings: DetectionSettings) -> str:
        return _type_of(manifest, settings).notes(manifest)

    def write_sample(self, manifest: Manifest, settings: DetectionSettings, folder: Path) -> None:
        write_submission(manifest.model_dump(), folder)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: DetectionSettings, context: Context
    ) -> list[Problem]:
        return _type_of(manifest, settings).check(submission, manifest, context)

    def score(
        self, submission: Bundle, truth: Truth, settings: DetectionSettings, context: Context
    ) -> Scores:
        return _type_of(truth.manifest, settings).score(submission, truth, context)

    def pool(self, metric: Metric, sample: Sample, settings: DetectionSettings) -> Floats:
        return _TYPES[metric.source](settings).pool(metric.name, sample)


def _type_of(manifest: Manifest, settings: DetectionSettings) -> TaskType:
    return _TYPES[str(manifest.details["predictions"])](settings)
