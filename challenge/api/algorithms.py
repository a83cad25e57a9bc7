"""The API routes that only algorithms need: weights, earlier images, and the logs and outputs of runs."""

from django.http import FileResponse, HttpRequest, HttpResponse
from django.urls import reverse
from ninja import File, Form, Router, Status
from ninja.files import UploadedFile

from challenge.api import schemas
from challenge.api.access import caller, phase_of
from challenge.api.openapi import ERRORS, TASK, download
from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Refused
from challenge.domain.participants.paperwork import agreements
from challenge.domain.submissions import stages, uploads
from challenge.domain.submissions.algorithms import images, progress, reports, weights
from challenge.http import downloads
from challenge.http.limits import Body, is_post, rate_limit, size_limit
from challenge.models import Evaluation, User, Weights

router = Router(tags=["algorithms"])


@router.get(
    f"{TASK}/weights",
    operation_id="challenge_api_algorithms_weights",
    response={200: schemas.WeightsList, **ERRORS},
)
def list_weights(request: HttpRequest, challenge: str, task: str) -> dict[str, object]:
    """List the archives of weights that your team has uploaded to this challenge, newest first."""
    found = lookups.task(caller(request), challenge, task)
    return {"weights": [_file(each) for each in weights.usable_by(caller(request), found.challenge)]}


@router.post(
    f"{TASK}/weights",
    operation_id="challenge_api_algorithms_add_weights",
    response={201: schemas.File, **ERRORS},
)
@rate_limit(Rate.SUBMISSIONS, when=is_post)  # The list of weights has the same URL.
@size_limit(Body.FORM_OR_FILE)
def add_weights(
    request: HttpRequest,
    challenge: str,
    task: str,
    file: File[UploadedFile | None] = None,
    upload: Form[str] = "",
    phase: str | None = None,
) -> Status[object]:
    """Store an archive of weights: either `file`, or the complete resumable upload whose id is `upload`."""
    user = caller(request)
    found = lookups.phase_to_submit_to(lookups.task(user, challenge, task), phase)
    content = uploads.content(user, upload) if upload else file
    if content is None:
        raise Refused("no-file", "No weights arrived. Send `file`, or the id of a resumable `upload`.")
    return Status(201, _file(weights.add(found, content, by=user)))


@router.delete(
    f"{TASK}/weights/{{sha256}}",
    operation_id="challenge_api_algorithms_remove_weights",
    response={204: None, **ERRORS},
)
@rate_limit(Rate.SUBMISSIONS)
def remove_weights(request: HttpRequest, challenge: str, task: str, sha256: str) -> Status[None]:
    """Take weights off your team's list, if they are on it. The submissions that use them keep them."""
    found = lookups.task(caller(request), challenge, task)
    weights.remove(found.challenge, sha256.lower(), by=caller(request))
    return Status(204, None)


@router.get(
    f"{TASK}/images", operation_id="challenge_api_algorithms_images", response={200: schemas.Images, **ERRORS}
)
def list_images(request: HttpRequest, challenge: str, task: str) -> dict[str, object]:
    """List the images that your team has submitted to this challenge, which it need not send again."""
    earlier = images.earlier(phase_of(request, challenge, task, None), caller(request))
    return {
        "images": [
            {
                "name": each.filename,
                "size": each.file.size,
                "sha256": each.file_id,
                "submission": str(each.pk),
            }
            for each in earlier
        ]
    }


@router.get("/submissions/{id}/runs/{int:run}/log", operation_id="challenge_api_algorithms_log", **download())
@rate_limit(Rate.DOWNLOADS)
def example_log(request: HttpRequest, id: str, run: int) -> HttpResponse:
    """Download the whole log of an algorithm's run on the examples, in UTF-8."""
    log = reports.log(caller(request), _evaluation(request, id), run)
    return downloads.as_attachment(HttpResponse(log, "application/octet-stream"), "log.txt")


@router.get(
    "/submissions/{id}/runs/{int:run}/outputs", operation_id="challenge_api_algorithms_outputs", **download()
)
@rate_limit(Rate.DOWNLOADS)
def example_outputs(request: HttpRequest, id: str, run: int) -> FileResponse:
    """Download a zip of what an algorithm wrote in a run on the examples."""
    return downloads.content_response(reports.outputs(caller(request), _evaluation(request, id), run))


def status_of(reader: User, evaluation: Evaluation) -> dict[str, object]:
    """Return the fields of a submission's status that say how far its algorithm has come."""
    so_far = progress.of(reader, evaluation)
    algorithm = {
        "stage": stages.current(evaluation).name,
        "stages": [
            {"name": stage.name, "label": stage.label, "state": state} for stage, state in so_far.stages
        ],
        "cases": so_far.cases,
        "cases_done": so_far.cases_done,
        "examples": [
            _example(reader, report) for report in reports.on_examples(reader, evaluation) if report.run
        ],
        "weights": evaluation.submission.weights_id,
    }
    return {"waiting_for": so_far.obstacle or None, "algorithm": algorithm}


def _example(reader: User, report: reports.RunReport) -> dict[str, object]:
    run = report.run
    assert run is not None
    arguments = [run.submission_id, run.pk]
    log = {"log": vars(run)["log_end"]}
    if report.awaits_agreement:
        refusal = agreements.refusal_for(reader, run.submission.phase.challenge)
        log = {"log": f"The log is withheld. {refusal.message}", "log_is_cut": False}
    return (
        vars(run)
        | log
        | {
            "cases": report.batch.cases,
            "message": report.message,
            "log_url": reverse("api:example_log", args=arguments),
            "outputs_url": run.outputs_id and reverse("api:example_outputs", args=arguments),
        }
    )


def _evaluation(request: HttpRequest, submission_id: str) -> Evaluation:
    return lookups.submission(caller(request), submission_id).active_evaluation()


def _file(listed: Weights) -> dict[str, object]:
    return {"name": listed.filename, "size": listed.file.size, "sha256": listed.file_id}
