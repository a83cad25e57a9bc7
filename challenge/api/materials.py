"""The API routes for a phase's starter kit, its manifest.json, sample submission and attachments."""

from django.http import FileResponse, HttpRequest
from ninja import Router

from challenge.api import schemas
from challenge.api.access import caller, phase_of
from challenge.api.openapi import ERRORS, TASK, download
from challenge.domain.access import lookups, visibility
from challenge.domain.common.rate_limits import Rate
from challenge.domain.participants.paperwork import download_records
from challenge.domain.submissions import kits
from challenge.http.limits import rate_limit
from challenge.http.materials import recorded_response
from challenge.models import Download
from evaluation.pipeline.rubric import Brief

router = Router(tags=["materials"])


@router.get(f"{TASK}/kit", operation_id="challenge_api_materials_kit", **download())
@rate_limit(Rate.DOWNLOADS)
def kit(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> FileResponse:
    """Download the starter kit, a zip with the public inputs, a list of the cases, a
    README and a baseline.
    """
    user, found = caller(request), phase_of(request, challenge, task, phase)
    return recorded_response(request, user, found, Download.Kind.KIT, kits.get_or_request_kit(user, found))


@router.get(f"{TASK}/sample", operation_id="challenge_api_materials_sample", **download())
@rate_limit(Rate.DOWNLOADS)
def sample(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> FileResponse:
    """Download a sample submission, which is valid and can be uploaded as it is."""
    user, found = caller(request), phase_of(request, challenge, task, phase)
    return recorded_response(
        request, user, found, Download.Kind.SAMPLE, kits.get_or_request_sample(user, found)
    )


@router.get(
    f"{TASK}/manifest", operation_id="challenge_api_materials_manifest", response={200: Brief, **ERRORS}
)
@rate_limit(Rate.DOWNLOADS)
def manifest(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> Brief:
    """Get the starter kit's manifest.json, which lists the cases that a submission is checked against."""
    user, found = caller(request), phase_of(request, challenge, task, phase)
    brief = kits.brief(user, found)
    download_records.record(user, found, Download.Kind.MANIFEST, "manifest.json")
    return brief


@router.get(
    f"{TASK}/attachments",
    operation_id="challenge_api_materials_attachments",
    response={200: schemas.Attachments, **ERRORS},
)
def attachments(
    request: HttpRequest, challenge: str, task: str, phase: str | None = None
) -> dict[str, object]:
    """List a phase's data files and links.

    To download a file, send your token to its `url`. A link leads to another site, and its `file` is null.
    Under a data-use agreement, each link in this list is recorded as downloaded.
    """
    user, found = caller(request), phase_of(request, challenge, task, phase)
    attached = visibility.attachments(user, found)
    for each in attached:
        if each.url:
            download_records.record(user, found, Download.Kind.LINK, each.url)
    listed = [
        {
            "title": each.title,
            "url": each.url or request.build_absolute_uri(f"{request.path}/{each.pk}?phase={found.slug}"),
            "file": each.file and {"name": each.filename, "size": each.file.size, "sha256": each.file.sha256},
        }
        for each in attached
    ]
    return {"attachments": listed}


@router.get(
    f"{TASK}/attachments/{{attachment}}", operation_id="challenge_api_materials_attachment", **download()
)
@rate_limit(Rate.DOWNLOADS)
def attachment(
    request: HttpRequest, challenge: str, task: str, attachment: int, phase: str | None = None
) -> FileResponse:
    """Download one of the data files that the organizers attached to a phase."""
    user, found = caller(request), phase_of(request, challenge, task, phase)
    return recorded_response(
        request, user, found, Download.Kind.FILE, lookups.attached_file(user, found, attachment)
    )
