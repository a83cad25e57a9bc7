"""The API routes that describe the caller, and list challenges, tasks and phases."""

from django.http import HttpRequest
from ninja import Router

from challenge.api import schemas
from challenge.api.access import caller, reader
from challenge.api.openapi import ERRORS, TASK, public
from challenge.domain.access import lookups, visibility
from challenge.domain.common import files, phases
from challenge.domain.leaderboards import ranking_schemes
from challenge.models import Challenge, Phase, Task

router = Router(tags=["challenges"])


@router.get("/me", operation_id="challenge_api_catalog_me", response={200: schemas.Me, **ERRORS})
def me(request: HttpRequest) -> dict[str, object]:
    """Get the user who owns the token, and their team in each challenge."""
    memberships = caller(request).memberships.filter(challenge__in=visibility.challenges(caller(request)))
    teams = [
        {"id": str(each.team_id), "name": each.team.name, "challenge": each.challenge.slug}
        for each in memberships.select_related("team", "challenge").order_by("pk")
    ]
    return {"username": caller(request).username, "teams": teams}


@router.get(
    "/challenges",
    operation_id="challenge_api_catalog_challenges",
    response={200: schemas.Challenges, **ERRORS},
    **public(),
)
def challenges(request: HttpRequest) -> dict[str, object]:
    """List the challenges, newest first. A draft is listed only for its organizers."""
    found = visibility.challenges(reader(request)).prefetch_related("tasks")
    return {"challenges": [_challenge(each) for each in found]}


@router.get(
    "/challenges/{challenge}",
    operation_id="challenge_api_catalog_one_challenge",
    response={200: schemas.Challenge, **ERRORS},
    **public(),
)
def one_challenge(request: HttpRequest, challenge: str) -> dict[str, object]:
    """Get one challenge, with the slugs of its tasks."""
    return _challenge(lookups.challenge(reader(request), challenge))


@router.get(
    "/challenges/{challenge}/tasks",
    operation_id="challenge_api_catalog_tasks",
    response={200: schemas.Tasks, **ERRORS},
    **public(),
)
def tasks(request: HttpRequest, challenge: str) -> dict[str, object]:
    """List a challenge's tasks, with their phases and metrics."""
    found = lookups.challenge(reader(request), challenge).tasks.prefetch_related("phases__protocol")
    return {"tasks": [_task(each) for each in found]}


@router.get(
    TASK, operation_id="challenge_api_catalog_one_task", response={200: schemas.Task, **ERRORS}, **public()
)
def one_task(request: HttpRequest, challenge: str, task: str) -> dict[str, object]:
    """Get one task, with its phases and metrics."""
    return _task(lookups.task(reader(request), challenge, task))


def _challenge(challenge: Challenge) -> dict[str, object]:
    return vars(challenge) | {"tasks": [task.slug for task in challenge.tasks.all()]}


def _task(task: Task) -> dict[str, object]:
    current = phases.current(task)
    return vars(task) | {
        "current_phase": current and current.slug,
        "phases": [_phase(phase) for phase in task.phases.all()],
    }


def _phase(phase: Phase) -> dict[str, object]:
    protocol = phase.protocol
    primary = protocol and ranking_schemes.primary_metric(phase, protocol).name
    return vars(phase) | {
        "closes_at": phase.ends_at,
        "release_at": phases.release_time(phase),
        "metrics": [
            vars(m) | {"headline": m.headline or m.name == primary}
            for m in (protocol.metrics if protocol else [])
        ],
        "primary_metric": primary,
        "algorithm": protocol and protocol.algorithm,
        "max_bytes": files.submission_limit(phase),
    }
