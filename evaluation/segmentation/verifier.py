"""The scoring code for segmentation tasks. Numba is imported only when a method needs it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.contract import (
    BadTruth,
    Context,
    Manifest,
    Metric,
    Problem,
    RankingRules,
    Sample,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.segmentation import reporting
from evaluation.segmentation.algorithms import SegmentationAlgorithms
from evaluation.segmentation.dataset_json import read_label_names
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.instructions import submission_notes
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.presets import PRESETS
from evaluation.segmentation.regions import Targets, choose_targets
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.visualization.case_images import SegmentationImages


class Segmentation(Verifier[SegmentationSettings]):
    """Scores 2D and 3D label maps by overlap, surface distance and lesion metrics."""

    title = "Segmentation"
    version = 2
    settings_model = SegmentationSettings
    presets = PRESETS
    checks_while_scoring = True
    submission_format = (
        "A zip or tar archive with one label map per case, on its scan's grid. Name each after its case, "
        "perhaps with a postfix such as `_seg`, or put it in a folder of that name. Each voxel is a label, "
        "or 0 for background."
    )
    truth_format = (
        "An archive with one label map per case, as NIfTI, MetaImage, NRRD or PNG. A data set's own layout "
        "usually works, such as `CASE.nii.gz`, `CASE/segmentation.nii.gz` or `CASE/CASE-seg.nii.gz`. A "
        "`dataset.json` can name the labels and regions. To have results drawn over the scans, leave each "
        "scan beside its label map, or put them in a folder whose name starts with `images`."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    case_images = SegmentationImages()
    algorithms = SegmentationAlgorithms()

    def metrics(self, settings: SegmentationSettings, manifest: Manifest) -> list[Metric]:
        return reporting.leaderboard_metrics(settings, manifest)

    def ranking(self, settings: SegmentationSettings, manifest: Manifest) -> RankingRules | None:
        return reporting.preset_ranking(settings, manifest)

    def notes(self, manifest: Manifest, settings: SegmentationSettings) -> str:
        return f"{reporting.label_notes(manifest)}\n\n{submission_notes(manifest, settings)}"

    def case_id(self, text: str) -> str:
        return filenames.case_id(text)

    def describe(self, truth: Bundle, settings: SegmentationSettings, context: Context) -> TruthReport:
        from evaluation.segmentation.files.reading import describe_cases, labels_in

        dataset = None if settings.labels else read_label_names(truth)
        files = filenames.ground_truth_files(truth, settings)
        scored = filenames.without_excluded(files, settings)
        cases, warnings = describe_cases(truth, scored, settings)
        targets = choose_targets(
            settings,
            dataset=dataset,
            case_ids=files,
            find_labels=lambda: labels_in(truth, scored, settings, context.threads),
        )
        cases = [case.model_copy(update={"groups": settings.groups_of(case.id)}) for case in cases]
        return TruthReport(
            manifest=Manifest(cases=cases, details=targets.as_details()),
            ids=list(files),
            aliases=filenames.aliases(files),
            warnings=[
                *_settings_warnings(truth, settings),
                *filenames.layout_warnings(truth, files),
                *warnings,
            ],
        )

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CasePool
        from evaluation.segmentation.files.scans import check_scans

        files = filenames.files_of_cases(truth, manifest, settings)
        with CasePool(manifest, settings, context) as work:
            by_case = work.for_each(lambda case: work.inspect(truth, files[case.id], case))
        if settings.pictures:
            by_case.append(check_scans(truth, files, manifest.cases))
        return [problem for problems in by_case for problem in problems]

    def write_sample(self, manifest: Manifest, settings: SegmentationSettings, folder: Path) -> None:
        from evaluation.segmentation.files.sample import write_sample

        write_sample(manifest, list(Targets.of(manifest).labels), settings, folder)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CasePool

        files, problems = match_submission(
            submission, manifest.cases, settings, allow_missing=settings.missing == "zero"
        )
        with CasePool(manifest, settings, context) as work:
            by_case = work.for_each(
                lambda case: work.reader.read_prediction(submission, files.get(case.id, []), case)[1]
            )
        return problems + [problem for case_problems in by_case for problem in case_problems]

    def score(
        self, submission: Bundle, truth: Truth, settings: SegmentationSettings, context: Context
    ) -> Scores:
        from evaluation.segmentation.submissions import score_submission

        return score_submission(submission, truth, settings, context)

    def pool(self, metric: Metric, sample: Sample, settings: SegmentationSettings) -> NDArray[np.float64]:
        """Compute pooled Dice: each region's Dice over the volumes of all cases together, and then their
        mean.
        """
        return sample.mean_over_parts(
            lambda region: 2 * region.total("shared") / region.total("summed"), skip_undefined=True
        )


def _settings_warnings(truth: Bundle, settings: SegmentationSettings) -> list[Problem]:
    """Warn if the settings depart from the chosen preset, or if the ground truth seems to be of another data
    set.
    """
    warnings = settings.preset_warnings()
    if settings.labels:
        with suppress(BadTruth, IntakeError):  # With the setting labels, a dataset.json need not be usable.
            dataset = read_label_names(truth)
            if dataset and not _could_be_the_same(dataset.labels, settings.labels):
                message = (
                    "The ground truth's dataset.json names the labels "
                    f"{wording.listing(dataset.labels.values())}, but the setting labels scores them as "
                    f"{wording.listing(settings.labels.values())}. To use dataset.json, empty that setting."
                )
                warnings.append(Problem.warning("dataset-json-unused", message))
    return warnings


def _could_be_the_same(one: Mapping[int, str], other: Mapping[int, str]) -> bool:
    """Return whether two lists of labels have the same numbers, and agree on at least one name."""
    return one.keys() == other.keys() and any(
        one[label].casefold() == other[label].casefold() for label in one
    )
