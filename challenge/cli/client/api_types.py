"""The parts of the API's JSON that the client reads. `challenge.api.schemas` defines the whole of it.

These are TypedDicts and are not validated, so that `--json` passes on every field that a newer site adds.
"""

from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:
    from pydantic import JsonValue

Scores = dict[str, float | None]


class UserJson(TypedDict):
    username: str


class MetricJson(TypedDict):
    name: str
    label: str
    headline: bool
    caveat: bool


class AlgorithmSettingsJson(TypedDict):
    profile: str


class PhaseJson(TypedDict):
    slug: str
    metrics: list[MetricJson]
    takes_algorithms: NotRequired[bool]
    algorithm: NotRequired[AlgorithmSettingsJson | None]
    max_bytes: NotRequired[int]


class TaskJson(TypedDict):
    current_phase: str | None
    phases: list[PhaseJson]


class ProblemJson(TypedDict):
    severity: str
    message: str


class CheckReport(TypedDict):
    """The outcome of checking a submission on the participant's own machine."""

    valid: bool
    problems: list[ProblemJson]


class StageJson(TypedDict):
    name: str
    label: str


class ExampleRunJson(TypedDict):
    cases: list[str]
    cause: str
    message: str
    exit_status: int | None
    problems: list[ProblemJson]
    log: str
    log_is_cut: bool


class AlgorithmJson(TypedDict):
    """How far a submitted algorithm has come."""

    stage: str
    stages: list[StageJson]
    cases: int
    cases_done: int
    examples: list[ExampleRunJson]


class SubmissionJson(TypedDict):
    """A submission as the API sends it, with three fields that the command-line client adds.

    `url` is its web page, `result` has its scores, and `repeat` says whether it had been uploaded before.
    """

    id: str
    status: str
    finished: bool
    metrics: Scores | None
    filename: str
    method: str
    challenge: str
    task: str
    phase: str
    problems: list[ProblemJson]
    waiting_for: str | None
    algorithm: NotRequired[AlgorithmJson | None]
    url: str
    result: "dict[str, JsonValue] | None"
    repeat: NotRequired[bool]


class QuotaJson(TypedDict):
    remaining: int | None


class SubmissionListJson(TypedDict):
    """A team's submissions to one phase. The client adds `quota`, which is None for an organizer."""

    phase: str
    submissions: list[SubmissionJson]
    quota: QuotaJson | None


class TeamJson(TypedDict):
    name: str


class StandingJson(TypedDict):
    rank: int | None


class BaselineJson(TypedDict):
    method: str
    metrics: Scores


class EntryJson(BaselineJson):
    rank: int
    team: TeamJson
    standing: StandingJson | None
    not_for_prize: NotRequired[bool]


class UnrankedEntryJson(BaselineJson):
    team: TeamJson


class LeaderboardJson(TypedDict):
    split: str | None
    scheme: NotRequired[str]
    ranked_by: NotRequired[list[str]]
    rank_within: NotRequired[str]
    tie_breaks: NotRequired[list[str]]
    pending: bool
    entries: list[EntryJson]
    without_paper: NotRequired[list[UnrankedEntryJson]]
    baselines: list[BaselineJson]
