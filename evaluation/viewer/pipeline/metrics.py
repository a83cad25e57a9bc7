"""Define the leaderboard metrics of the DICOM viewer tasks: the overall score, and means by platform, viewer
and difficulty.

A control task, which repeats another task with a script instead of a viewer, has a metric of its own.
"""

from collections.abc import Iterator, Sequence

from evaluation.contract import CaseResult, Manifest, Metric, Values
from evaluation.viewer.tasks.catalog import CATALOG, TaskListing

_WITH_RATED_PICTURES = ("T05", "T12")


def define_metrics(manifest: Manifest) -> Iterator[Metric]:
    """Yield the leaderboard metrics for the viewer tasks in a phase."""
    # Each part has its own weight, so one task's score tells which of its parts passed.
    yield Metric(name="score", label="Score", revealing=True)
    yield Metric(name="solved", label="Solved", revealing=True)
    yield Metric(name="attempted", label="Attempted")
    if any(case.id in _WITH_RATED_PICTURES for case in manifest.cases):
        # It is no `caveat`. An unrated part earns 0, so a team's best score counts even if it can still rise.
        yield Metric(name="unrated", label="Unrated", higher_is_better=False)
    yield from (Metric(name=id_.lower(), label=id_, aggregation="set") for id_ in _paired_tasks(manifest))
    for label in _subgroups(manifest):
        yield Metric(name=_metric_name(label), label=label, headline=False, own_board=True, revealing=True)


def add_subgroup_scores(cases: Sequence[CaseResult], manifest: Manifest) -> list[CaseResult]:
    """Return per-task results with extra metrics, from which mean scores by platform, DICOM viewer and
    difficulty are computed.

    Each task also gets its weight in the means, 1 or 0. A subgroup in which no task was attempted gets no
    scores.
    """
    attempted = {case.id for case in cases if case.metrics["attempted"]}
    counted = {listing.id for listing in _counted_tasks(manifest)}
    entered = {
        _metric_name(label): ids if ids & attempted else set() for label, ids in _subgroups(manifest).items()
    }
    return [
        case.model_copy(
            update={
                "weight": int(case.id in counted),
                "metrics": case.metrics
                | {name: case.metrics["score"] if case.id in ids else None for name, ids in entered.items()},
            }
        )
        for case in cases
    ]


def control_pair_scores(cases: Sequence[CaseResult], manifest: Manifest, split: frozenset[str]) -> Values:
    """Return, by metric name, the scores of each pair of tasks that do the same exercise: one in a DICOM
    viewer, the other by script.
    """
    scores = {case.id: case.metrics["score"] for case in cases if case.id in split}
    return {id_.lower(): scores.get(id_) for id_ in _paired_tasks(manifest)}


def _counted_tasks(manifest: Manifest) -> list[TaskListing]:
    """Return the tasks that count in a submission's mean scores.

    Tasks that repeat another by script, for comparison, count only if there are no others.
    """
    listings = [CATALOG[case.id] for case in manifest.cases]
    return [listing for listing in listings if not listing.control_of] or listings


def _paired_tasks(manifest: Manifest) -> list[str]:
    ids = [case.id for case in manifest.cases]
    return [each for id_ in ids if (task := CATALOG[id_].control_of) in ids for each in (str(task), id_)]


def _subgroups(manifest: Manifest) -> dict[str, set[str]]:
    """Return the task ids for each platform, viewer and difficulty, by the subgroup's label."""
    counted = _counted_tasks(manifest)
    pairs = [
        *((platform, each.id) for each in counted for platform in each.platforms),
        *((each.viewer, each.id) for each in counted),
        *sorted((f"Difficulty {each.difficulty}", each.id) for each in counted),
    ]
    return {label: {id_ for other, id_ in pairs if other == label} for label, _ in pairs}


def _metric_name(label: str) -> str:
    return f"score_{label.lower().replace(' ', '_')}"
