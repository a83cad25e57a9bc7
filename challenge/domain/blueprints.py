"""A challenge as data. It needs no Django, so that `medalist challenge init` runs without a site."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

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

Place = tuple[str | int, ...]  # The keys and indexes that lead to a value.

MARKDOWN_FIELDS = ("description", "rules", "text")


def tidy(text: str) -> str:
    """Markdown less what browsers and editors add to it, so that their versions compare equal."""
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff\n").rstrip()


Markdown = Annotated[str, AfterValidator(tidy)]
Title = Annotated[str, Field(min_length=1, max_length=200)]
Quota = Annotated[int, Field(ge=0)]


class Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @field_validator("pages", "tasks", "phases", "attachments", check_fields=False)
    @classmethod
    def _distinct(cls, parts: list[Any]) -> list[Any]:
        key, seen = "title" if parts and isinstance(parts[0], AttachmentBlueprint) else "slug", set()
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
        description="Its name in addresses, by which an import recognises it. Letters, digits, - and _.",
    )
    title: Title = Field(description="Its name on pages.")


class PageBlueprint(_Named):
    text: Markdown = Field(description="The page itself, in Markdown.")


class AttachmentBlueprint(Blueprint):
    title: Title = Field(description="Its name in the list, by which an import recognises it.")
    url: str | None = Field(None, max_length=2_000, description="An http or https link.")
    file: str | None = Field(None, description="The path of a file, in place of a link.")

    @model_validator(mode="after")
    def _file_or_link(self) -> Self:
        if bool(self.url) == bool(self.file):
            raise PydanticCustomError("file-or-link", "give either a file or a url")
        return self


class PhaseBlueprint(_Named):
    opens_at: AwareDatetime | None = Field(
        None, description="When uploads begin. Without it a new phase opens at once, and an old one stays."
    )
    closes_at: AwareDatetime | None = Field(None, description="The deadline, or null for none.")
    grace_minutes: int = Field(
        0, ge=0, le=24 * 60, description="How long after the deadline an upload begun before it may finish."
    )
    release_at: AwareDatetime | None = Field(
        None, description="When participants get the kit and the attachments, or null for the opening."
    )
    daily_quota: Quota | None = Field(5, description="Scored runs per team and UTC day, or null for any.")
    total_quota: Quota | None = Field(None, description="Scored runs per team in all, or null for any.")
    feedback: Literal["none", "summary", "cases", "full"] = Field(
        "summary",
        description="What a team sees: none, summary, cases or full. The last two give ground truth away.",
    )
    rivals_cases: bool = Field(
        False, description="With cases or full, show participants the per-case scores of the other teams too."
    )
    primary_metric: str = Field(
        "", max_length=100, description="The metric that ranks the board. Empty for the kind's first."
    )
    combined_metrics: list[str] = Field(
        [], max_length=20, description="Further metrics to rank by. All then combine by mean rank."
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
        False, description="Hide all scores until the reveal. A splits.csv in the truth decides instead."
    )
    board_hidden: bool = Field(
        False, description="Hide the board until the reveal. Teams still see their own public scores."
    )
    frozen_at: AwareDatetime | None = Field(None, description="Later runs show only after the reveal.")
    choice_closes_at: AwareDatetime | None = Field(
        None, description="Until when a team can choose its final run, or null for the deadline."
    )
    reveal_at: AwareDatetime | None = Field(
        None, description="When private scores are revealed, or null to do it by hand."
    )
    truth: str | None = Field(
        None, description="The path of a folder, archive or single file. Without it the site keeps its own."
    )
    settings: dict[str, JsonValue] = Field(
        {}, description="How runs are scored. Once there are runs, changing these or the truth is a re-score."
    )
    attachments: list[AttachmentBlueprint] = Field(
        [], description="Data for participants. Each has a title, and a url or a file."
    )


class TaskBlueprint(_Named):
    kind: str = Field(description="The verifier that scores it. It is fixed once the task has truth.")
    description: Markdown = Field("", description="What to submit, in Markdown.")
    phases: list[PhaseBlueprint] = Field([], description="Each has its own window, truth and board.")


class ChallengeBlueprint(_Named):
    summary: str = Field("", max_length=300, description="One line for the list of challenges.")
    description: Markdown = Field("", description="The front page, in Markdown.")
    rules: Markdown = Field("", description="What participants accept when they join, in Markdown.")
    admission: Literal["open", "approval", "invitation"] = Field(
        "open", description="Who may join: open, approval (by an organizer) or invitation."
    )
    team_size: int = Field(5, ge=1, le=32_767, description="The largest team.")
    overall_board: bool = Field(False, description="Rank teams by their mean rank over all tasks too.")
    # Only for a new challenge, and never from a file: publishing is an act, which the checklist guards.
    published: bool = False
    pages: list[PageBlueprint] = Field([], description="Further pages, in the order of their links.")
    tasks: list[TaskBlueprint] = Field([], description="What participants are to solve.")


@dataclass(frozen=True)
class Content:
    """What a blueprint's `truth` or `file` stands for."""

    name: str
    sha256: str
    size: int
    digest: str = ""  # Of a truth: over its files, however they are packed.


@dataclass(frozen=True)
class Fault:
    place: Place
    message: str


class Faulty(Refused):
    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("invalid", " ".join(fault.message for fault in faults))
        self.faults = faults


def of_row(model: type[B], row: object, **given: Any) -> B:
    """Make a blueprint from the fields of a database row, except for those that are given."""
    return model(**{name: getattr(row, name) for name in model.model_fields if name not in given}, **given)


def portable_name(name: str) -> str:
    """A stored file's name, as every file system takes it."""
    safe = re.sub(r'[\\/:*?"<>|]', "_", printable(unicodedata.normalize("NFC", name)))
    return safe.encode()[-240:].decode(errors="ignore").rstrip(". ") or "file"


def full_settings(kind: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with their defaults, in one spelling and order. Those that the kind rejects stay as given."""
    ordered: dict[str, Any] = _in_order(dict(values))
    try:
        settings = kinds.read_settings(kind, ordered)
    except (kinds.BadSettings, kinds.UnknownKind):
        return ordered
    return settings.model_dump(mode="json") | {"exclude": sorted(set(settings.exclude))}


def _in_order(value: Any) -> Any:
    """PostgreSQL forgets the order of keys, so none is relied on."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value, key=str)}
    return [_in_order(each) for each in value] if isinstance(value, list) else value
