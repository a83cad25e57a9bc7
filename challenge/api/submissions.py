"""Sending a run in one request, and reading what became of it."""

from typing import Annotated, Any

from django.http import HttpRequest
from django.utils import timezone
from ninja import File, Form, Header, Query, Router, Status
from ninja.files import UploadedFile

from challenge.api import schemas
from challenge.api.access import caller, phase_of
from challenge.api.openapi import ERRORS, TASK
from challenge.api.pagination import paged
from challenge.domain.access import lookups, visibility
from challenge.domain.common import phases
from challenge.domain.jobs import job_queue
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import submitting, team_actions
from evaluation.contract import Result

router = Router(tags=["runs"])


@router.get(f"{TASK}/quota", operation_id="challenge_api_runs_quota", response={200: schemas.Quota, **ERRORS})
def quota(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> quotas.Quota:
    """The runs that your team has left. Null is unlimited."""
    found = phase_of(request, challenge, task, phase)
    phases.active_protocol(found)
    return quotas.quota(found, teams.require_team(caller(request), found.challenge), at=timezone.now())


@router.post(
    f"{TASK}/submissions",
    operation_id="challenge_api_runs_submit",
    response={200: schemas.Receipt, 201: schemas.Receipt, **ERRORS},
)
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


@router.get(
    f"{TASK}/submissions",
    operation_id="challenge_api_runs_submissions",
    response={200: schemas.Submissions, **ERRORS},
)
def submissions(
    request: HttpRequest,
    challenge: str,
    task: str,
    phase: str | None = None,
    split: str | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> dict[str, Any]:
    """Your team's runs, latest first. An organizer gets the tests and baselines."""
    user, found = caller(request), phase_of(request, challenge, task, phase)
    listed = visibility.own_submissions(user, found, submitting.submitting_team(found, user), split)
    shown, following = paged(request, listed, page, phase=found.slug, split=split)
    return {"phase": found.slug, "next": following, "submissions": [_listed(run) for run in shown]}


@router.get(
    "/submissions/{id}",
    operation_id="challenge_api_runs_submission",
    response={200: schemas.Submission, **ERRORS},
)
def submission(request: HttpRequest, id: str, split: str | None = None) -> dict[str, Any]:
    """One of your team's runs. Its metrics are null until it is scored, and while they are hidden."""
    run = visibility.submission_status(caller(request), lookups.submission(caller(request), id), split)
    standing = job_queue.status_of(run.evaluation.jobs.all())
    phase = run.submission.phase
    place = {"challenge": phase.challenge.slug, "task": phase.task.slug, "phase": phase.slug}
    return _listed(run) | place | {"problems": run.problems, "waiting_for": standing and standing.obstacle}


@router.get(
    "/submissions/{id}/result",
    operation_id="challenge_api_runs_full_result",
    response={200: Result, **ERRORS},
)
def full_result(request: HttpRequest, id: str, split: str | None = None) -> Result:
    """As much of the Result as the phase's feedback level shows. 404 while there is none to show."""
    run = visibility.submission_with_result(caller(request), lookups.submission(caller(request), id), split)
    result = run.require_result()
    team_actions.audit_download(run.submission, "result", by=caller(request))
    return result


def _listed(run: visibility.SubmissionView) -> dict[str, Any]:
    return vars(run.submission) | {
        "id": str(run.submission.pk),
        "status": run.evaluation.status,
        "finished": run.evaluation.finished,
        "metrics": run.metrics,
        "sha256": run.submission.file_id,
    }
