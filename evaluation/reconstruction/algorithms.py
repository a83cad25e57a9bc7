"""Take an image for each case from an algorithm. PSNR and the errors have no worst value for a failure."""

from evaluation.contract import Algorithms, CaseResult, Manifest, Predictions
from evaluation.intake import Bundle
from evaluation.reconstruction.layout import find_layout
from evaluation.reconstruction.matching import match_submission
from evaluation.reconstruction.settings import ReconstructionSettings


class ReconstructionAlgorithms(Algorithms[ReconstructionSettings]):
    def answer_files(self, truth: Bundle, manifest: Manifest, settings: ReconstructionSettings) -> list[str]:
        return [files.image for files in find_layout(truth, settings).files.values()]

    def pick(self, outputs: Bundle, manifest: Manifest, settings: ReconstructionSettings) -> Predictions:
        files, problems = match_submission(outputs, manifest.cases, [])
        return Predictions(files=files, problems=problems)

    def without_output(self, case: CaseResult) -> CaseResult:
        return case
