"""Check that the ground truth's splits can be scored, and that its subgroups give no labels away."""

from collections.abc import Mapping, Sequence

import numpy as np

from evaluation import wording
from evaluation.classification.tables.ground_truth import GroundTruth
from evaluation.classification.task import Task
from evaluation.contract import Problem
from evaluation.intake.text_arrays import Coded

MAX_SUBGROUPS = 200  # In one column.


def check_splits(truth: GroundTruth, task: Task, splits: Mapping[str, Sequence[str]]) -> list[Problem]:
    """Return an error for each split on which a metric is undefined, and warnings about the splits."""
    problems, patients = [], []
    for split, ids in splits.items():
        rows = truth.rows_of(list(ids))
        scored = truth.take(rows[truth.weights[rows] > 0])
        problems += _check_split(scored, task, "The ground truth" if split == "all" else f"The {split} split")
        if scored.patients:
            patients.append(scored.patients.codes)
    if truth.patients and len(patients) == 2 and len(shared := np.intersect1d(patients[0], patients[1])):
        names = wording.listing(Coded(truth.patients.names, shared), 5)
        message = (
            f"Both splits have cases of {wording.count(len(shared), 'patient')}: {names}. Public scores then "
            "tell teams something about private cases. Put all cases of a patient into one split."
        )
        problems.append(Problem.warning("patient-in-both-splits", message))
    return problems


def check_subgroups(truth: GroundTruth, task: Task, *, are_chosen: bool) -> tuple[list[str], list[Problem]]:
    """Return the columns that can be subgroups, and a warning about each doubtful one.

    A column that goes with the label is kept only if the organizers have chosen it by name.
    """
    kept, warnings = [], []
    for column, subgroups in truth.subgroups.items():
        if len(subgroups.names) > MAX_SUBGROUPS:
            message = (
                f"The column {column} gives no subgroups, since it has more than {MAX_SUBGROUPS} values."
            )
        elif not _tells_the_label(truth, task, subgroups):
            kept.append(column)
            continue
        elif are_chosen:
            kept.append(column)
            message = (
                f"In the column {column}, all cases of a subgroup have the same label, so the subgroups can "
                "give labels away. Consider removing it from the setting subgroup_columns."
            )
        else:
            message = (
                f"The column {column} gives no subgroups, since all cases with one value in it have the same "
                "label. To use it anyway, name it in the setting subgroup_columns."
            )
        warnings.append(Problem.warning("subgroups", message))
    return kept, warnings


def _tells_the_label(truth: GroundTruth, task: Task, subgroups: Coded) -> bool:
    """Return whether some target differs between the cases, but never within a subgroup."""
    for target in (truth.events.astype(float),) if task.type == "survival" else truth.values.T:
        is_known = ~np.isnan(target)
        values, codes = target[is_known], subgroups.codes[is_known]
        example = np.zeros(len(subgroups.names))
        example[codes] = values
        if (values == example[codes]).all() and (values != values[:1]).any():
            return True
    return False


def _check_split(truth: GroundTruth, task: Task, where: str) -> list[Problem]:
    def error(code: str, problem: str) -> list[Problem]:
        return [Problem.error(code, f"{where} {problem}.")]

    is_known = ~np.isnan(truth.values)
    if not is_known.any(axis=0).all():
        of_target = f" for {task.classes[is_known.any(axis=0).argmin()]}" if task.has_several_targets else ""
        return error("no-cases", f"has no scored case{of_target}. Add cases that have a label and a weight")
    if task.type == "survival":
        times, events = truth.values[:, 0], truth.events
        first = times[events].min(initial=np.inf)
        if not ((times > first) | ((times == first) & ~events)).any():
            return error(
                "no-pairs", "has no event that another case outlasts, so the C-index is undefined. Add one"
            )
    if task.type == "multi-label":
        is_constant = np.nanmin(truth.values, axis=0) == np.nanmax(truth.values, axis=0)
        undefined = [name for name in task.metrics if name not in ("log_loss", "brier", "accuracy")]
        if is_constant.any() and undefined:
            names = wording.listing(
                name for name, flag in zip(task.classes, is_constant, strict=True) if flag
            )
            return error(
                "one-class",
                f"has only one class (all 0 or all 1) for {names}, so {undefined[0]} is undefined there. Add "
                "cases of the other class, or leave that label out",
            )
    if not task.has_one_label:
        return []
    counts = np.bincount(truth.values[is_known].astype(np.intp), minlength=len(task.classes))
    if np.count_nonzero(counts) == 1:
        only = task.classes[counts.argmax()]
        return error(
            "one-class", f"has only one class, {only}, so it cannot rank teams. Add cases of another class"
        )
    if task.metrics_needing("ungradable labels", "ungradable scores") and not truth.is_ungradable.any():
        return error("one-class", "has no ungradable case. Add some, or untick the metrics of ungradability")
    if absent := [name for name, count in zip(task.classes, counts, strict=True) if not count]:
        message = (
            f"{where} has no case of {wording.listing(absent)}. Means over classes leave such a class out."
        )
        return [Problem.warning("absent-class", message)]
    return []
