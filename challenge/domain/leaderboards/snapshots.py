"""Take and serve snapshots: permanent copies of a final leaderboard that a paper can cite."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict
from typing import NotRequired, TypedDict
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import JsonValue

from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Gone
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from challenge.domain.leaderboards.rows import Row, Rows
from challenge.models import Challenge, Phase, Protocol, Sanction, Scheme, Snapshot, Team, User
from evaluation.contract import Values

HIDDEN_TEAM_NAME = "A hidden team"
# A snapshot never changes. If its statistics name no `procedure`, its verdicts came from Wilcoxon tests.
WILCOXON_VERDICTS = {
    "level": "Not significantly different from the leader",
    "behind": "The leader is better on most cases",
    "ahead": "Better than the leader on most cases",
    "outweighed": "The leader is better, by fewer but larger gains",
    "outweighs": "Better than the leader, by fewer but larger gains",
}


class RankingDescription(TypedDict):
    """How a leaderboard was ranked, as a snapshot or an export records it."""

    metrics: list[str]
    scheme: str
    holm: bool
    words: str  # The same in a sentence, for display only.
    score: str | None  # The label of the ranked score, if that is not simply the primary metric.
    # The remaining keys are present only if the ranking uses them.
    weights: NotRequired[dict[str, float]]
    rank_within: NotRequired[str]
    combine_per_case: NotRequired[bool]
    tie_breaks: NotRequired[list[str]]
    tie_break_labels: NotRequired[dict[str, str]]  # For display only.


class PartColumn(TypedDict):
    """A leaderboard's column for one metric on one part, such as a region."""

    name: str  # Such as `dice:tumour`.
    metric_label: str
    part_label: str


class _StoredEntry(TypedDict):
    rank: int | None
    team: str | None  # None for a baseline.
    submission: str
    self_reported: bool
    not_for_prize: NotRequired[bool]  # Snapshots of earlier releases lack this.
    metrics: Values
    standing: dict[str, JsonValue] | None
    part_metrics: NotRequired[Values]  # Present if the leaderboard has columns per part.


class DocumentEntry(_StoredEntry, total=False):
    """One row of a leaderboard in JSON form.

    Its team and method names are stored separately, so that they can be erased.
    """

    name: str | None
    method: str


class LeaderboardDocument(TypedDict):
    """A leaderboard as JSON, in the format of snapshots and exports."""

    format: int
    split: str | None
    protocol: str
    verifier: dict[str, str | int]
    truth_sha256: str
    metrics: list[dict[str, JsonValue]]
    method: RankingDescription
    part_columns: NotRequired[list[PartColumn]]
    only: str | None  # The subgroup, if the leaderboard covers only some of the cases.
    statistics: dict[str, JsonValue] | None
    entries: list[DocumentEntry]
    # The rows that have no rank because their teams lack a required method paper, if there are any.
    without_paper: NotRequired[list[DocumentEntry]]


def all_entries(document: LeaderboardDocument) -> list[DocumentEntry]:
    """List the rows of a leaderboard's JSON in the order of its table."""
    return [*document["entries"], *document.get("without_paper", [])]


def take_if_changed(phase: Phase) -> None:
    """Save a citable copy (snapshot) of a phase's final leaderboard, if it differs from the last copy.

    Nothing happens before the final results are revealed, or while the leaderboard's statistics are outdated.
    """
    locks.require_phase_lock(phase)
    protocol = phase.protocol
    if phase.revealed_at is None or protocol is None:
        return
    rows = Rows(phase, protocol, leaderboard_entries.final_leaderboard(phase, protocol))
    if rows.standings is None or rows.standings.problem:
        return
    all_rows = list(rows)
    previous = phase.snapshots.last()
    document = json.dumps(as_document(phase, protocol, rows, all_rows), sort_keys=True)
    if previous is None or _outcome(previous.document) != _outcome(document):
        names = {
            "titles": [phase.challenge.title, phase.task.title, phase.title],
            "teams": {str(row.team_id): row.team_name for row in all_rows if row.team_id},
            "methods": {str(row.submission_id): row.method for row in all_rows},
        }
        number = previous.number + 1 if previous else 1
        phase.snapshots.create(number=number, document=document, sha256=digest(document), names=names)


def latest_citable(phase: Phase) -> Snapshot | None:
    """Return the latest snapshot of a phase's final leaderboard, or None if there is none or it was
    withdrawn.
    """
    latest = phase.snapshots.defer("document", "names").last() if phase.revealed_at else None
    return latest if latest and latest.withdrawn_at is None else None


def keep_public(challenge: Challenge) -> None:
    """Keep a challenge's saved final leaderboards public when the challenge becomes a draft again, since they
    may be cited.
    """
    Snapshot.objects.filter(phase__task__challenge=challenge).update(was_published=True)


@transaction.atomic
def withdraw(snapshot: Snapshot, *, reason: str, by: User) -> None:
    """Withdraw a citable copy of a leaderboard (snapshot), so that its URL gives the reason instead of the
    ranking.
    """
    Snapshot.objects.filter(pk=snapshot.pk).update(withdrawn_at=timezone.now(), withdrawal_reason=reason)
    audit.record(by, "snapshot.withdrawn", snapshot, after={"number": snapshot.number}, reason=reason)


@transaction.atomic
def reinstate(snapshot: Snapshot, *, by: User) -> bool:
    """Make a withdrawn copy of a final leaderboard public again. Return False if it was not withdrawn."""
    withdrawn = Snapshot.objects.filter(pk=snapshot.pk, withdrawn_at__isnull=False)
    if count := withdrawn.update(withdrawn_at=None, withdrawal_reason=""):
        audit.record(by, "snapshot.reinstated", snapshot, after={"number": snapshot.number})
    return bool(count)


def require_not_withdrawn(snapshot: Snapshot) -> None:
    if snapshot.withdrawn_at:
        when = phases.format_time(snapshot.withdrawn_at)
        raise Gone("withdrawn", f"This ranking was withdrawn on {when}. {snapshot.withdrawal_reason}")


def as_document(phase: Phase, protocol: Protocol, rows: Rows, included: list[Row]) -> LeaderboardDocument:
    """Build the JSON form of a leaderboard with the rows in `included`.

    It has the teams' ids but not their names.
    """
    statistics = None
    if rows.standings:
        keys = ("units", "draws", "tau_median", "procedure")
        statistics = {key: getattr(rows.standings, key) for key in keys}
    document: LeaderboardDocument = {
        "format": 1,
        "split": leaderboard_entries.split_of(phase, protocol, rows.leaderboard_type or ""),
        "protocol": str(protocol.pk),
        "verifier": {"kind": phase.task.kind, "version": protocol.verifier_version},
        "truth_sha256": protocol.truth_sha256,
        "metrics": [m.model_dump(include={"name", "label", "headline", "caveat"}) for m in protocol.metrics],
        "method": _describe(rows.scheme),
        "only": rows.subgroup or None,
        "statistics": statistics,
        "entries": [_entry(phase, row) for row in included if not row.lacks_paper],
    }
    if without_paper := [_entry(phase, row) for row in included if row.lacks_paper]:
        document["without_paper"] = without_paper
    if rows.part_columns:
        document["part_columns"] = [
            {"name": column.name, "metric_label": column.metric.label, "part_label": column.part_label}
            for column in rows.part_columns
        ]
        for entry, row in zip(all_entries(document), included, strict=True):
            entry["part_metrics"] = row.part_metrics
    return document


def _entry(phase: Phase, row: Row) -> DocumentEntry:
    return {
        "rank": row.place,
        "team": str(row.team_id) if row.team_id else None,
        "submission": str(row.submission_id),
        "self_reported": row.is_self_reported(phase),
        "not_for_prize": bool(row.not_for_prize),
        "metrics": row.metrics,
        "standing": asdict(row.standing) if row.standing else None,
    }


def _describe(scheme: RankingScheme) -> RankingDescription:
    description: RankingDescription = {
        "metrics": [metric.name for metric in scheme.metrics],
        "scheme": str(scheme.name),
        "holm": scheme.holm,
        "words": str(scheme),
        "score": scheme.score_label if scheme.has_own_score else None,
    }
    if scheme.weights:
        description["weights"] = {metric.name: scheme.weight_of(metric) for metric in scheme.metrics}
    if scheme.rank_within:
        description["rank_within"] = scheme.rank_within
    if scheme.combine_per_case:
        description["combine_per_case"] = True
    if scheme.tie_breaks:
        description["tie_breaks"] = [tie_break.name for tie_break in scheme.tie_breaks]
        description["tie_break_labels"] = scheme.tie_break_labels
    return description


def digest(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def document_with_names(snapshot: Snapshot) -> LeaderboardDocument:
    """Return a snapshot's leaderboard with the names that teams and methods had when it was taken.

    A team or submission that organizers have hidden since then is shown without its name.
    """
    document: LeaderboardDocument = json.loads(snapshot.document)
    phase = snapshot.phase
    hidden_teams = {str(team.pk) for team in phase.challenge.teams.filter(sanction=Sanction.HIDDEN)}
    hidden_submissions = {str(each.pk) for each in phase.submissions.filter(sanction=Sanction.HIDDEN)}
    for entry in all_entries(document):
        team_is_hidden = entry["team"] in hidden_teams
        entry["name"] = HIDDEN_TEAM_NAME if team_is_hidden else snapshot.names["teams"].get(entry["team"])
        if team_is_hidden or entry["submission"] in hidden_submissions:
            entry["method"] = ""
        else:
            entry["method"] = snapshot.names["methods"][entry["submission"]]
    return document


def erase_names(challenges: QuerySet[Challenge], teams: Collection[Team], username: str) -> None:
    """Anonymize a deleted user's teams in the permanent copies (snapshots) of the given challenges'
    leaderboards.

    This covers `teams`, and any team whose name equals `username`.
    """
    ids = {str(team.pk) for team in teams}
    for snapshot in Snapshot.objects.filter(phase__task__challenge__in=challenges).defer("document"):
        names = snapshot.names["teams"]
        erased = [id_ for id_, name in names.items() if id_ in ids or name.casefold() == username.casefold()]
        if erased:
            names |= {id_: former_name(UUID(id_)) for id_ in erased}
            snapshot.save(update_fields=["names"])


def former_name(team: UUID) -> str:
    """Return the anonymous name that a team gets when its only member deletes their account."""
    return f"Former participant {team.hex[:8]}"


def _outcome(document: str) -> object:
    """Extract the ranks, scores and ranking rules from a leaderboard's JSON, to tell whether it differs from
    a saved copy.

    Confidence intervals are left out, because their last digits may differ from one machine to the next.
    """
    parsed: LeaderboardDocument = json.loads(document)
    ranking = parsed["method"]
    is_adjusted = ranking["holm"] and ranking["scheme"] == Scheme.TEST  # No other scheme uses the setting.
    entries = [
        (
            entry["rank"],
            entry["submission"],
            entry["metrics"],
            entry.get("part_metrics"),
            entry["self_reported"],
            entry.get("not_for_prize", False),
        )
        for entry in all_entries(parsed)
    ]
    rules = [
        ranking.get(key)
        for key in ("metrics", "scheme", "weights", "rank_within", "combine_per_case", "tie_breaks")
    ]
    return parsed["protocol"], rules, is_adjusted, entries, len(parsed.get("without_paper", []))
