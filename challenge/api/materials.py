"""What a phase gives its participants to start from."""

from typing import Any

from django.http import FileResponse, HttpRequest
from ninja import Router

from challenge.api import schemas
from challenge.api.access import caller, phase_of
from challenge.api.openapi import ERRORS, TASK, download
from challenge.domain.access import lookups, visibility
from challenge.domain.submissions import kits
from challenge.http import downloads
from evaluation.pipeline.rubric import Brief

router = Router(tags=["materials"])


@router.get(f"{TASK}/kit", operation_id="challenge_api_materials_kit", **download())
def kit(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> FileResponse:
    """A zip with the public inputs, the manifest, a README, and a script that writes a valid run."""
    return downloads.content_response(
        kits.get_or_request_kit(caller(request), phase_of(request, challenge, task, phase))
    )


@router.get(f"{TASK}/sample", operation_id="challenge_api_materials_sample", **download())
def sample(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> FileResponse:
    """A submission that is scored and ranked."""
    return downloads.content_response(
        kits.get_or_request_sample(caller(request), phase_of(request, challenge, task, phase))
    )


@router.get(
    f"{TASK}/manifest", operation_id="challenge_api_materials_manifest", response={200: Brief, **ERRORS}
)
def manifest(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> Brief:
    """The kit's manifest.json, which a run is checked against."""
    return kits.brief(caller(request), phase_of(request, challenge, task, phase))


@router.get(
    f"{TASK}/attachments",
    operation_id="challenge_api_materials_attachments",
    response={200: schemas.Attachments, **ERRORS},
)
def attachments(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> dict[str, Any]:
    """Data files and links. A file's `url` takes your token; a link leads elsewhere, and has no `file`."""
    found = phase_of(request, challenge, task, phase)
    listed = [
        {
            "title": each.title,
            "url": each.url or request.build_absolute_uri(f"{request.path}/{each.pk}?phase={found.slug}"),
            "file": each.file and {"name": each.filename, "size": each.file.size, "sha256": each.file.sha256},
        }
        for each in visibility.attachments(caller(request), found)
    ]
    return {"attachments": listed}


@router.get(
    f"{TASK}/attachments/{{attachment}}", operation_id="challenge_api_materials_attachment", **download()
)
def attachment(
    request: HttpRequest, challenge: str, task: str, attachment: int, phase: str | None = None
) -> FileResponse:
    return downloads.content_response(
        lookups.attached_file(caller(request), phase_of(request, challenge, task, phase), attachment)
    )
