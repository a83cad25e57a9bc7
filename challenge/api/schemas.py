"""The JSON that the API answers with."""

from datetime import datetime
from typing import Literal

from ninja import Schema

from evaluation.contract import Problem

Status = Literal["queued", "running", "scored", "invalid", "failed", "cancelled"]
Metrics = dict[str, float | None]


class Error(Schema):
    code: str
    message: str


class Quota(Schema):
    remaining: int | None
    resets_at: datetime | None


class Accepted(Schema):
    id: str
    status: Status


class Submission(Accepted):
    finished: bool
    metrics: Metrics | None
    problems: list[Problem]


class Team(Schema):
    id: str
    name: str


class Entry(Schema):
    rank: int
    team: Team
    submission: str
    metrics: Metrics


class Leaderboard(Schema):
    phase: str
    split: str | None
    protocol: str
    next: str | None
    entries: list[Entry]
