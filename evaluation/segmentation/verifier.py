"""The `segmentation` kind. NumPy and Numba load only when a method needs them."""

from dataclasses import asdict
from pathlib import Path

from evaluation.contract import (
    BadTruth,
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
from evaluation.intake import Bundle, IntakeError
from evaluation.segmentation import filenames
from evaluation.segmentation.matching import match_files
from evaluation.segmentation.organs import choose_organs, organs_of
from evaluation.segmentation.settings import SegmentationSettings

_MAX_CASE_ID_BYTES = 255 - len(".nii.gz")  # File systems allow a name 255 bytes.


class Segmentation(Verifier[SegmentationSettings]):
    title = "Organ segmentation"
    version = 2
    settings_model = SegmentationSettings
    checks_while_scoring = True
    submission_format = (
        "A zip or tar archive with one NIfTI label map per case, saved on its scan's grid. Name it after "
        "the case (`CASE.nii.gz` or `CASE_seg.nii.gz`), or put it in a folder of that name. Each voxel is "
        "an organ's label, or 0 for background."
    )
    submission_example = "run.zip\n  amos_0008.nii.gz\n  amos_0013.nii.gz\n  ..."
    truth_format = (
        "An archive with one NIfTI label map per case (`CASE.nii.gz`), and perhaps a `dataset.json` that "
        "names the labels. For pictures over the scans, add those in a folder whose name starts with "
        "`images`."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")

    def metrics(self, settings: SegmentationSettings, manifest: Manifest) -> list[Metric]:
        return [Metric(name="dice", label="Dice"), Metric(name="nsd", label="NSD")]

    def case_id(self, text: str) -> str:
        return filenames.case_id(text)

    def describe(self, truth: Bundle, settings: SegmentationSettings, context: Context) -> TruthReport:
        from evaluation.intake.imaging.nifti import open_volume
        from evaluation.segmentation.volumes.grid import describe_grid

        organs, files = choose_organs(truth, settings), filenames.truth_files(truth)
        excluded = {self.case_id(name).casefold() for name in settings.exclude}
        cases, warnings, errors = [], [], []
        for case, file in files.items():
            if case.casefold() in excluded:
                continue
            if len(case.encode()) > _MAX_CASE_ID_BYTES:
                message = (
                    f"The case id {case[:60]}… is too long for a prediction's file name. "
                    f"Shorten it to {_MAX_CASE_ID_BYTES} bytes or fewer."
                )
                errors.append(Problem.error("case-id", message))
                continue
            try:
                with open_volume(truth, file) as volume:
                    details, found = describe_grid(volume.header, file, case)
            except IntakeError as error:
                errors.append(Problem.unreadable(error, case=case))
            else:
                cases.append(Case(id=case, groups=settings.groups_of(case), details=details))
                warnings += found
        if errors:
            raise BadTruth(*errors)
        manifest = Manifest(cases=cases, details={"organs": [asdict(organ) for organ in organs]})
        return TruthReport(manifest=manifest, ids=list(files), warnings=warnings)

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CaseWork
        from evaluation.segmentation.scans import inspect_scans

        files = filenames.truth_files(truth)
        with CaseWork(manifest, context) as work:
            found = work.for_each(lambda case: work.inspect(truth, files[case.id], case))
        if settings.pictures and filenames.has_scans(truth):
            found.append(inspect_scans(truth, filenames.scan_files(truth, files), manifest.cases))
        return [problem for problems in found for problem in problems]

    def write_sample(self, manifest: Manifest, settings: SegmentationSettings, folder: Path) -> None:
        from evaluation.segmentation.sample import write_sample

        write_sample(manifest, folder)

    def notes(self, manifest: Manifest, settings: SegmentationSettings) -> str:
        labels = ", ".join(f"{organ.label} {organ.name}" for organ in organs_of(manifest))
        return f"The labels are {labels}."

    def check(
        self, submission: Bundle, manifest: Manifest, settings: SegmentationSettings, context: Context
    ) -> list[Problem]:
        from evaluation.segmentation.cases import CaseWork

        files, problems = _match(submission, manifest, settings)
        with CaseWork(manifest, context) as work:
            found = work.for_each(
                lambda case: work.read_prediction(submission, files.get(case.id, []), case)[1]
            )
        return problems + [problem for each in found for problem in each]

    def score(
        self, submission: Bundle, truth: Truth, settings: SegmentationSettings, context: Context
    ) -> Scores:
        from evaluation.segmentation.cases import CaseWork
        from evaluation.segmentation.visualization.worst_cases import Painter

        truth_files = filenames.truth_files(truth.files)
        files, problems = _match(submission, truth.manifest, settings)
        refused = any(problem.severity == "error" for problem in problems)

        def score_case(case: Case) -> tuple[CaseResult | None, list[Problem], list[Problem]]:
            """The scores, what `check` would find, and what it took the truth to find."""
            sent = files.get(case.id, [])
            prediction, found = work.read_prediction(submission, sent, case)
            if refused or (sent and prediction is None):
                return None, found, []
            reference = work.read_truth(truth.files, truth_files[case.id], case)
            if prediction is None:
                return work.score_missing(reference, case), found, []
            mirrored = work.check_sides(reference, prediction, sent[0], case)
            return work.score(reference, prediction, case), found, mirrored

        with CaseWork(truth.manifest, context) as work:
            outcomes = work.for_each(score_case)
            problems += [problem for _, found, _ in outcomes for problem in found]
            cases = [scores for scores, _, _ in outcomes if scores is not None]
            if len(cases) < len(outcomes):  # An invalid run is free, so it must learn nothing of the truth.
                return Scores(problems=problems)
            problems += [problem for _, _, found in outcomes for problem in found]
            painter = Painter(work, submission, files, truth, context)
            cases, artifacts = painter.illustrate(
                cases, None if settings.pictures == "all" else settings.pictures
            )
        return Scores(cases=cases, problems=problems, artifacts=artifacts)


def _match(
    submission: Bundle, manifest: Manifest, settings: SegmentationSettings
) -> tuple[dict[str, list[str]], list[Problem]]:
    cases = [case.id for case in manifest.cases]
    return match_files(submission, cases, excluded=settings.exclude, allow_missing=settings.missing == "zero")
