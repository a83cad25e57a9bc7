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


class Details(Schema):
    method: str = ""
    description: str = ""
    paper_url: str = ""
    code_url: str = ""


class Accepted(Schema):
    id: str
    status: Status


class Receipt(Accepted):
    repeat: bool


class Submission(Accepted):
    finished: bool
    metrics: Metrics | None
    problems: list[Problem]


class Team(Schema):
    id: str
    name: str


class Baseline(Schema):
    submission: str
    method: str
    metrics: Metrics


class Entry(Baseline):
    rank: int
    team: Team
    verified: bool


class Leaderboard(Schema):
    phase: str
    split: str | None
    protocol: str
    next: str | None
    entries: list[Entry]
    baselines: list[Baseline]
