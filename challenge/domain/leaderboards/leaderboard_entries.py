"""Which run counts for each entry, and in what order they stand. An entry is a team, or its method."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import TypeVar
from uuid import UUID

from django.db.models import Q

from challenge.domain.common import phases
from challenge.domain.leaderboards import ranking_schemes, statistics
from challenge.models import BoardEntry, Evaluation, Phase, Protocol, Sanction, SplitResult, Submission, Team
from evaluation.contract import Metric, Values

K = TypeVar("K")
Board = BoardEntry.Board
Entry = tuple[UUID | None, str]  # A team and a method. A baseline has no team.


@dataclass(frozen=True)
class _Run:
    id: UUID
    received_at: datetime
    last_sent_at: datetime
    chosen: bool
    held: bool  # For a reason that only the private split shows. It then counts in public alone.
    metrics: dict[str | None, Values]  # By split.

    def has(self, metric: Metric, split: str | None) -> bool:
        return self.metrics.get(split, {}).get(metric.name) is not None


def split_of(phase: Phase, protocol: Protocol, board: str) -> str | None:
    return (phases.private_split if board == Board.PRIVATE else phases.public_split)(phase, protocol)


def final_board(phase: Phase, protocol: Protocol) -> str:
    return (Board.PRIVATE if phases.private_split(phase, protocol) else Board.PUBLIC).value


def badness(metric: Metric, values: Mapping[str, float | None]) -> float:
    """A sort key: best first, and no value last."""
    value = values.get(metric.name)
    if value is None:
        return math.inf
    return -value if metric.higher_is_better else value


def derive(phase: Phase, protocol: Protocol, team: Team | None = None) -> Iterator[BoardEntry]:
    """The rows of all the phase's boards under `protocol`, for one team or for all."""
    metrics = protocol.metrics
    rankings = {"": ranking_schemes.primary_metric(phase, protocol)} | {
        each.name: each for each in metrics if each.own_board
    }
    caveats = [each.name for each in metrics if each.caveat]
    public, private = phases.public_split(phase, protocol), phases.private_split(phase, protocol)

    def best(runs: Iterable[_Run], metric: Metric) -> _Run | None:
        def merit(run: _Run) -> tuple[float, float, datetime]:
            """A provisional score must not stand in for a run that people have rated lower."""
            values = run.metrics[public]
            return (
                round(sum(values[name] or 0 for name in caveats), 9),
                badness(metric, values),
                run.received_at,
            )

        return min((run for run in runs if run.has(metric, public)), key=merit, default=None)

    def final(runs: Sequence[_Run], metric: Metric, *, main: bool) -> _Run | None:
        """A further board passes over the runs that did not enter for it."""
        entered = runs if main else [run for run in runs if run.has(metric, private)]
        latest = max(entered, key=lambda run: (run.chosen, run.last_sent_at), default=None)
        return latest if latest and latest.chosen else best(entered, metric) or latest

    for ((team_id, method), runs), (name, metric) in product(
        _contenders(phase, protocol, team), rankings.items()
    ):
        counting = [
            (Board.PUBLIC, public, best(runs, metric)),
            (Board.PRIVATE, private, final([run for run in runs if not run.held], metric, main=not name)),
        ]
        if frozen_at := phase.frozen_at:
            counting.append(
                (Board.FROZEN, public, best((run for run in runs if run.received_at <= frozen_at), metric))
            )
        for board, split, run in counting:
            if run and run.has(metric, split):
                yield BoardEntry(
                    protocol=protocol,
                    board=board,
                    metric=name,
                    team_id=team_id,
                    method=method,
                    submission_id=run.id,
                    metrics=run.metrics[split],
                    badness=badness(metric, run.metrics[split]),
                    received_at=run.received_at,
                )


def chosen_or_latest(phase: Phase, protocol: Protocol) -> list[UUID]:
    """One run for each entry and baseline, of those that may count."""
    contenders = ([run for run in runs if not run.held] for _, runs in _contenders(phase, protocol, None))
    return [max(runs, key=lambda run: (run.chosen, run.last_sent_at)).id for runs in contenders if runs]


def _contenders(phase: Phase, protocol: Protocol, team: Team | None) -> list[tuple[Entry, Sequence[_Run]]]:
    """Each entry with the runs that may count for it, and each baseline by itself.

    Until the reveal, a hold that comes from the private split must change nothing that teams can see.
    """
    in_play = Q(team__sanction=Sanction.NONE) & ~Q(team__in=phase.departed.all())
    submissions = phase.submissions.filter(in_play | Q(role=Submission.Role.BASELINE), sanction=Sanction.NONE)
    results = SplitResult.objects.filter(
        evaluation__protocol=protocol,
        evaluation__status=Evaluation.Status.SCORED,
        evaluation__submission__in=submissions if team is None else submissions.filter(team=team),
    )
    names = ("team", "method", "id", "received_at", "last_sent_at", "chosen")
    fields = (f"evaluation__submission__{name}" for name in names)
    runs: dict[Entry, dict[UUID, _Run]] = defaultdict(dict)
    public = phases.public_split(phase, protocol)
    rows = results.values_list("split", "metrics", "evaluation__held", "evaluation__holds", *fields)
    for split, metrics, held, holds, team_id, method, id_, received_at, last_sent_at, chosen in rows:
        if held and (phase.revealed_at or holds.get(public)):
            continue
        own = runs[team_id, method if team_id and phase.ranks_methods else ""]
        own.setdefault(id_, _Run(id_, received_at, last_sent_at, chosen, held, {})).metrics[split] = metrics
    baselines = runs.pop((None, ""), {}).values()
    return [
        *((entry, list(own.values())) for entry, own in runs.items()),
        *(((None, ""), [run]) for run in baselines),
    ]


def refresh(phase: Phase, team: Team | None = None) -> None:
    """Store the active protocol's rows again, for one team or all. The caller holds the phase's lock."""
    if phase.protocol is None:
        return
    stored = BoardEntry.objects.filter(protocol=phase.protocol)
    stale = stored if team is None else stored.filter(team=team)
    before = set(stale.values_list("board", "metric", "submission"))
    stale.delete()
    entries = BoardEntry.objects.bulk_create(derive(phase, phase.protocol, team))
    after = {(entry.board, entry.metric, entry.submission_id) for entry in entries}
    # A board that has not changed must not turn pending: that would tell of a hidden one that has.
    changed = before | after if team is None else before ^ after
    statistics.expire(phase, {(board, metric) for board, metric, _ in changed})


def records(
    phase: Phase, protocol: Protocol, board: str, metric: Metric
) -> list[tuple[datetime, float, UUID]]:
    """When each best run so far came, its score and its team. Privately, only final runs are known."""
    split, found = split_of(phase, protocol, board), list[tuple[datetime, float, UUID]]()
    counted = BoardEntry.objects.filter(protocol=protocol, board=board).values_list("submission", flat=True)
    final = set(counted) if board == Board.PRIVATE else None
    until = phase.frozen_at if board == Board.FROZEN else None
    runs = [
        (run.received_at, value, team)
        for (team, _), own in _contenders(phase, protocol, None)
        for run in own
        if team and (value := run.metrics.get(split, {}).get(metric.name)) is not None
        if (final is None or run.id in final) and (until is None or run.received_at <= until)
    ]
    for run in sorted(runs):
        if not found or (run[1] > found[-1][1] if metric.higher_is_better else run[1] < found[-1][1]):
            found.append(run)
    return found


def ranked(keys: Mapping[K, float]) -> dict[K, int]:
    """The least is first, and equals share the best rank."""
    ordered = sorted(keys.values())
    return {each: bisect_left(ordered, key) + 1 for each, key in keys.items()}
