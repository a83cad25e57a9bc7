"""A challenge as data, and the one function that applies it."""

from typing import Annotated, Literal

from django.db import transaction
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue

from challenge.domain import boards, protocols
from challenge.models import Challenge, Phase, Task

Slug = Annotated[str, Field(pattern=r"^[-a-zA-Z0-9_]{1,50}$")]


class _Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: Slug
    title: Annotated[str, Field(min_length=1, max_length=200)]


class PhaseBlueprint(_Blueprint):
    opens_at: AwareDatetime | None = None
    closes_at: AwareDatetime | None = None
    daily_quota: Annotated[int, Field(ge=0)] | None = 5
    feedback: Literal["none", "summary", "cases", "full"] = "cases"
    primary_metric: str = ""
    settings: dict[str, JsonValue] = {}


class TaskBlueprint(_Blueprint):
    kind: str
    description: str = ""
    phases: list[PhaseBlueprint] = []


class ChallengeBlueprint(_Blueprint):
    summary: str = ""
    description: str = ""
    rules: str = ""
    published: bool = False
    tasks: list[TaskBlueprint] = []


@transaction.atomic
def apply(blueprint: ChallengeBlueprint) -> Challenge:
    """Create or update the challenge, its tasks and its phases, by slug. Truth is uploaded apart."""
    challenge, _ = Challenge.objects.update_or_create(
        slug=blueprint.slug, defaults=blueprint.model_dump(exclude={"tasks"})
    )
    for planned_task in blueprint.tasks:
        task, _ = Task.objects.update_or_create(
            challenge=challenge, slug=planned_task.slug, defaults=planned_task.model_dump(exclude={"phases"})
        )
        for planned in planned_task.phases:
            protocols.require_settings(task.kind, planned.settings)
            fields = planned.model_dump(
                exclude={"settings"} if planned.opens_at else {"settings", "opens_at"}
            )
            phase, _ = Phase.objects.update_or_create(task=task, slug=planned.slug, defaults=fields)
            boards.rebuild(phase)
    return challenge
