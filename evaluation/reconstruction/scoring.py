"""Check the ground truth, and check and score a submission, case by case on several threads."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from evaluation.common.grids import Grid
from evaluation.contract import (
    Artifact,
    BadTruth,
    Case,
    CaseResult,
    Context,
    Details,
    Manifest,
    Problem,
    Scores,
    Truth,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.reconstruction import pictures
from evaluation.reconstruction.ground_truth import load_reference
from evaluation.reconstruction.layout import find_layout
from evaluation.reconstruction.matching import match_submission
from evaluation.reconstruction.metrics import Comparison
from evaluation.reconstruction.reading import CaseReader, Voxels
from evaluation.reconstruction.settings import METRICS, ReconstructionSettings

log = logging.getLogger(__name__)
T = TypeVar("T")
_MEMORY_BYTES = 10**9  # For all cases that are in memory at once. One case alone may need more.
_BYTES_PER_VOXEL = 13  # A true image in 32 bits, a prediction in 64, and a mask.
_MAX_THREADS = 16  # Each needs about 50 MB for the SSIM of a tile.


def inspect_truth(
    truth: Bundle, manifest: Manifest, settings: ReconstructionSettings, context: Context
) -> list[Problem]:
    """Read every voxel of the ground truth, and return the problems that its headers do not show."""
    files = find_layout(truth, settings).files

    def inspect(case: Case) -> list[Problem]:
        try:
            reference, warnings = load_reference(truth, files[case.id], case, settings)
        except BadTruth as error:
            return error.problems
        span, name = reference.maximum - reference.minimum, files[case.id].image
        if settings.data_range and not settings.data_range / 100 <= span <= settings.data_range * 10:
            message = (
                f"{name} has values from {reference.minimum:g} to {reference.maximum:g} where it is scored, "
                f"but data_range is {settings.data_range:g}. Check that both are on the same scale."
            )
            warnings.append(Problem.warning("data-range", message, file=name, case=case.id))
        return warnings

    return [problem for problems in _for_each(inspect, manifest.cases, context) for problem in problems]


def check_submission(
    submission: Bundle, manifest: Manifest, settings: ReconstructionSettings, context: Context
) -> list[Problem]:
    """Return every problem of a submission's names and files."""
    files, problems = match_submission(submission, manifest.cases, settings.exclude)
    cases = [case for case in manifest.cases if case.id in files]
    by_case = _for_each(lambda case: _read(submission, files[case.id], case, settings)[1], cases, context)
    return problems + [problem for case_problems in by_case for problem in case_problems]


def score_submission(
    submission: Bundle, truth: Truth, settings: ReconstructionSettings, context: Context
) -> Scores:
    """Check and score a submission, and draw its worst cases."""
    cases = truth.manifest.cases
    files, problems = match_submission(submission, cases, settings.exclude)
    if len(files) < len(cases):
        return Scores(problems=check_submission(submission, truth.manifest, settings, context))
    truth_files = find_layout(truth.files, settings).files
    threads_per_case = max(1, min(context.threads, _MAX_THREADS) // _cases_at_once(cases, context))
    invalid_cases: list[str] = []

    def score(case: Case) -> tuple[Comparison | None, list[Problem]]:
        prediction, file_problems = _read(submission, files[case.id], case, settings)
        if prediction is None or invalid_cases:  # Once a file is invalid, the others are only checked.
            invalid_cases.append(case.id)
            return None, file_problems
        reference, _ = load_reference(truth.files, truth_files[case.id], case, settings)
        return reference.compare(prediction, threads_per_case), file_problems

    outcomes = _for_each(score, cases, context)
    problems += [problem for _, file_problems in outcomes for problem in file_problems]
    if invalid_cases:
        return Scores(problems=problems)
    compared = {case.id: each for case, (each, _) in zip(cases, outcomes, strict=True) if each}
    places = _worst_cases(compared, truth, settings)

    def draw(case: Case) -> Details:
        """Read a case again and draw it. Unless the disk fails, an error costs only the pictures."""
        try:
            prediction = CaseReader(case, settings).prediction(submission, files[case.id])
            reference, _ = load_reference(truth.files, truth_files[case.id], case, settings)
            shown = pictures.draw_case(case, reference, prediction, compared[case.id].worst_slice, context)
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                raise
            log.exception("The pictures of %s could not be drawn.", case.id)
            return {}
        return shown | {"place": places[case.id]}

    chosen = [case for case in cases if case.id in places]
    with ThreadPoolExecutor(_cases_at_once(cases, context)) as pool:
        drawn = {case.id: shown for case, shown in zip(chosen, pool.map(draw, chosen), strict=True) if shown}
    results = [
        CaseResult(
            id=case.id,
            unit=case.unit or case.id,
            groups=case.groups,
            metrics=dict(compared[case.id].metrics),
            revealing=drawn.get(case.id, {}),
        )
        for case in cases
    ]
    artifacts = [Artifact(name=pictures.album_name(id_), case=id_, revealing=True) for id_ in drawn]
    return Scores(cases=results, problems=problems, artifacts=artifacts)


def _read(
    submission: Bundle, name: str, case: Case, settings: ReconstructionSettings
) -> tuple[Voxels | None, list[Problem]]:
    """Read a case's prediction, and return it with its problems. It is None if it cannot be used."""
    reader = CaseReader(case, settings)
    try:
        return reader.prediction(submission, name), reader.warnings
    except IntakeError as error:
        return None, [Problem.unreadable(error, case=case.id)]


def _worst_cases(
    compared: Mapping[str, Comparison], truth: Truth, settings: ReconstructionSettings
) -> dict[str, int]:
    """Choose each split's worst cases by the first metric, and return each one's place, counted from 1."""
    metric = METRICS[settings.metrics[0]]
    ordered = sorted(
        compared, key=lambda id_: compared[id_].metrics[metric.name], reverse=not metric.higher_is_better
    )
    places: dict[str, int] = {}
    for ids in truth.splits.values():
        worst = [id_ for id_ in ordered if id_ in ids][: settings.pictures]
        places |= {id_: place for place, id_ in enumerate(worst, 1)}
    return places


def _cases_at_once(cases: Sequence[Case], context: Context) -> int:
    largest = max((math.prod(Grid.of(case).shape) for case in cases), default=1)
    return max(
        1, min(context.threads, _MAX_THREADS, len(cases), _MEMORY_BYTES // (_BYTES_PER_VOXEL * largest))
    )


def _for_each(work: Callable[[Case], T], cases: Sequence[Case], context: Context) -> list[T]:
    """Call `work` for every case on as many threads as memory allows, and return the results in order."""
    outcomes: list[T] = []
    with ThreadPoolExecutor(_cases_at_once(cases, context)) as pool:
        for outcome in pool.map(work, cases):
            outcomes.append(outcome)
            context.progress(len(outcomes), len(cases))
    return outcomes
