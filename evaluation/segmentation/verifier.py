"""The scoring code for segmentation tasks. NumPy and Numba are imported only when a method needs them."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from evaluation.contract import (
    Case,
    CaseResult,
    Context,
    Manifest,
    Metric,
    Problem,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.matching import match_files
from evaluation.segmentation.organs import choose_organs, organs_of
from evaluation.segmentation.settings import SegmentationSettings


class _CaseOutcome(NamedTuple):
    """The result of scoring one case, with its problems sorted by whether they reveal the ground truth."""

    result: CaseResult | None  # None if the submission is invalid.
    file_problems: list[Problem]  # What `check` would find too.
    comparison_warnings: list[Problem]  # What only the comparison with the ground truth shows.


class Segmentation(Verifier[SegmentationSettings]):
    """Scores 3D organ label maps by Dice and normalized surface distance (NSD)."""

    title = "Organ segmentation"
    version = 2
    settings_model = SegmentationSettings
    checks_while_scoring = True
    submission_format = (
        "A zip or tar archive with one NIfTI label map per case, saved on its scan's grid. Name it after "
        "the case (`CASE.nii.gz` or `CASE_seg.nii.gz`), or put it in a folder of that name. Each voxel is "
        "an organ's label, or 0 for background."
    )
    submission_example = "submission.zip\n  amos_0008.nii.gz\n  amos_0013.nii.gz\n  ..."
    truth_format = (
        "An archive with one NIfTI label map per case (`CASE.nii.gz`), and optionally a `dataset.json` "
        "that names the labels. To have results drawn over the scans, add the scans in a folder whose name "
        "starts with `images`."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")

    def metrics(self, settings: SegmentationSettings, manifest: Manifest) -> list[Metric]:
        return [Metric(name="dice", label="Dice"), Metric(name="nsd", label="NSD")]

    def case_id(self, text: str) -> str:
        return filenames.case_id(text)

    def describe(self, truth: Bundle, settings: SegmentationSettings, context: Context) -> TruthReport:
        from evaluation.segmentation.files.reading import describe_cases

        organs, files = choose_organs(truth, settings), filenames.ground_truth_files(truth)
        excluded = {self.case_id(name).casefold() for name in settings.exclude}
        scored = {case: file for case, file in files.items() if case.casefold() not in excluded}
        cases, warnings = describe_cases(truth, scored, settings)
        cases = [case.model_copy(update={"groups": settings.groups_of(case.id)}) for case in cases]
        manifest = Manifest(cases=cases, details={"organs": [asdict(organ) for organ in organs]})
        return TruthReport(manifest=manifest, ids=list(files), warnings=warnings)

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CasePool
        from evaluation.segmentation.files.scans import inspect_scans

        files = filenames.ground_truth_files(truth)
        with CasePool(manifest, settings, context) as work:
            by_case = work.for_each(lambda case: work.inspect(truth, files[case.id], case))
        if settings.pictures and filenames.has_scans(truth):
            by_case.append(inspect_scans(truth, filenames.scan_files(truth, files), manifest.cases))
        return [problem for problems in by_case for problem in problems]

    def write_sample(self, manifest: Manifest, settings: SegmentationSettings, folder: Path) -> None:
        from evaluation.segmentation.files.sample import write_sample

        write_sample(manifest, [organ.label for organ in organs_of(manifest)], settings, folder)

    def notes(self, manifest: Manifest, settings: SegmentationSettings) -> str:
        labels = ", ".join(f"{organ.label} {organ.name}" for organ in organs_of(manifest))
        return f"The labels are {labels}."

    def check(
        self, submission: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CasePool

        files, problems = _match(submission, manifest, settings)
        with CasePool(manifest, settings, context) as work:
            by_case = work.for_each(
                lambda case: work.reader.read_prediction(submission, files.get(case.id, []), case)[1]
            )
        return problems + [problem for case_problems in by_case for problem in case_problems]

    def score(
        self, submission: Bundle, truth: Truth, settings: SegmentationSettings, context: Context
    ) -> Scores:
        from evaluation.segmentation.cases import CasePool
        from evaluation.segmentation.visualization.worst_cases import WorstCasePainter

        truth_files = filenames.ground_truth_files(truth.files)
        files, problems = _match(submission, truth.manifest, settings)
        is_invalid = any(problem.severity == "error" for problem in problems)

        def score_case(case: Case) -> _CaseOutcome:
            case_files = files.get(case.id, [])
            prediction, file_problems = work.reader.read_prediction(submission, case_files, case)
            if is_invalid or (case_files and prediction is None):
                return _CaseOutcome(None, file_problems, [])
            reference = work.reader.read_truth(truth.files, truth_files[case.id], case)
            if prediction is None:
                return _CaseOutcome(work.score_missing(reference, case), file_problems, [])
            mirror_warnings = work.check_sides(reference, prediction, case_files[0], case)
            return _CaseOutcome(work.score(reference, prediction, case), file_problems, mirror_warnings)

        with CasePool(truth.manifest, settings, context) as work:
            outcomes = work.for_each(score_case)
            problems += [problem for outcome in outcomes for problem in outcome.file_problems]
            cases = [outcome.result for outcome in outcomes if outcome.result is not None]
            if len(cases) < len(outcomes):
                # An invalid submission costs no quota, so it must learn nothing about the ground truth.
                return Scores(problems=problems)
            problems += [warning for outcome in outcomes for warning in outcome.comparison_warnings]
            painter = WorstCasePainter(work, submission, files, truth, context)
            cases, artifacts = painter.illustrate(
                cases, None if settings.pictures == "all" else settings.pictures
            )
        return Scores(cases=cases, problems=problems, artifacts=artifacts)


def _match(
    submission: Bundle, manifest: Manifest, settings: SegmentationSettings
) -> tuple[dict[str, list[str]], list[Problem]]:
    cases = [case.id for case in manifest.cases]
    return match_files(submission, cases, excluded=settings.exclude, allow_missing=settings.missing == "zero")
