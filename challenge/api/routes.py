from typing import Annotated, Any

from django.http import FileResponse, HttpRequest
from django.utils import timezone
from ninja import File, Form, Header, NinjaAPI, Query, Status
from ninja.files import UploadedFile

from challenge.api import schemas
from challenge.api.access import Token, anyone, caller, reader, word_errors
from challenge.domain import (
    boards,
    files,
    lookups,
    phases,
    quotas,
    rubrics,
    submitting,
    teams,
    visibility,
)

TASK = "/challenges/{challenge}/tasks/{task}"
PAGE = 100
ERRORS = {frozenset({400, 401, 403, 404, 409, 413, 429, 503}): schemas.Error}

api = NinjaAPI(title="Medalist", version="1", auth=Token(), docs_url=None, urls_namespace="api")
word_errors(api)


@api.get(f"{TASK}/sample", response={200: None, **ERRORS})
def sample(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> FileResponse:
    """A submission that is scored and ranked."""
    found = lookups.phase(lookups.task(caller(request), challenge, task), phase)
    visibility.require_materials(caller(request), found)
    made = rubrics.sample_of(phases.active_protocol(found))
    return files.download(made.sample, made.sample_name)


@api.get(f"{TASK}/quota", response={200: schemas.Quota, **ERRORS})
def quota(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> quotas.Quota:
    """The runs that your team has left. Null is unlimited."""
    found = lookups.phase(lookups.task(caller(request), challenge, task), phase)
    phases.active_protocol(found)
    return quotas.quota(found, teams.require_team(caller(request), found.challenge), at=timezone.now())


@api.post(f"{TASK}/submissions", response={200: schemas.Receipt, 201: schemas.Receipt, **ERRORS})
def submit(
    request: HttpRequest,
    challenge: str,
    task: str,
    file: File[UploadedFile],
    details: Form[schemas.Details],
    phase: str | None = None,
    key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Status[Any]:
    """Upload a run. A repeat of an earlier one answers 200, and costs nothing."""
    found = lookups.phase_to_submit_to(lookups.task(caller(request), challenge, task), phase)
    receipt = submitting.submit(
        phase=found, by=caller(request), content=file, key=key, details=details.model_dump()
    )
    status = receipt.submission.active_evaluation().status
    accepted = {"id": str(receipt.submission.pk), "status": status, "repeat": receipt.repeat}
    return Status(200 if receipt.repeat else 201, accepted)


@api.get("/submissions/{id}", response={200: schemas.Submission, **ERRORS})
def submission(request: HttpRequest, id: str, split: str | None = None) -> dict[str, Any]:
    """One of your team's runs. Its metrics are null until it is scored, and while they are hidden."""
    run = visibility.run(caller(request), lookups.submission(caller(request), id), split)
    return {
        "id": str(run.submission.pk),
        "status": run.evaluation.status,
        "finished": run.evaluation.finished,
        "metrics": run.metrics,
        "problems": run.problems,
    }


@api.get(f"{TASK}/leaderboard", response={200: schemas.Leaderboard, **ERRORS}, auth=[Token(), anyone])
def leaderboard(
    request: HttpRequest,
    challenge: str,
    task: str,
    phase: str | None = None,
    split: str | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> dict[str, Any]:
    """The board, best first. It needs no token. A board that is hidden has a null split and no entries."""
    found = lookups.phase(lookups.task(reader(request), challenge, task), phase)
    board = visibility.board(reader(request), found, split)
    ranked = [row for row in board.rows if row.rank is not None]
    following = f"{request.path}?phase={found.slug}&split={board.split}&page={page + 1}"
    return {
        "phase": found.slug,
        "split": board.split,
        "protocol": str(board.protocol.pk),
        "next": request.build_absolute_uri(following) if len(ranked) > page * PAGE else None,
        "entries": [_entry(row) for row in ranked[(page - 1) * PAGE : page * PAGE]],
        "baselines": [_entry(row) for row in board.rows if row.rank is None],
    }


def _entry(row: boards.Row) -> dict[str, Any]:
    return {
        "rank": row.rank,
        "team": {"id": str(row.team_id), "name": row.team_name},
        "submission": str(row.submission_id),
        "method": row.method,
        "verified": bool(row.verified or row.team_verified),
        "metrics": row.metrics,
    }
