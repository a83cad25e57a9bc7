"""The API routes for uploading a submission in one request, and for reading its status and scores."""

from typing import Annotated

from django.http import HttpRequest
from django.utils import timezone
from ninja import File, Form, Header, Query, Router, Status
from ninja.files import UploadedFile

from challenge.api import algorithms, schemas
from challenge.api.access import caller, phase_of
from challenge.api.openapi import ERRORS, TASK
from challenge.api.pagination import paged
from challenge.domain.access import lookups, visibility
from challenge.domain.common import phases
from challenge.domain.common.rate_limits import Rate
from challenge.domain.jobs import job_queue
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import result_downloads, submitting, team_actions
from challenge.http.limits import Body, is_post, parses_result, rate_limit, size_limit
from evaluation.contract import Result

router = Router(tags=["runs"])


@router.get(f"{TASK}/quota", operation_id="challenge_api_runs_quota", response={200: schemas.Quota, **ERRORS})
def quota(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> quotas.Quota:
    """Get the number of submissions that your team has left. Null means that there is no limit."""
    found = phase_of(request, challenge, task, phase)
    phases.active_protocol(found)  # Refuse if the phase has no ground truth yet.
    return quotas.quota(found, teams.require_team(caller(request), found.challenge), at=timezone.now())


@router.post(
    f"{TASK}/submissions",
    operation_id="challenge_api_runs_submit",
    response={200: schemas.Receipt, 201: schemas.Receipt, **ERRORS},
)
@rate_limit(Rate.SUBMISSIONS, when=is_post)  # The list of submissions has the same URL.
@size_limit(Body.FILE)
def submit(
    request: HttpRequest,
    challenge: str,
    task: str,
    file: File[UploadedFile],
    details: Form[schemas.SubmissionFields],
    phase: str | None = None,
    key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Status[object]:
    """Upload a submission. Repeating an earlier upload returns 200 instead of 201, and uses no quota."""
    found = lookups.phase_to_submit_to(lookups.task(caller(request), challenge, task), phase)
    receipt = submitting.submit(
        phase=found,
        by=caller(request),
        content=file,
        key=key,
        details=details.model_dump(),
        weights_sha256=details.weights,
    )
    return _receipt(receipt)


@router.post(
    f"{TASK}/resubmissions",
    operation_id="challenge_api_runs_submit_again",
    response={200: schemas.Receipt, 201: schemas.Receipt, **ERRORS},
)
@rate_limit(Rate.SUBMISSIONS)
def resubmit(
    request: HttpRequest,
    challenge: str,
    task: str,
    details: Form[schemas.Resubmission],
    phase: str | None = None,
    key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Status[object]:
    """Submit the image of an earlier submission again, with other weights or to another phase.

    Without `weights`, the image gets none.
    """
    user = caller(request)
    receipt = submitting.submit_again(
        phase=lookups.phase_to_submit_to(lookups.task(user, challenge, task), phase),
        by=user,
        earlier=lookups.submission(user, details.submission),
        weights_sha256=details.weights,
        key=key,
        details=details.model_dump(),
    )
    return _receipt(receipt)


def _receipt(receipt: submitting.Receipt) -> Status[object]:
    accepted = {"id": str(receipt.submission.pk), "status": receipt.status, "repeat": receipt.repeat}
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
) -> dict[str, object]:
    """List your team's submissions, latest first.

    For an organizer, list the organizers' own test submissions and baselines instead.
    """
    user = caller(request)
    found = phase_of(request, challenge, task, phase)
    listed = visibility.own_submissions(user, found, submitting.submitting_team(found, user), split)
    shown, next_url = paged(request, listed, page, phase=found.slug, split=split)
    return {"phase": found.slug, "next": next_url, "submissions": [_summary(view) for view in shown]}


@router.get(
    "/submissions/{id}",
    operation_id="challenge_api_runs_submission",
    response={200: schemas.Submission, **ERRORS},
)
def submission(request: HttpRequest, id: str, split: str | None = None) -> dict[str, object]:
    """Get one of your team's submissions.

    Its metrics are null until it is scored, and while they are hidden.
    """
    view = visibility.submission_status(caller(request), lookups.submission(caller(request), id), split)
    # The state of an algorithm's jobs depends on the hidden cases, so only its stages and progress show.
    if view.evaluation.protocol.algorithm is not None:
        state = algorithms.status_of(caller(request), view.evaluation)
    else:
        job_status = job_queue.status_of(view.evaluation.jobs.all())
        state = {"waiting_for": job_status and job_status.obstacle, "algorithm": None}
    phase = view.submission.phase
    place = {"challenge": phase.challenge.slug, "task": phase.task.slug, "phase": phase.slug}
    return _summary(view) | place | state | {"problems": view.problems}


@router.get(
    "/submissions/{id}/result",
    operation_id="challenge_api_runs_full_result",
    response={200: Result, **ERRORS},
)
@rate_limit(Rate.RESULTS)
@parses_result("id")
def full_result(request: HttpRequest, id: str, split: str | None = None) -> Result:
    """Get a submission's scores, in as much detail as the organizers let teams see in its phase.

    The answer is 404 while the submission is not scored, or its scores are hidden.
    """
    view = visibility.submission_with_result(caller(request), lookups.submission(caller(request), id), split)
    result = view.require_result()
    team_actions.audit_download(view.submission, "result", by=caller(request))
    result_downloads.record_result(caller(request), view)
    return result


def _summary(view: visibility.SubmissionView) -> dict[str, object]:
    return vars(view.submission) | {
        "id": str(view.submission.pk),
        "status": view.evaluation.status,
        "finished": view.evaluation.finished,
        "metrics": view.metrics,
        "sha256": view.submission.file_id,
    }
