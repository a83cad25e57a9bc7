"""Read competition.yaml, with the keys and defaults of Codabench's own reader (its `V2Unpacker`)."""

import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal

from dateutil import parser  # type: ignore[import-untyped]
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from challenge.domain.definitions.challenge_files import reading
from challenge.domain.definitions.challenge_files.document import YamlDocument

_MAX_ITEMS = 100


def _read_time(value: object) -> datetime | None:
    """Read a time as Codabench does: the month comes first, and a date alone means 00:00 UTC."""
    if value is None or not (text := str(value).strip()):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # An unknown time zone is only a warning.
            # The parser takes what is missing from its default, so a whole date is the same under both.
            first, second = (
                parser.parse(text[:100], default=default)
                for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
            )
            if first == second:
                time: datetime = first.astimezone(UTC)
                return time
    except (ValueError, OverflowError, Warning):
        pass
    raise ValueError(f"{text[:60]!r} cannot be read as a time. Write it as 2030-06-30 23:59")


Time = Annotated[datetime | None, BeforeValidator(_read_time)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Section(BaseModel):
    """A part of competition.yaml. The keys that it does not declare are not carried over."""

    model_config = ConfigDict(extra="allow")

    def other_keys(self) -> Iterator[str]:
        """Yield the undeclared keys that have a value."""
        yield from (key for key, value in (self.model_extra or {}).items() if value not in (None, "", [], {}))


class Page(Section):
    title: Name
    file: str


class Task(Section):
    index: int
    name: str = Field("", max_length=200)
    description: str = ""
    key: str = ""  # It names a task that is stored on Codabench.
    scoring_program: str = ""
    reference_data: str = ""
    ingestion_program: str = ""
    input_data: str = ""
    ingestion_only_during_scoring: bool | None = False


class Solution(Section):
    path: str = ""


class Phase(Section):
    index: int = 0
    name: Name
    description: str = ""
    start: Time = None
    end: Time = None
    tasks: list[int] = Field(min_length=1, max_length=20)
    max_submissions_per_day: int | None = Field(5, ge=0)
    max_submissions: int | None = Field(100, ge=0)
    execution_time_limit: int | None = Field(None, ge=0)
    hide_output: bool | None = False
    public_data: str = ""
    starting_kit: str = ""


class Column(Section):
    key: Name
    index: int
    title: str = Field("", max_length=100)
    sorting: Literal["desc", "asc"] = "desc"
    computation: str = ""
    hidden: bool | None = False


class Leaderboard(Section):
    index: int = 0
    title: str = ""
    key: str = ""
    primary_index: int = 0
    hidden: bool | None = False
    submission_rule: str = "Add"
    columns: list[Column] = Field(min_length=1, max_length=_MAX_ITEMS)


class Competition(Section):
    version: str = "1"
    slug: str = Field("", pattern=r"^[-a-zA-Z0-9_]{0,50}$")  # Ours. Codabench ignores it.
    title: Name
    description: str = ""
    image: str = ""
    terms: str = ""
    contact_email: str = ""
    reward: str = ""
    registration_auto_approve: bool | None = False
    docker_image: str = "codalab/codalab-legacy:py37"
    pages: list[Page] = Field([], max_length=_MAX_ITEMS)
    tasks: list[Task] = Field(min_length=1, max_length=_MAX_ITEMS)
    solutions: list[Solution] = Field([], max_length=_MAX_ITEMS)
    phases: list[Phase] = Field(min_length=1, max_length=20)
    leaderboards: list[Leaderboard] = Field(min_length=1, max_length=_MAX_ITEMS)


def read(document: YamlDocument) -> Competition:
    """Read the file, or refuse it with every problem that keeps it from being translated."""
    data = document.read((), Competition.model_json_schema())
    assert isinstance(data, dict)
    if (version := str(data.get("version") or "1")) != "2":
        raise document.refusal_at(
            ("version",),
            f"this bundle has version {version[:20]}, but only Codabench's version 2 can be imported. A "
            "bundle without `version` has CodaLab's version 1. Upload it to Codabench, and import the dump "
            "that you can download there.",
        )
    try:
        competition = Competition.model_validate(data)
    except ValidationError as error:
        reading.report_validation_errors(document, (), error)
        raise document.refusal() from None
    _check_tasks(competition, document)
    document.require_no_problem()
    return competition


def _check_tasks(competition: Competition, document: YamlDocument) -> None:
    indexes = [task.index for task in competition.tasks]
    for number, task in enumerate(competition.tasks):
        if task.ingestion_only_during_scoring:
            document.add_problem(
                ("tasks", number, "ingestion_only_during_scoring"),
                "ingestion_only_during_scoring is not supported, because it runs a participant's code beside "
                "the ground truth. Move what the code needs into input_data, and remove this key.",
            )
        if task.key and not task.scoring_program:
            document.add_problem(
                ("tasks", number, "key"),
                "this task is only a key of one that is stored on Codabench. Download a dump with files.",
            )
        elif not task.scoring_program:
            document.add_problem(("tasks", number), "scoring_program is missing. Add it.")
        if task.index in indexes[:number]:
            document.add_problem(("tasks", number, "index"), f"two tasks have the index {task.index}.")
    for number, phase in enumerate(competition.phases):
        for index in set(phase.tasks).difference(indexes):
            document.add_problem(("phases", number, "tasks"), f"no task has the index {index}.")
        if phase.start and phase.end and phase.end <= phase.start:
            document.add_problem(
                ("phases", number, "end"),
                f"the phase ends on {phase.end:%Y-%m-%d}, which is not after its start on "
                f"{phase.start:%Y-%m-%d}. Write dates as 2030-06-30.",
            )
