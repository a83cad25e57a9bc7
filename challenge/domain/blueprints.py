"""A challenge as data, and the one function that builds it."""

from typing import Annotated, Literal

from django.db import transaction
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue

from challenge.domain import protocols, setup
from challenge.models import Challenge, Page, Phase, Task, User

Slug = Annotated[str, Field(pattern=r"^[-a-zA-Z0-9_]{1,50}$")]


class _Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: Slug
    title: Annotated[str, Field(min_length=1, max_length=200)]


class PageBlueprint(_Blueprint):
    text: str


class PhaseBlueprint(_Blueprint):
    opens_at: AwareDatetime | None = None
    closes_at: AwareDatetime | None = None
    daily_quota: Annotated[int, Field(ge=0)] | None = 5
    total_quota: Annotated[int, Field(ge=0)] | None = None
    feedback: Literal["none", "summary", "cases", "full"] = "cases"
    primary_metric: str = ""
    private: bool = False
    board_hidden: bool = False
    frozen_at: AwareDatetime | None = None
    choice_closes_at: AwareDatetime | None = None
    reveal_at: AwareDatetime | None = None
    settings: dict[str, JsonValue] = {}


class TaskBlueprint(_Blueprint):
    kind: str
    description: str = ""
    phases: list[PhaseBlueprint] = []


class ChallengeBlueprint(_Blueprint):
    summary: str = ""
    description: str = ""
    rules: str = ""
    admission: Literal["open", "approval", "invitation"] = "open"
    team_size: Annotated[int, Field(ge=1)] = 5
    published: bool = False
    pages: list[PageBlueprint] = []
    tasks: list[TaskBlueprint] = []


@transaction.atomic
def create(blueprint: ChallengeBlueprint, *, organizer: User) -> Challenge:
    """Create the challenge with its pages, tasks and phases, or nothing. Truth is uploaded apart."""
    challenge = setup.save(Challenge(), blueprint.model_dump(exclude={"pages", "tasks"}), by=organizer)
    setup.add_organizer(challenge, organizer.username, by=organizer)
    for page in blueprint.pages:
        setup.save(Page(challenge=challenge), page.model_dump(), by=organizer)
    for planned_task in blueprint.tasks:
        task = setup.save(
            Task(challenge=challenge), planned_task.model_dump(exclude={"phases"}), by=organizer
        )
        for planned in planned_task.phases:
            protocols.require_settings(task.kind, planned.settings)
            values = planned.model_dump(
                exclude={"settings"} if planned.opens_at else {"settings", "opens_at"}
            )
            setup.save(Phase(task=task, first_settings=planned.settings), values, by=organizer)
    return challenge
