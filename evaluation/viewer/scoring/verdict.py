"""Score one DICOM viewer task.

If an annotation file's slice indexes could count from either end of a series, use the end that scores higher.
"""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.task import GroundTruth, Task
from evaluation.viewer.submission.answers import Answer
from evaluation.viewer.submission.task_output import TaskOutput

# With more undirected files or more shapes than these, only try reversing all the files together.
_MAX_FILES_REVERSED_SINGLY = 4
_MAX_SHAPES_REVERSED_SINGLY = 500

A = TypeVar("A")
G = TypeVar("G", bound=GroundTruth)


class Verdict(NamedTuple, Generic[A]):
    """The components of one DICOM viewer task's score, with the pictures and warnings collected while scoring
    it.
    """

    parts: list[Part]
    output: TaskOutput[A]


def total_percent(parts: Sequence[Part]) -> float:
    """Return a task's score from 0 to 100: the sum over its checks of each one's weight times its credit."""
    return math.fsum(part.weight * part.credit for part in parts)


def best_verdict(task: Task[A, G], output: TaskOutput[A], ground_truth: G) -> Verdict[A]:
    """Score a task and return its best result.

    Where an annotation file's slice indexes could count from either end of a series, both ends are tried.
    """
    output.series_names = ground_truth.series_names()
    _convert_lengths(output, ground_truth, task.answer_file)
    best = _score(task, output, ground_truth)
    names = list(output.undirected)
    reversals = [names] if names else []
    if 1 < len(names) <= _MAX_FILES_REVERSED_SINGLY and output.shape_count <= _MAX_SHAPES_REVERSED_SINGLY:
        reversals += [[name] for name in names]
    for reversal in reversals:
        if total_percent(best.parts) < 100:
            backwards = best.output.backwards.symmetric_difference(reversal)
            other = _score(task, output.with_backwards(backwards), ground_truth)
            best = max(best, other, key=lambda verdict: total_percent(verdict.parts))
    for name in names:
        way = "last slice to the first" if name in best.output.backwards else "first slice to the last"
        best.output.notes.append(
            f"{name} identifies slices only by their position, which could count from either end of the "
            f"series. It was read from the {way}, which gave the best score found."
        )
    return best


def public_verdict(task: Task[A, G], best: Verdict[A], ground_truth: G) -> Verdict[A]:
    """Return a task's result as shown to the team, with ambiguous slice indexes always counted from the start
    of the series.

    The real score uses whichever end scores higher, but showing that end would leak the ground truth.
    """
    if not best.output.undirected:
        return best
    verdict = _score(task, best.output.with_backwards(frozenset()), ground_truth)
    verdict.output.notes += [
        f"{name} identifies slices only by their position, which could count from either end of the series. "
        "Both ways are scored and the better counts, so you need not change it. The results shown here "
        "count from the first slice."
        for name in verdict.output.undirected
    ]
    return verdict


def _score(task: Task[A, G], output: TaskOutput[A], ground_truth: G) -> Verdict[A]:
    parts = task.verify(output, ground_truth)
    if isinstance(output.answer, Answer):
        for index, part in enumerate(parts):
            if keys := task.keys.get(part.name):
                parts[index] = part.with_unreadable(output.answer.unreadable(*keys))
    return Verdict(parts, output)


def _convert_lengths(output: TaskOutput[object], ground_truth: GroundTruth, answer_file: str | None) -> None:
    """Convert an answer's lengths between pixels and millimetres, and warn of any that cannot be."""
    answer = output.answer
    if not isinstance(answer, Answer):
        return
    keys_to_convert = {value.key for value in answer.unreadable() if value.needs_pixel_size}
    if keys_to_convert and (size := ground_truth.pixel_size(output.study)):
        answer = output.answer = answer.with_pixel_size(size)
    for value in answer.unreadable():
        if value.key in keys_to_convert:
            output.warn_about_file("answer", f"In {answer_file}, {value} {value.reason}.")
