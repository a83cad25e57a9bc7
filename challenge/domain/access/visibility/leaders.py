"""Find the teams at the top of many leaderboards at once, as far as everyone may see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.db.models import F, Q, QuerySet, Window
from django.db.models.functions import Rank, RowNumber

from challenge.domain.access.visibility.scores import choose_split, publicly_visible_scores
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from challenge.domain.leaderboards.rows import row_name
from challenge.domain.leaderboards.statistics import LeaderboardStatistics
from challenge.models import BoardEntry, Phase, Protocol, Statistics
from evaluation.pipeline import kinds

MAX_LEADERS = 3


@dataclass(frozen=True)
class Leader:
    rank: int
    name: str
    score: float | None  # The score that ranks the leaderboard.
    is_provisional: bool  # The score is self-reported, or part of it is not yet rated.
    not_for_prize: bool


@dataclass(frozen=True)
class Leaders:
    """The first rows of a phase's leaderboard without its baselines, or the reason why there are none."""

    state: Literal["unprepared", "hidden", "frozen", "pending", "live", "final"]
    score_label: str = ""
    rows: tuple[Leader, ...] = ()


@dataclass(frozen=True)
class _Shown:
    """A leaderboard that everyone may see."""

    phase: Phase
    protocol: Protocol
    type: str
    scheme: RankingScheme

    def with_rows(self, rows: Sequence[tuple[BoardEntry, int, float | None]]) -> Leaders:
        caveats = [metric.name for metric in self.protocol.metrics if metric.caveat]
        kind = self.phase.task.kind
        is_self_reported = kind in kinds.installed() and kinds.load(kind).self_reported
        leaders = (
            Leader(
                rank=rank,
                name=row_name(entry.team.name if entry.team else None, entry.method),
                score=score,
                is_provisional=any(entry.metrics.get(name) for name in caveats)
                or (is_self_reported and not entry.submission.verified),
                not_for_prize=entry.team is not None and entry.team.not_for_prize,
            )
            for entry, rank, score in rows
        )
        return Leaders("final" if self.phase.revealed_at else "live", self.scheme.score_label, tuple(leaders))


def of_phases(phases: Sequence[Phase]) -> dict[Phase, Leaders]:
    """Return each phase's leaders, in at most three queries if the phases' tasks and protocols are loaded.

    Organizers get the same answer as visitors. A frozen leaderboard gives no leaders, because its first rows
    may no longer lead.
    """
    found: dict[Phase, Leaders] = {}
    shown = []
    for phase in phases:
        if phase.protocol is None:
            found[phase] = Leaders("unprepared")
            continue
        visible = publicly_visible_scores(phase, phase.protocol).leaderboards
        split = choose_split(visible, None)
        if split is None:
            found[phase] = Leaders("hidden")
        elif visible[split] == BoardEntry.Board.FROZEN:
            found[phase] = Leaders("frozen")
        else:
            shown.append(
                _Shown(phase, phase.protocol, visible[split], ranking_schemes.of(phase, phase.protocol))
            )
    found |= _by_mean([each for each in shown if each.scheme.is_plain])
    found |= _by_statistics([each for each in shown if not each.scheme.is_plain])
    return found


def _by_mean(leaderboards: Sequence[_Shown]) -> dict[Phase, Leaders]:
    """Read the leaders of leaderboards that are in the order of one metric's mean."""
    entries = _entries(leaderboards).annotate(
        rank=Window(Rank(), partition_by=F("protocol"), order_by="badness"),
        position=Window(RowNumber(), partition_by=F("protocol"), order_by=["badness", "received_at", "team"]),
    )
    best = defaultdict(list)
    for entry in entries.filter(position__lte=MAX_LEADERS).order_by("position"):
        best[entry.protocol_id].append(entry)
    return {
        each.phase: each.with_rows(
            [(entry, entry.rank, entry.metrics[each.scheme.primary.name]) for entry in best[each.protocol.pk]]
        )
        for each in leaderboards
    }


def _by_statistics(leaderboards: Sequence[_Shown]) -> dict[Phase, Leaders]:
    """Read the leaders of leaderboards whose ranks a background job computes."""
    stored = Statistics.objects.filter(_any_of(leaderboards), metric="", cut="")
    outdated = set()
    best: dict[UUID, list[tuple[UUID, int, float | None]]] = defaultdict(list)
    for protocol_id, wanted, text in stored.values_list("protocol", "wanted", "standings"):
        if wanted:
            outdated.add(protocol_id)
        elif text:
            statistics = LeaderboardStatistics.from_json(text)
            rows = zip(
                statistics.submission_ids,
                statistics.columns["rank"],
                statistics.columns["score"],
                strict=True,
            )
            best[protocol_id] = [(UUID(id_), rank, score) for id_, rank, score in rows if rank][:MAX_LEADERS]
    ids = [id_ for rows_of_one in best.values() for id_, _, _ in rows_of_one]
    entries = {entry.submission_id: entry for entry in _entries(leaderboards).filter(submission__in=ids)}
    return {
        each.phase: Leaders("pending")
        if each.protocol.pk in outdated
        else each.with_rows(
            [(entries[id_], rank, score) for id_, rank, score in best[each.protocol.pk] if id_ in entries]
        )
        for each in leaderboards
    }


def _entries(leaderboards: Sequence[_Shown]) -> QuerySet[BoardEntry]:
    entries = BoardEntry.objects.filter(_any_of(leaderboards), metric="", team__isnull=False)
    return entries.select_related("team", "submission").only(
        "protocol", "method", "metrics", "team__name", "team__not_for_prize", "submission__verified"
    )


def _any_of(leaderboards: Sequence[_Shown]) -> Q:
    matches = Q(pk__in=[])
    for type_ in {each.type for each in leaderboards}:
        matches |= Q(board=type_, protocol__in=[each.protocol for each in leaderboards if each.type == type_])
    return matches
