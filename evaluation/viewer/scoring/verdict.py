"""Mark one task. A file that names slices only by index is read in the direction that earns more."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.task import Gold, Task
from evaluation.viewer.submission.answers import Answer
from evaluation.viewer.submission.task_output import Run

_MAX_TURNED, _MANY_SHAPES = 4, 500  # Beyond so many files or shapes, all files run the same way.


class Reading(NamedTuple):
    """A task's parts, and the run that has their views and warnings."""

    parts: list[Part]
    run: Run[Any]


def percent(parts: Sequence[Part]) -> float:
    return math.fsum(part.weight * part.credit for part in parts)


def verdict(task: Task[Any, Any], run: Run[Any], gold: Gold) -> Reading:
    """Return the reading that earns most."""
    run.series_names = gold.series_names()
    _convert_lengths(task, run, gold)
    best = _read(task, run, gold)
    names = list(run.undirected)
    each_alone = 1 < len(names) <= _MAX_TURNED and run.shape_count <= _MANY_SHAPES
    for turned in [names] * bool(names) + [[name] for name in names if each_alone]:
        if percent(best.parts) < 100:
            other = _read(task, run.read_with(best.run.backwards.symmetric_difference(turned)), gold)
            best = max(best, other, key=lambda each: percent(each.parts))
    for name in names:
        way = "last slice to the first" if name in best.run.backwards else "first slice to the last"
        best.run.notes.append(f"{name} names its images only by their order, and was read from the {way}.")
    return best


def in_own_order(task: Task[Any, Any], best: Reading, gold: Gold) -> Reading:
    """Return the reading with every file from its first slice to its last.

    Which direction earns more depends on the ground truth, so this is the one that every team may see.
    """
    if not best.run.undirected:
        return best
    reading = _read(task, best.run.read_with(frozenset()), gold)
    reading.run.notes += [
        f"{name} names its images only by their order, and is shown from the first slice to the last. It is "
        "marked in the direction that earns more."
        for name in reading.run.undirected
    ]
    return reading


def _read(task: Task[Any, Any], run: Run[Any], gold: Gold) -> Reading:
    parts = task.verify(run, gold)
    for place, part in enumerate(parts):
        if keys := task.keys.get(part.name):
            parts[place] = part.quoting(run.answer.unreadable(*keys))
    return Reading(parts, run)


def _convert_lengths(task: Task[Any, Any], run: Run[Any], gold: Gold) -> None:
    """Convert between pixels and millimetres, which takes the study. Warn of what cannot be converted."""
    if not isinstance(run.answer, Answer):
        return
    waiting = {each.key for each in run.answer.unreadable() if each.needs_pixel_size}
    if waiting and (size := gold.pixel_size(run.study)):
        run.answer = run.answer.with_pixel_size(size)
    for each in run.answer.unreadable():
        if each.key in waiting:
            run.note_fault("answer", f"In {task.answer_file}, {each} {each.fault}.")
