"""The schemas of the API's JSON responses. Their class names appear in the OpenAPI document."""

from datetime import datetime
from typing import Literal

from ninja import Field, Schema

from evaluation.algorithms.settings import ProfileName
from evaluation.contract import Problem
from evaluation.ranking.verdicts import Verdict
from evaluation.sandbox.description import Limits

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


class SubmissionFields(Details):
    weights: str = Field(
        "", description="For an algorithm, the SHA-256 of weights that your team has uploaded."
    )


class Resubmission(SubmissionFields):
    submission: str = Field(description="The id of an earlier submission, whose image is submitted again.")


class Accepted(Schema):
    id: str
    status: Status


class Receipt(Accepted):
    repeat: bool


class Listed(Accepted):
    finished: bool
    metrics: Metrics | None
    filename: str
    sha256: str
    received_at: datetime
    method: str
    chosen: bool


class Stage(Schema):
    name: str
    label: str
    state: Literal["done", "current", "ended", "ahead"] = Field(
        description="`ended` marks the stage in which an algorithm without a score stopped."
    )


class ExampleRun(Schema):
    """An algorithm's finished run on public examples."""

    cases: list[str]
    cause: str = Field(description="`succeeded`, or why the run failed, such as `time` or `memory`.")
    message: str
    exit_status: int | None
    seconds: float | None
    peak_memory_bytes: int | None
    problems: list[Problem]
    log: str = Field(description="The log, or only its end if `log_is_cut`.")
    log_is_cut: bool
    log_url: str
    outputs_url: str | None


class AlgorithmStatus(Schema):
    stage: str = Field(description="The name of the stage that the algorithm is in, or in which it ended.")
    stages: list[Stage]
    cases: int = Field(description="The hidden cases whose progress you see. For a team, the public ones.")
    cases_done: int
    examples: list[ExampleRun]
    weights: str | None = Field(description="The SHA-256 of the submission's weights.")


class Submission(Listed):
    challenge: str
    task: str
    phase: str
    problems: list[Problem]
    waiting_for: str | None
    algorithm: AlgorithmStatus | None = Field(description="Null unless the submission is an algorithm.")


class Submissions(Schema):
    phase: str
    next: str | None
    submissions: list[Listed]


class Team(Schema):
    id: str
    name: str


class OwnTeam(Team):
    challenge: str


class Me(Schema):
    username: str
    teams: list[OwnTeam]


class Named(Schema):
    slug: str
    title: str


class Challenge(Named):
    summary: str
    description: str
    rules: str
    published: bool
    tasks: list[str]


class Challenges(Schema):
    challenges: list[Challenge]


class Metric(Schema):
    name: str
    label: str
    higher_is_better: bool
    headline: bool = Field(description="Whether the leaderboard shows this metric by default.")
    own_board: bool = Field(
        description="Whether this metric has a leaderboard of its own, which the parameter `by` selects."
    )
    caveat: bool = Field(
        description="Whether this metric is the share of a submission's score that is not final yet."
    )


class Algorithm(Schema):
    """How a phase runs algorithms."""

    profile: ProfileName
    gpu: bool
    batch_size: int
    limits: Limits
    on_failure: Literal["worst", "invalid"]
    input_sockets: list[str]
    output_socket: str | None


class Phase(Named):
    opens_at: datetime
    closes_at: datetime | None = Field(
        description=(
            "When the phase closes: at its deadline, or when its final results were revealed if that "
            "was earlier."
        )
    )
    grace_minutes: int
    release_at: datetime
    revealed_at: datetime | None
    qualified_only: bool = Field(description="Whether only teams that the organizers qualify can take part.")
    paper: Literal["none", "optional", "required"] = Field(description="Whether teams send a method paper.")
    paper_closes_at: datetime | None
    daily_quota: int | None
    total_quota: int | None
    feedback: Literal["none", "summary", "cases", "full"]
    rivals_cases: bool = Field(description="Whether participants see other teams' per-case scores.")
    metrics: list[Metric]
    primary_metric: str | None
    takes_algorithms: bool = Field(description="Whether a submission is an image or code, and not results.")
    algorithm: Algorithm | None = Field(description="Null for result files, and until there is ground truth.")
    max_bytes: int = Field(description="The size of the largest submission, and of the largest weights.")


class Task(Named):
    kind: str
    description: str
    current_phase: str | None
    phases: list[Phase]


class Tasks(Schema):
    tasks: list[Task]


class File(Schema):
    name: str
    size: int
    sha256: str


class WeightsList(Schema):
    weights: list[File]


class Image(File):
    submission: str = Field(description="The id of your team's latest submission of this image.")


class Images(Schema):
    images: list[Image]


class Attachment(Schema):
    title: str
    url: str
    file: File | None


class Attachments(Schema):
    attachments: list[Attachment]


class Standing(Schema):
    """A submission's rank, score and their uncertainty, under the phase's ranking scheme.

    The comparison with the leader and the rank interval come from simultaneous 95% intervals of the
    differences between all pairs of submissions. The intervals of single scores, and the probability of
    ranking first (`p_first`), come from the bootstrap.
    """

    rank: int | None
    rank_low: int | None
    rank_high: int | None
    p_first: float | None
    score: float | None
    score_low: float | None
    score_high: float | None
    low: float | None = Field(
        description=(
            "The lower end of the 95% confidence interval of the submission's primary metric. It does "
            "not depend on the ranking scheme."
        )
    )
    high: float | None
    verdict: Verdict = Field(
        description="How the submission compares with the leader: it `leads`, is `behind` "
        "(significantly worse), is `level` (not significantly different), or has `too-few` "
        "cases to compare. Empty for a baseline, or if there are no per-case scores."
    )
    difference: float | None = Field(
        description="The submission's score minus the leading submission's score."
    )
    difference_low: float | None
    difference_high: float | None
    tie_break: str | None = Field(
        description="The tie-break that decided the submission's rank, such as `dice:tumour`, if one did."
    )


class Statistics(Schema):
    units: int
    draws: int
    tau_median: float | None
    procedure: Literal["paired-t", "bootstrap-t", "bootstrap-max-t"] | None = Field(
        description=(
            "The statistical test that compared the leaderboard's submissions with each other. Null if "
            "there are too few cases to compare them."
        )
    )
    problem: str = Field(
        description="If the ranking cannot be applied to these scores, the reason. Otherwise empty."
    )


class Costs(Schema):
    seconds: float = Field(description="The algorithm's running time on all of the leaderboard's cases.")
    peak_memory_bytes: int


class Baseline(Schema):
    submission: str
    method: str
    metrics: Metrics
    part_metrics: Metrics = Field(
        description=(
            "The leaderboard's columns for single parts, such as regions, by names like `dice:tumour`. Empty "
            "while the leaderboard is pending."
        )
    )
    standing: Standing | None = Field(
        description=(
            "The submission's rank and score with their uncertainty, or null while these are being computed."
        )
    )
    costs: Costs | None = Field(description="Null unless the phase takes algorithms and shows their costs.")


class TeamEntry(Baseline):
    team: Team
    verified: bool
    not_for_prize: bool = Field(description="Whether the team cannot win a prize. It keeps its rank.")


class Entry(TeamEntry):
    rank: int = Field(
        description=(
            "The submission's rank by its primary metric alone. The field `standing` has its rank under "
            "the phase's ranking scheme, which can differ."
        )
    )


class Leaderboard(Schema):
    phase: str
    split: str | None
    protocol: str
    next: str | None
    scheme: str
    ranked_by: list[str]
    weights: dict[str, float] = Field(description="The weight of each ranking metric's rank in a mean rank.")
    rank_within: str = Field(
        description="`part`, or the grouping in whose subgroups teams are ranked separately. Else empty."
    )
    combine_per_case: bool = Field(
        description="Whether a team's ranks are averaged over the metrics and parts within each case first."
    )
    tie_breaks: list[str] = Field(description="The scores that decide between tied teams, in order.")
    pending: bool = Field(
        description="Whether the leaderboard's ranks and intervals are still being computed."
    )
    statistics: Statistics | None
    cuts: list[str] = Field(
        description=(
            "The values that the parameter `only` accepts: subgroups of the cases, and parts of a case "
            "such as organs."
        )
    )
    entries: list[Entry]
    without_paper: list[TeamEntry] = Field(
        description=(
            "The submissions that have no final rank, because their teams have not sent a required method "
            "paper. They follow the last of `entries`, on the same pages."
        )
    )
    baselines: list[Baseline]
