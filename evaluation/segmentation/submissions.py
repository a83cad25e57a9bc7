"""Score all cases of a segmentation submission."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from evaluation.common.grids import Grid
from evaluation.contract import Case, CaseResult, Context, Details, Problem, Records, Scores, Truth
from evaluation.intake import Bundle
from evaluation.segmentation.case_scores import CaseScores
from evaluation.segmentation.cases import CasePool
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.visualization.worst_cases import WorstCasePainter


class _CaseOutcome(NamedTuple):
    """The result of scoring one case, with its problems sorted by whether they reveal the ground truth."""

    scores: CaseScores | None  # None if the submission is invalid.
    file_problems: list[Problem]  # What `check` would find too.
    comparison_warnings: list[Problem]  # What only the comparison with the ground truth shows.


def score_submission(
    submission: Bundle, truth: Truth, settings: SegmentationSettings, context: Context
) -> Scores:
    """Check and score a submission, reading each of its files once, and draw its worst cases."""
    manifest = truth.manifest
    truth_files = filenames.files_of_cases(truth.files, manifest, settings)
    files, problems = match_submission(
        submission, manifest.without(truth.failed).cases, settings, allow_missing=settings.missing == "zero"
    )
    is_invalid = any(problem.severity == "error" for problem in problems)

    def score_case(case: Case) -> _CaseOutcome:
        case_files = files.get(case.id, [])
        prediction, file_problems = work.reader.read_prediction(submission, case_files, case)
        if is_invalid or (case_files and prediction is None):
            return _CaseOutcome(None, file_problems, [])
        reference = work.reader.read_truth(truth.files, truth_files[case.id], case)
        warnings = work.check_sides(reference, prediction, case_files[0], case) if prediction else []
        case_scores = work.scorer.score(reference, prediction, Grid.of(case), failed=case.id in truth.failed)
        return _CaseOutcome(case_scores, file_problems, warnings)

    with CasePool(manifest, settings, context) as work:
        outcomes = work.for_each(score_case)
        problems += [problem for outcome in outcomes for problem in outcome.file_problems]
        scores = {
            case.id: outcome.scores
            for case, outcome in zip(manifest.cases, outcomes, strict=True)
            if outcome.scores
        }
        if len(scores) < len(outcomes):
            # An invalid submission costs no quota, so it must learn nothing about the ground truth.
            return Scores(problems=problems)
        problems += [warning for outcome in outcomes for warning in outcome.comparison_warnings]
        painter = WorstCasePainter(work, submission, files, truth, truth_files, context)
        pictures, artifacts = painter.illustrate(
            {case: scores[case].mean_dice for case in files},
            None if settings.pictures == "all" else settings.pictures,
        )
    cases = [
        CaseResult(
            id=case.id,
            groups=case.groups,
            metrics=scores[case.id].metrics,
            parts=scores[case.id].parts,
            details={} if case.id in files else {"missing": True},
            revealing=pictures.get(case.id, {}) | _revealing(scores[case.id], settings),
        )
        for case in manifest.cases
    ]
    records = {}
    if "pooled_dice" in settings.metrics:
        records["pooled_dice"] = _volumes(manifest.cases, scores, truth.failed)
    return Scores(cases=cases, records=records, problems=problems, artifacts=artifacts)


def _revealing(scores: CaseScores, settings: SegmentationSettings) -> Details:
    """Return what a case's scores say about its ground truth, beyond the metrics."""
    revealing: Details = {"lesions": scores.lesions} if scores.lesions else {}
    if settings.average == "cases-first":
        revealing["true_parts"] = [region for region, counts in scores.voxels.items() if counts.truth]
    return revealing


def _volumes(cases: list[Case], scores: Mapping[str, CaseScores], failed: frozenset[str]) -> Records:
    """List, for each case and region, the volume in mm³ that the two masks share, and the sum of their
    volumes. On a case that an algorithm failed, every voxel counts as wrong.
    """
    ids, regions, shared, summed, sizes = [], [], [], [], []
    for case in cases:
        voxel_mm3 = math.prod(Grid.of(case).spacing_mm)
        for region, counts in scores[case.id].voxels.items():
            ids.append(case.id)
            regions.append(region)
            shared.append(counts.shared * voxel_mm3)
            voxels = math.prod(Grid.of(case).shape) if case.id in failed else counts.truth + counts.prediction
            summed.append(voxels * voxel_mm3)
            sizes.append(counts.truth * voxel_mm3)
    return Records(cases=ids, parts=regions, columns={"shared": shared, "summed": summed}, sizes=sizes)
