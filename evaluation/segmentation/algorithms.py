"""Take a label map for each case from an algorithm."""

from evaluation.contract import Algorithms, CaseResult, Manifest, Predictions
from evaluation.intake import Bundle
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.settings import SegmentationSettings


class SegmentationAlgorithms(Algorithms[SegmentationSettings]):
    def scores_failures(self, manifest: Manifest, settings: SegmentationSettings) -> bool:
        return True

    def answer_files(self, truth: Bundle, manifest: Manifest, settings: SegmentationSettings) -> list[str]:
        return list(filenames.ground_truth_files(truth, settings).values())

    def pick(self, outputs: Bundle, manifest: Manifest, settings: SegmentationSettings) -> Predictions:
        files, problems = match_submission(
            outputs, manifest.cases, settings, allow_missing=settings.missing == "zero"
        )
        return Predictions(files={case: names[0] for case, names in files.items()}, problems=problems)

    def without_output(self, case: CaseResult) -> CaseResult:
        return case
