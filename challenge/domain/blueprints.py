"""Pydantic models (blueprints) that define a whole challenge, as a challenge.yaml file or a built-in template
does.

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
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from challenge.domain.errors import Refused
from evaluation.algorithms.settings import MAX_EXAMPLES, AlgorithmSettings
from evaluation.contract.presets import Weight
from evaluation.intake.errors import printable
from evaluation.pipeline import kinds
from evaluation.sandbox.description import Limits

Location = tuple[str | int, ...]  # The keys and list indexes that lead to a value in challenge.yaml.

MARKDOWN_FIELDS = ("description", "rules", "text")
MAX_PICTURES = 200  # In one challenge.
MAX_LIST_ITEMS = 100  # In each of its lists of people, sponsors and prizes.


def normalize_markdown(text: str) -> str:
    """Normalize Markdown text, so that the same text compares equal whichever browser or editor saved it."""
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff\n").rstrip()


Markdown = Annotated[str, AfterValidator(normalize_markdown)]
Title = Annotated[str, Field(min_length=1, max_length=200)]
Quota = Annotated[int, Field(ge=0)]


class Blueprint(BaseModel):
    """The base class of the sections of a challenge's definition, such as a task or a phase.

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
        description=(
            "The short name used in URLs, made of letters, digits, - and _. Importing challenge.yaml "
            "updates the challenge, page, task or phase that already has this name."
        ),
    )
    title: Title = Field(description="The title shown on the site's pages.")


class PageBlueprint(_Named):
    text: Markdown = Field(description="The text of the page, in Markdown.")


class AttachmentBlueprint(Blueprint):
    title: Title = Field(
        description=(
            "The attachment's title. Importing challenge.yaml updates the attachment that already has "
            "this title."
        )
    )
    url: str | None = Field(
        None,
        max_length=2_000,
        description="The http or https link from which participants download the attachment.",
    )
    file: str | None = Field(None, description="The path of the file to attach. Give either this or a url.")

    @model_validator(mode="after")
    def _file_or_link(self) -> Self:
        if bool(self.url) == bool(self.file):
            raise PydanticCustomError("file-or-link", "give either a file or a url")
        return self


class LimitsBlueprint(Limits):
    """The most that one run of an algorithm may use."""

    model_config = ConfigDict(extra="forbid")


class AlgorithmBlueprint(AlgorithmSettings):
    """How a phase runs the algorithms that teams submit, and on which hidden inputs."""

    # A phase needs no examples until it has ground truth.
    examples: list[Annotated[str, Field(min_length=1)]] = Field(
        [], max_length=MAX_EXAMPLES, description=AlgorithmSettings.model_fields["examples"].description
    )
    limits: LimitsBlueprint = Field(
        LimitsBlueprint(), description=AlgorithmSettings.model_fields["limits"].description
    )
    inputs: str | None = Field(
        None,
        description=(
            "The path of the cases' hidden inputs, such as their scans: a folder or an archive. If left "
            "out, the phase keeps its present inputs."
        ),
    )

    @field_validator("examples")
    @classmethod
    def _examples_fit_profile(cls, examples: list[str], info: ValidationInfo) -> list[str]:
        return AlgorithmSettings._examples_fit_profile(examples, info) if examples else examples

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Return the settings for running algorithms as the site stores them, with every default."""
        return self.model_dump(mode="json", exclude={"inputs"})


class PhaseBlueprint(_Named):
    opens_at: AwareDatetime | None = Field(
        None,
        description=(
            "When submissions open. If left out, a new phase opens now, and an existing one keeps its date."
        ),
    )
    closes_at: AwareDatetime | None = Field(
        None, description="The phase's deadline for submissions, or null for no deadline."
    )
    grace_minutes: int = Field(
        0,
        ge=0,
        le=24 * 60,
        description="How many minutes after the deadline an upload that began in time may still finish.",
    )
    release_at: AwareDatetime | None = Field(
        None,
        description=(
            "When participants can download the starter kit and the attachments. If null, when the "
            "phase opens."
        ),
    )
    daily_quota: Quota | None = Field(
        5, description="How many submissions a team can have scored per day (UTC), or null for no limit."
    )
    total_quota: Quota | None = Field(
        None, description="How many submissions a team can have scored in this phase, or null for no limit."
    )
    feedback: Literal["none", "summary", "cases", "full"] = Field(
        "summary",
        description=(
            "How much a team sees of its results: none, summary (overall scores), cases (scores per case) "
            "or full (those and the ground truth itself). Ground truth can also be worked out from scores "
            "per case."
        ),
    )
    rivals_cases: bool = Field(
        False,
        description="If feedback is cases or full, also show participants the other teams' scores per case.",
    )
    scans_public: bool = Field(
        False,
        description=(
            "If feedback is cases or full, the image browser sends teams the scans of the cases whose scores "
            "they see."
        ),
    )
    primary_metric: str = Field(
        "",
        max_length=100,
        description=(
            "The metric that ranks the leaderboard. If empty, it is the task's first metric, or the phase is "
            "ranked as the preset in its settings says. The ranking keys below then change the preset's "
            "ranking only where they differ from their defaults. Name a metric to replace that ranking."
        ),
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
        description=(
            "How scores per case become a ranking: mean-then-rank, median-then-rank, rank-then-mean, "
            "rank-then-median or test-then-rank."
        ),
    )
    holm: bool = Field(
        False,
        description=(
            "If teams are ranked by significance tests (test-then-rank), correct for multiple testing "
            "by Holm's method."
        ),
    )
    metric_weights: dict[str, Weight] = Field(
        {},
        max_length=21,
        description=(
            "The weight of each metric's rank in the mean rank, such as {dice: 2}. A metric that is not "
            "named has the weight 1."
        ),
    )
    rank_within: str = Field(
        "",
        max_length=100,
        description=(
            "Rank the teams separately on each part of a case, such as a region (write `part`), or on each "
            "subgroup of a grouping (write its name), and average those ranks."
        ),
    )
    combine_per_case: bool = Field(
        False,
        description=(
            "Under rank-then-mean or rank-then-median, average a team's ranks over the metrics and parts "
            "within each case first, as BraTS does."
        ),
    )
    tie_breaks: list[str] = Field(
        [],
        max_length=10,
        description=(
            "The scores that decide between tied teams, in order: a metric such as dice, or a metric on one "
            "part such as dice:tumour."
        ),
    )
    part_columns: list[str] | None = Field(
        None,
        max_length=20,
        description=(
            "The metrics for which the leaderboard also has a column for each part, such as each region. If "
            "null, those of the preset."
        ),
    )
    ranks_methods: bool = Field(
        False,
        description="Give a team one leaderboard row for each method that it names, instead of a single row.",
    )
    shows_costs: bool = Field(
        False,
        description="Show each algorithm's total seconds and peak memory on the leaderboard.",
    )
    private: bool = Field(
        False,
        description=(
            "Hide all scores until the final results are revealed. If the ground truth has a splits.csv, "
            "that file decides which cases are private instead."
        ),
    )
    board_hidden: bool = Field(
        False,
        description=(
            "Hide the leaderboard until the final results are revealed. Teams still see their own "
            "public scores."
        ),
    )
    frozen_at: AwareDatetime | None = Field(
        None,
        description=(
            "When the leaderboard stops updating. Later submissions appear on it only once the final "
            "results are revealed."
        ),
    )
    choice_closes_at: AwareDatetime | None = Field(
        None,
        description="Until when a team can choose its final submission. If null, until the phase's deadline.",
    )
    reveal_at: AwareDatetime | None = Field(
        None,
        description=(
            "When the private scores and the final ranking are published. If null, an organizer "
            "publishes them by hand."
        ),
    )
    truth: str | None = Field(
        None,
        description=(
            "The path of the phase's ground truth: a folder, archive or single file. If left out, the "
            "phase keeps its present ground truth."
        ),
    )
    settings: dict[str, JsonValue] = Field(
        {},
        description=(
            "The phase's scoring settings. Changing them or the ground truth re-scores existing submissions."
        ),
    )
    algorithm: AlgorithmBlueprint | None = Field(
        None,
        description=(
            "With this section, teams submit container images or code, which run on hidden inputs. Without "
            "it, they submit results. That cannot change once the phase has ground truth."
        ),
    )
    attachments: list[AttachmentBlueprint] = Field(
        [], description="Downloads for participants, such as data. Each has a title, and a url or a file."
    )


class TaskBlueprint(_Named):
    kind: str = Field(
        description=(
            "The type of the task, such as segmentation, which selects the scoring code. It cannot "
            "change once there is ground truth."
        )
    )
    description: Markdown = Field(
        "", description="The task's description, which tells participants what to submit, in Markdown."
    )
    phases: list[PhaseBlueprint] = Field(
        [],
        description=(
            "The stages of the task, such as validation and test. Each has its own dates, ground truth "
            "and leaderboard."
        ),
    )


class PersonBlueprint(Blueprint):
    name: Title = Field(description="The person's name.")
    affiliation: str = Field("", max_length=300, description="The person's institution.")
    role: str = Field("", max_length=100, description="The person's role, such as Chair.")
    url: str = Field("", max_length=2_000, description="The http or https link to a page about the person.")
    picture: str = Field("", description="The path of a portrait.")


class SponsorBlueprint(Blueprint):
    name: Title = Field(description="The sponsor's name.")
    url: str = Field("", max_length=2_000, description="The http or https link to the sponsor's site.")
    picture: str = Field("", description="The path of the sponsor's logo.")


class PrizeBlueprint(Blueprint):
    name: Title = Field(description="The prize's name, such as First place.")
    award: Title = Field(description="What the winner gets.")
    details: str = Field("", max_length=500, description="Any conditions of the prize.")


class ChallengeBlueprint(_Named):
    summary: str = Field(
        "",
        max_length=300,
        description="A one-line summary of the challenge, shown in the site's list of challenges.",
    )
    description: Markdown = Field("", description="The text of the challenge's front page, in Markdown.")
    rules: Markdown = Field(
        "", description="The rules that participants accept when they join the challenge, in Markdown."
    )
    admission: Literal["open", "approval", "invitation"] = Field(
        "open", description="Who may join: open, approval (by an organizer) or invitation."
    )
    team_size: int = Field(5, ge=1, le=32_767, description="The most members that a team may have.")
    overall_board: bool = Field(
        False,
        description="Also show an overall leaderboard, which ranks teams by their mean rank over all tasks.",
    )
    # For each of the next seven keys, None keeps what the site has.
    banner: str | None = Field(
        None,
        description=(
            'The path of the picture at the top of the front page, or "" for none. About 2,000 × 500 pixels '
            "is best. If this or one of the next six keys is left out, the site keeps what it has."
        ),
    )
    pictures: list[str] | None = Field(
        None,
        max_length=MAX_PICTURES,
        description=(
            "The paths of further pictures, which Markdown texts show with ![Description](path). Importing "
            "deletes the site's pictures that this file does not name."
        ),
    )
    people: list[PersonBlueprint] | None = Field(
        None,
        max_length=MAX_LIST_ITEMS,
        description="The organizers whom the front page names. This gives nobody an organizer's rights.",
    )
    sponsors: list[SponsorBlueprint] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="The sponsors that the front page shows."
    )
    prizes: list[PrizeBlueprint] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="The prizes that the front page lists."
    )
    contact_email: str | None = Field(
        None, max_length=254, description="The email address for questions, which the front page shows."
    )
    citation: Annotated[str, Field(max_length=10_000), AfterValidator(normalize_markdown)] | None = Field(
        None, description="The reference that papers about the challenge should give, as text or BibTeX."
    )
    # This is only for a new challenge, and never read from a file: organizers publish once the checklist
    # passes.
    published: bool = False
    pages: list[PageBlueprint] = Field(
        [], description="Extra pages of the challenge's site, in the order in which they are linked."
    )
    tasks: list[TaskBlueprint] = Field(
        [], description="The challenge's tasks: the problems that participants solve."
    )

    @field_validator("contact_email")
    @classmethod
    def _require_one_address(cls, address: str | None) -> str | None:
        """Catch the usual mistakes here, where their line is known. The site checks the rest."""
        if address and not re.fullmatch(r"[^@\s<>]+@[^@\s<>]+", address):
            raise PydanticCustomError("email", "give one email address, such as organizers@example.org")
        return address


@dataclass(frozen=True)
class FileContent:
    """The name, digest and size of a ground-truth file, attachment or picture that a challenge's
    definition refers to.
    """

    name: str
    sha256: str
    size: int
    digest: str = ""  # For ground truth, a digest of its files that is the same however they are packed.
    media_type: str = ""  # For a picture, such as image/png.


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
    """Build one section of a challenge's definition, such as a phase, from a database row.

    Keyword arguments replace the row's fields.
    """
    return model(**{name: getattr(row, name) for name in model.model_fields if name not in given}, **given)


def picture_key(path: str) -> str:
    """Return the key of a picture among a definition's files.

    It is not the path itself, because a picture is cleaned, and the same file may also be attached as it is.
    """
    return f"picture {path}"


def portable_name(name: str) -> str:
    """Return a version of a file name that is valid on Windows, macOS and Linux."""
    safe = re.sub(r'[\\/:*?"<>|]', "_", printable(unicodedata.normalize("NFC", name)))
    return safe.encode()[-240:].decode(errors="ignore").rstrip(". ") or "file"


def settings_with_defaults(kind: str, values: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Fill in the defaults of a phase's scoring settings and sort them, so that equal settings compare equal.

    Settings that the task's scoring code rejects are only sorted.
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
