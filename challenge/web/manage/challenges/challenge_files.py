"""Importing a challenge from its files, after a preview, and exporting it as a zip."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.files import File
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from pydantic import BaseModel

from challenge.domain.access import permissions
from challenge.domain.common import disclosures, files
from challenge.domain.definitions import applying
from challenge.domain.definitions.challenge_files import exporting, importing
from challenge.domain.definitions.challenge_files.document import Unreadable
from challenge.domain.definitions.plans import Plan
from challenge.domain.errors import NotFound
from challenge.models import Challenge
from challenge.web.common.requests import go, handled, posted, sent_files, signed_in
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import reason_field
from evaluation.pipeline.packing import write_zip

_KEPT_SECONDS = 24 * 3_600


class ImportForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,
        help_text="A zip of the challenge's folder, or a challenge.yaml that names no other file.",
    )


class ApplyForm(forms.Form):
    reason = reason_field("For the re-score. Teams whose result changes are told.")


class _Upload(BaseModel):
    """What came of an upload, kept in the shared cache for the page that follows it."""

    faults: list[str] = []
    previewed: tuple[applying.Proposal, Plan] | None = None


@login_required
def import_new(request: HttpRequest) -> HttpResponse:
    permissions.require_creator(request.user)
    return _import_page(request, None, "manage/challenges/import_new.html")


@for_organizers
def files_page(request: HttpRequest, challenge: Challenge) -> HttpResponseBase:
    if posted(request, "export"):
        return _export(request, challenge)
    return _import_page(request, challenge, "manage/challenges/import_and_export.html")


def _import_page(request: HttpRequest, challenge: Challenge | None, template: str) -> HttpResponse:
    data = posted(request, "import")
    form = ImportForm(data, sent_files(request) if data else None)
    token = secrets.token_hex(16)

    def receive(data: dict[str, Any]) -> None:
        outcome = _read(request, data["file"], challenge)
        cache.set(_key(request, token), outcome.model_dump_json(), _KEPT_SECONDS)

    if handled(request, form, receive):
        return go(request, f"{request.path}?upload={token}")
    upload = _kept(request) if "upload" in request.GET and not data else _Upload()
    if upload.previewed:
        return _preview_page(request, challenge, *upload.previewed)
    context = {"form": form, "faults": upload.faults, "upload_limit": settings.UPLOAD_LIMIT_BYTES}
    return render(request, template, context | {"challenge": challenge})


def _preview_page(
    request: HttpRequest, challenge: Challenge | None, proposal: applying.Proposal, plan: Plan
) -> HttpResponse:
    form = ApplyForm(posted(request, "apply"))
    if not plan.needs_reason:
        del form.fields["reason"]

    def apply(data: dict[str, Any]) -> None:
        disclosures.require_confirmed(plan.disclosures, request.POST.getlist("confirmed"))
        applying.apply(proposal, plan, by=signed_in(request), reason=data.get("reason", ""))

    if handled(request, form, apply):
        pending = " Each phase's Truth page shows its validation." if plan.validates else ""
        messages.success(request, f"Imported.{pending}")
        return redirect("manage", proposal.blueprint.slug)
    context = {"challenge": challenge, "blueprint": proposal.blueprint, "plan": plan, "form": form}
    return render(request, "manage/challenges/import_preview.html", context)


def _read(request: HttpRequest, sent: File[Any], challenge: Challenge | None) -> _Upload:
    user, name = signed_in(request), sent.name or "upload"
    try:
        with (
            _on_disk(sent) as path,
            importing.prepare(path, by=user, sent_as=name, into=challenge, as_new=challenge is None) as ready,
        ):
            ready.store()
            return _Upload(previewed=(ready.proposal, ready.plan))
    except Unreadable as error:
        return _Upload(faults=error.faults)


@contextmanager
def _on_disk(sent: File[Any]) -> Iterator[Path]:
    files.require_allowed_size(sent.size)
    if hasattr(sent, "temporary_file_path"):
        yield Path(sent.temporary_file_path())
        return
    with tempfile.NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as copy:
        copy.writelines(sent.chunks())
        copy.flush()
        yield Path(copy.name)


def _key(request: HttpRequest, token: str) -> str:
    return f"import:{signed_in(request).pk}:{request.path}:{token}"


def _kept(request: HttpRequest) -> _Upload:
    token = request.GET["upload"]
    kept = cache.get(_key(request, token)) if token.isalnum() and len(token) == 32 else None
    if kept is None:
        raise NotFound("expired", "That upload is no longer kept. Send the file again.")
    return _Upload.model_validate_json(kept)


def _export(request: HttpRequest, challenge: Challenge) -> FileResponse:
    with_truth = "truth" in request.POST
    exported = exporting.export(challenge, by=signed_in(request), with_truth=with_truth)
    with tempfile.NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as draft:
        stream = write_zip(Path(draft.name), exported).open("rb")  # It outlives the file's name.
    name = f"{challenge.slug}{'-with-truth' * with_truth}.zip"
    return FileResponse(stream, as_attachment=True, filename=name, content_type="application/zip")
