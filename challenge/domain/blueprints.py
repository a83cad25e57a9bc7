"""The schema of a challenge's definition, called a blueprint: what challenge.yaml and the templates hold.

This module needs no Django, so that `medalist challenge init` runs without a site.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from challenge.domain.errors import Refused
from evaluation.intake.errors import printable
from evaluation.pipeline import kinds

Location = tuple[str | int, ...]  # The keys and list indexes that lead to a value in challenge.yaml.

MARKDOWN_FIELDS = ("description", "rules", "text")


def normalize_markdown(text: str) -> str:
    """Normalize Markdown text, so that the same text compares equal whichever browser or editor saved it."""
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff\n").rstrip()


Markdown = Annotated[str, AfterValidator(normalize_markdown)]
Title = Annotated[str, Field(min_length=1, max_length=200)]
Quota = Annotated[int, Field(ge=0)]


class Blueprint(BaseModel):
    """The base class of every part of a challenge's definition.

    It refuses unknown keys and repeated names.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    @field_validator("pages", "tasks", "phases", "attachments", check_fields=False)
    @classmethod
    def _require_distinct_names(cls, parts: list["Blueprint"]) -> list["Blueprint"]:
        key = "title" if parts and isinstance(parts[0], AttachmentBlueprint) else "slug"
        seen = set()
        for index, name in enumerate(getattr(part, key) for part in parts):
            if name in seen:
                context = {"within": (index, key), "name": name}
                raise PydanticCustomError("repeated", "'{name}' is used twice. Rename one", context)
            seen.add(name)
        return parts


B = TypeVar("B", bound=Blueprint)


class _Named(Blueprint):
    slug: str = Field(
        pattern=r"^[-a-zA-Z0-9_]{1,50}$",
        description="The name in URLs, by which an import recognizes it. Letters, digits, - and _.",
    )
    title: Title = Field(description="The name that pages show.")


class PageBlueprint(_Named):
    text: Markdown = Field(description="The page itself, in Markdown.")


class AttachmentBlueprint(Blueprint):
    title: Title = Field(description="The name in the list of attachments, by which an import recognizes it.")
    url: str | None = Field(None, max_length=2_000, description="An http or https link.")
    file: str | None = Field(None, description="The path of a file, in place of a link.")

    @model_validator(mode="after")
    def _file_or_link(self) -> Self:
        if bool(self.url) == bool(self.file):
            raise PydanticCustomError("file-or-link", "give either a file or a url")
        return self


class PhaseBlueprint(_Named):
    opens_at: AwareDatetime | None = Field(
        None,
        description=(
            "When submissions open. If left out, a new phase opens now, and an existing one keeps its date."
        ),
    )
    closes_at: AwareDatetime | None = Field(None, description="The deadline, or null for none.")
    grace_minutes: int = Field(
        0, ge=0, le=24 * 60, description="How long after the deadline an upload begun before it may finish."
    )
    release_at: AwareDatetime | None = Field(
        None, description="When participants get the kit and the attachments, or null for the opening."
    )
    daily_quota: Quota | None = Field(
        5, description="Scored submissions per team and UTC day, or null for no limit."
    )
    total_quota: Quota | None = Field(
        None, description="Scored submissions per team in total, or null for no limit."
    )
    feedback: Literal["none", "summary", "cases", "full"] = Field(
        "summary",
        description="What a team sees: none, summary, cases or full. The last two give ground truth away.",
    )
    rivals_cases: bool = Field(
        False, description="With cases or full, show participants the per-case scores of the other teams too."
    )
    primary_metric: str = Field(
        "",
        max_length=100,
        description="The metric that ranks the leaderboard. Empty for the task kind's first metric.",
    )
    combined_metrics: list[str] = Field(
        [],
        max_length=20,
        description="Further metrics to rank by. Teams are then ordered by their mean rank over all of them.",
    )
    scheme: Literal[
        "mean-then-rank", "median-then-rank", "rank-then-mean", "rank-then-median", "test-then-rank"
    ] = Field(
        "mean-then-rank",
        description="mean- or median-then-rank, rank-then-mean or -median, or test-then-rank.",
    )
    holm: bool = Field(False, description="Adjust the tests of test-then-rank by Holm's method.")
    ranks_methods: bool = Field(False, description="Rank each of a team's method names, not just the team.")
    private: bool = Field(
        False,
        description=(
            "Hide all scores until the reveal. If the ground truth has a splits.csv, that decides instead."
        ),
    )
    board_hidden: bool = Field(
        False, description="Hide the leaderboard until the reveal. Teams still see their own public scores."
    )
    frozen_at: AwareDatetime | None = Field(
        None, description="When the leaderboard freezes. Later submissions show only after the reveal."
    )
    choice_closes_at: AwareDatetime | None = Field(
        None, description="Until when a team can choose its final submission, or null for the deadline."
    )
    reveal_at: AwareDatetime | None = Field(
        None, description="When private scores are revealed, or null to do it by hand."
    )
    truth: str | None = Field(
        None,
        description=(
            "The ground truth: a folder, archive or single file. If left out, the site keeps what it has."
        ),
    )
    settings: dict[str, JsonValue] = Field(
        {},
        description=(
            "How submissions are scored. Changing these or the ground truth re-scores existing submissions."
        ),
    )
    attachments: list[AttachmentBlueprint] = Field(
        [], description="Data for participants. Each has a title, and a url or a file."
    )


class TaskBlueprint(_Named):
    kind: str = Field(
        description="The verifier that scores the task. It cannot change once there is ground truth."
    )
    description: Markdown = Field("", description="What to submit, in Markdown.")
    phases: list[PhaseBlueprint] = Field(
        [], description="Each phase has its own dates, ground truth and leaderboard."
    )


class ChallengeBlueprint(_Named):
    summary: str = Field("", max_length=300, description="One line for the list of challenges.")
    description: Markdown = Field("", description="The front page, in Markdown.")
    rules: Markdown = Field("", description="What participants accept when they join, in Markdown.")
    admission: Literal["open", "approval", "invitation"] = Field(
        "open", description="Who may join: open, approval (by an organizer) or invitation."
    )
    team_size: int = Field(5, ge=1, le=32_767, description="The most members that a team may have.")
    overall_board: bool = Field(False, description="Rank teams by their mean rank over all tasks too.")
    # This is only for a new challenge, and never read from a file: organizers publish once the checklist
    # passes.
    published: bool = False
    pages: list[PageBlueprint] = Field([], description="Further pages, in the order of their links.")
    tasks: list[TaskBlueprint] = Field([], description="What participants are to solve.")


@dataclass(frozen=True)
class FileContent:
    """The name, digest and size of a ground-truth or attachment file that a challenge's
    definition refers to.
    """

    name: str
    sha256: str
    size: int
    digest: str = ""  # For ground truth, a digest of its files that is the same however they are packed.


@dataclass(frozen=True)
class BlueprintProblem:
    """One error in a challenge's definition, with the place in challenge.yaml where it is."""

    place: Location
    message: str


class InvalidBlueprint(Refused):
    """A challenge's definition has one or more errors."""

    def __init__(self, problems: Sequence[BlueprintProblem]) -> None:
        super().__init__("invalid", " ".join(problem.message for problem in problems))
        self.problems = problems


def from_row(model: type[B], row: object, **given: object) -> B:
    """Build one part of a challenge's definition from a database row.

    Keyword arguments replace the row's fields.
    """
    return model(**{name: getattr(row, name) for name in model.model_fields if name not in given}, **given)


def portable_name(name: str) -> str:
    """Return a version of a file name that is valid on Windows, macOS and Linux."""
    safe = re.sub(r'[\\/:*?"<>|]', "_", printable(unicodedata.normalize("NFC", name)))
    return safe.encode()[-240:].decode(errors="ignore").rstrip(". ") or "file"


def settings_with_defaults(kind: str, values: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Fill in the defaults of a phase's scoring settings and sort them, so that equal settings compare equal.

    Settings that the verifier rejects are only sorted.
    """
    ordered = {key: _with_sorted_keys(values[key]) for key in sorted(values, key=str)}
    try:
        settings = kinds.read_settings(kind, ordered)
    except (kinds.BadSettings, kinds.UnknownKind):
        return ordered
    completed = settings.model_dump(mode="json")
    completed["exclude"] = sorted(set(settings.exclude))
    return completed


def _with_sorted_keys(value: JsonValue) -> JsonValue:
    """Sort the keys of a JSON value at every depth, because PostgreSQL does not keep their order."""
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return [_with_sorted_keys(item) for item in value]
    return value
