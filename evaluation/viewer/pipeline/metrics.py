"""The board's columns: the means over all tasks and over each kind of them, and a task beside its control."""

from collections.abc import Iterator, Sequence

from evaluation.contract import CaseResult, Manifest, Metric, Values
from evaluation.viewer.tasks.catalog import CATALOG, Listing

_WITH_RATED_PICTURES = ("T05", "T12")


def definitions(manifest: Manifest) -> Iterator[Metric]:
    # Each part has its own weight, so one task's score tells which of its parts passed.
    yield Metric(name="score", label="Score", revealing=True)
    yield Metric(name="solved", label="Solved", revealing=True)
    yield Metric(name="attempted", label="Attempted")
    if any(case.id in _WITH_RATED_PICTURES for case in manifest.cases):
        # It is no `caveat`. An unrated part earns 0, so a team's best score counts even if it can still rise.
        yield Metric(name="unrated", label="Unrated", higher_is_better=False)
    yield from (Metric(name=id_.lower(), label=id_, aggregation="set") for id_ in _paired(manifest))
    for label in _selections(manifest):
        yield Metric(name=_name(label), label=label, headline=False, own_board=True, revealing=True)


def completed(cases: Sequence[CaseResult], manifest: Manifest) -> list[CaseResult]:
    """With their weights, and their part in each selection's mean. One that was not entered has none."""
    attempted, counted = (
        {case.id for case in cases if case.metrics["attempted"]},
        {each.id for each in _counted(manifest)},
    )
    entered = {
        _name(label): ids if ids & attempted else set() for label, ids in _selections(manifest).items()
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


def pair_values(cases: Sequence[CaseResult], manifest: Manifest, split: frozenset[str]) -> Values:
    scores = {case.id: case.metrics["score"] for case in cases if case.id in split}
    return {id_.lower(): scores.get(id_) for id_ in _paired(manifest)}


def _counted(manifest: Manifest) -> list[Listing]:
    """A control stays out of the means, unless there is nothing else."""
    listings = [CATALOG[case.id] for case in manifest.cases]
    return [listing for listing in listings if not listing.control_of] or listings


def _paired(manifest: Manifest) -> list[str]:
    ids = [case.id for case in manifest.cases]
    return [each for id_ in ids if (task := CATALOG[id_].control_of) in ids for each in (str(task), id_)]


def _selections(manifest: Manifest) -> dict[str, set[str]]:
    """The tasks of each platform, viewer and difficulty, by its label."""
    counted = _counted(manifest)
    pairs = [
        *((platform, each.id) for each in counted for platform in each.platforms),
        *((each.viewer, each.id) for each in counted),
        *sorted((f"Difficulty {each.difficulty}", each.id) for each in counted),
    ]
    return {label: {id_ for other, id_ in pairs if other == label} for label, _ in pairs}


def _name(label: str) -> str:
    return f"score_{label.lower().replace(' ', '_')}"
