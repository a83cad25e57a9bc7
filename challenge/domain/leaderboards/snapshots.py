"""Permanent, citable copies of a final board."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from challenge.domain.common import audit, phases
from challenge.domain.errors import Gone
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.rows import Row, Rows
from challenge.models import Challenge, Phase, Protocol, Sanction, Snapshot, Team, User

WITHHELD = "A hidden team"
# A snapshot never changes. One whose statistics name no `procedure` has these verdicts, from Wilcoxon tests.
WILCOXON_VERDICTS = {
    "level": "Cannot be told from the leader",
    "behind": "The leader is better on most cases",
    "ahead": "Better than the leader on most cases",
    "outweighed": "The leader is better, by fewer but larger gains",
    "outweighs": "Better than the leader, by fewer but larger gains",
}


def take_if_changed(phase: Phase) -> None:
    """Once the phase is revealed and its statistics are current. The caller holds its lock."""
    if phase.revealed_at is None or (protocol := phase.protocol) is None:
        return
    rows = Rows(phase, protocol, leaderboard_entries.final_board(phase, protocol))
    if rows.standings is None:
        return
    found, last = list(rows), phase.snapshots.last()
    document = json.dumps(described(phase, protocol, rows, found), sort_keys=True)
    if last is None or _outcome(last.document) != _outcome(document):
        names = {
            "titles": [phase.challenge.title, phase.task.title, phase.title],
            "teams": {str(row.team_id): row.team_name for row in found if row.team_id},
            "methods": {str(row.submission_id): row.method for row in found},
        }
        number, sha256 = last.number + 1 if last else 1, digest(document)
        phase.snapshots.create(number=number, document=document, sha256=sha256, names=names)


def to_cite(phase: Phase) -> Snapshot | None:
    """Return the latest version, unless it was withdrawn."""
    latest = phase.snapshots.defer("document", "names").last() if phase.revealed_at else None
    return latest if latest and latest.withdrawn_at is None else None


def keep_public(challenge: Challenge) -> None:
    """Let the snapshots of a challenge that is about to become a draft outlast that."""
    Snapshot.objects.filter(phase__task__challenge=challenge).update(was_published=True)


@transaction.atomic
def withdraw(snapshot: Snapshot, *, reason: str, by: User) -> None:
    Snapshot.objects.filter(pk=snapshot.pk).update(withdrawn_at=timezone.now(), withdrawal_reason=reason)
    audit.record(by, "snapshot.withdrawn", snapshot, after={"number": snapshot.number}, reason=reason)


@transaction.atomic
def reinstate(snapshot: Snapshot, *, by: User) -> bool:
    """Undo a withdrawal. Return False if there was none."""
    withdrawn = Snapshot.objects.filter(pk=snapshot.pk, withdrawn_at__isnull=False)
    if found := withdrawn.update(withdrawn_at=None, withdrawal_reason=""):
        audit.record(by, "snapshot.reinstated", snapshot, after={"number": snapshot.number})
    return bool(found)


def require_not_withdrawn(snapshot: Snapshot) -> None:
    if snapshot.withdrawn_at:
        when = phases.moment(snapshot.withdrawn_at)
        raise Gone("withdrawn", f"This ranking was withdrawn on {when}. {snapshot.withdrawal_reason}")


def described(phase: Phase, protocol: Protocol, rows: Rows, found: list[Row]) -> dict[str, Any]:
    """A board as data, by ids alone."""
    standings, method = rows.standings, rows.method
    return {
        "format": 1,
        "split": leaderboard_entries.split_of(phase, protocol, rows.board or ""),
        "protocol": str(protocol.pk),
        "verifier": {"kind": phase.task.kind, "version": protocol.verifier_version},
        "truth_sha256": protocol.truth_sha256,
        "metrics": [m.model_dump(include={"name", "label", "headline", "caveat"}) for m in protocol.metrics],
        "method": {
            "metrics": [metric.name for metric in method.metrics],
            "scheme": str(method.scheme),
            "holm": method.holm,
            "words": str(method),
            "score": None if method.is_plain else method.score_label,
        },
        "only": rows.cut or None,
        "statistics": standings
        and {key: getattr(standings, key) for key in ("units", "draws", "tau_median", "procedure")},
        "entries": [
            {
                "rank": row.place,
                "team": row.team_id and str(row.team_id),
                "submission": str(row.submission_id),
                "self_reported": row.is_self_reported(phase),
                "metrics": row.metrics,
                "standing": row.standing and asdict(row.standing),
            }
            for row in found
        ],
    }


def digest(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def named(snapshot: Snapshot) -> dict[str, Any]:
    """Its document, with the names that teams and methods had then. A team since hidden goes unnamed."""
    document: dict[str, Any] = json.loads(snapshot.document)
    hidden = set(
        map(str, snapshot.phase.challenge.teams.filter(sanction=Sanction.HIDDEN).values_list("pk", flat=True))
    )
    struck = set(
        map(str, snapshot.phase.submissions.filter(sanction=Sanction.HIDDEN).values_list("pk", flat=True))
    )
    for entry in document["entries"]:
        team, run = entry["team"], entry["submission"]
        entry["name"] = WITHHELD if team in hidden else snapshot.names["teams"].get(team)
        entry["method"] = "" if team in hidden or run in struck else snapshot.names["methods"][run]
    return document


def erase_names(challenges: QuerySet[Challenge], teams: Collection[Team], username: str) -> None:
    """Of these teams, and of any that bore that username at the time."""
    ids = {str(team.pk) for team in teams}
    for snapshot in Snapshot.objects.filter(phase__task__challenge__in=challenges).defer("document"):
        names = snapshot.names["teams"]
        if erased := [
            id_ for id_, name in names.items() if id_ in ids or name.casefold() == username.casefold()
        ]:
            names |= {id_: former_name(UUID(id_)) for id_ in erased}
            snapshot.save(update_fields=["names"])


def former_name(team: UUID) -> str:
    return f"Former participant {team.hex[:8]}"


def _outcome(document: str) -> object:
    """Less the intervals, whose last digits may differ from one machine to the next."""
    found = json.loads(document)
    entries = [
        (each["rank"], each["submission"], each["metrics"], each["self_reported"])
        for each in found["entries"]
    ]
    return found["protocol"], found["method"]["words"], entries
