"""The pages that import a challenge from a challenge.yaml and its files, or export it as a zip.

An import has two steps. First the upload is read, and the changes that it would make are cached under a
random token. The page then previews them at `?upload=TOKEN`, with a form that applies them.
"""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.files import File
from django.http import FileResponse, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe
from pydantic import BaseModel

from challenge.domain.access import permissions
from challenge.domain.common import disclosures, files
from challenge.domain.common.rate_limits import Rate
from challenge.domain.definitions import applying
from challenge.domain.definitions.challenge_files import exporting, importing
from challenge.domain.definitions.challenge_files.document import InvalidChallengeFiles
from challenge.domain.definitions.plans import Plan
from challenge.domain.errors import NotFound
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge
from challenge.web.common.actions import (
    action,
    page_path,
    posted_files,
    raise_errors_for_script,
    redirect_after_upload,
    refusal_as_error_of,
)
from challenge.web.common.forms import reason_field
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from evaluation.pipeline.packing import write_zip

_CACHE_SECONDS = 24 * 3_600
_TOKEN_BYTES = 16


class ImportForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,
        help_text="A zip of a challenge's folder, a Codabench bundle, or a self-contained challenge.yaml.",
    )


class ApplyImportForm(forms.Form):
    """The form that confirms a challenge's import.

    It asks for a reason only if submissions will be re-scored.
    """

    reason = reason_field(
        "Why this import re-scores submissions. The reason is sent to the teams whose result changes."
    )

    def __init__(self, data: QueryDict | None, plan: Plan) -> None:
        super().__init__(data)
        if not plan.needs_reason:
            del self.fields["reason"]


class _ReadOutcome(BaseModel):
    """What reading an uploaded challenge.yaml found: either its errors, or the changes that importing it
    would make.
    """

    faults: list[str] = []
    previewed: tuple[applying.Proposal, Plan] | None = None


@require_safe
@login_required
def new_import_page(request: HttpRequest) -> HttpResponse:
    permissions.require_creator(request.user)
    return _show(request, None)


@action
@login_required
@rate_limit(Rate.IMPORTS)
@size_limit(Body.FORM_OR_FILE)
def upload_new(request: HttpRequest) -> HttpResponse:
    """Read the uploaded files of a new challenge, and redirect to the preview of its import."""
    permissions.require_creator(request.user)
    return _upload(request, None)


@action
@login_required
@rate_limit(Rate.IMPORTS)
def apply_new(request: HttpRequest) -> HttpResponse:
    """Create the challenge whose import the user has previewed."""
    permissions.require_creator(request.user)
    return _apply(request, None)


@require_safe
@for_organizers
def import_and_export_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _show(request, challenge)


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
@size_limit(Body.FORM_OR_FILE)
def upload_changes(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Read the uploaded files of an existing challenge, and redirect to the preview of what would change."""
    return _upload(request, challenge)


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
def apply_changes(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Apply to an existing challenge the import that the organizer has previewed."""
    return _apply(request, challenge)


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
def export(request: HttpRequest, challenge: Challenge) -> FileResponse:
    """Send a challenge's files as a zip, with the ground truth only if the form asks for it."""
    with_ground_truth = "ground_truth" in request.POST
    sources = exporting.export(challenge, by=current_user(request), with_truth=with_ground_truth)
    with tempfile.NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as temporary:
        stream = write_zip(Path(temporary.name), sources).open("rb")  # It stays readable after the deletion.
    name = f"{challenge.slug}-with-truth.zip" if with_ground_truth else f"{challenge.slug}.zip"
    return FileResponse(stream, as_attachment=True, filename=name, content_type="application/zip")


def _show(request: HttpRequest, challenge: Challenge | None) -> HttpResponse:
    """Show the preview of the import that `?upload=` names, or else the form for uploading a challenge."""
    outcome = _cached_outcome(request) if "upload" in request.GET else _ReadOutcome()
    if outcome.previewed is None:
        return _render_upload_form(request, challenge, ImportForm(), outcome.faults)
    proposal, plan = outcome.previewed
    return _render_preview(request, challenge, proposal, plan, ApplyImportForm(None, plan))


def _upload(request: HttpRequest, challenge: Challenge | None) -> HttpResponse:
    form = ImportForm(request.POST, posted_files(request))
    if form.is_valid():
        with refusal_as_error_of(form):
            outcome = _read(request, form.cleaned_data["file"], challenge)
            token = secrets.token_hex(_TOKEN_BYTES)
            cache.set(_cache_key(request, token), outcome.model_dump_json(), _CACHE_SECONDS)
            return redirect_after_upload(request, f"{page_path(request)}?upload={token}")
    raise_errors_for_script(request, form)
    return _render_upload_form(request, challenge, form, [])


def _apply(request: HttpRequest, challenge: Challenge | None) -> HttpResponse:
    outcome = _cached_outcome(request)
    if outcome.previewed is None:
        return _render_upload_form(request, challenge, ImportForm(), outcome.faults)
    proposal, plan = outcome.previewed
    form = ApplyImportForm(request.POST, plan)
    if form.is_valid():
        with refusal_as_error_of(form):
            disclosures.require_confirmed(plan.disclosures, request.POST.getlist("confirmed"))
            reason = form.cleaned_data.get("reason", "")
            applying.apply(proposal, plan, by=current_user(request), reason=reason)
            text = "The challenge was imported."
            if plan.validates:
                text += " Each phase's Ground truth page shows whether the imported ground truth is valid."
            messages.success(request, text)
            return redirect("manage", proposal.blueprint.slug)
    return _render_preview(request, challenge, proposal, plan, form)


def _render_upload_form(
    request: HttpRequest, challenge: Challenge | None, form: ImportForm, problems: list[str]
) -> HttpResponse:
    context = {
        "challenge": challenge,
        "form": form,
        "problems": problems,
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
    }
    if challenge is None:
        return render(request, "manage/challenges/import_new.html", context)
    return render(request, "manage/challenges/import_and_export.html", context)


def _render_preview(
    request: HttpRequest,
    challenge: Challenge | None,
    proposal: applying.Proposal,
    plan: Plan,
    form: ApplyImportForm,
) -> HttpResponse:
    context = {"challenge": challenge, "blueprint": proposal.blueprint, "plan": plan, "form": form}
    return render(request, "manage/challenges/import_preview.html", context)


def _read(request: HttpRequest, file: File[bytes], challenge: Challenge | None) -> _ReadOutcome:
    user = current_user(request)
    name = file.name or "upload"
    try:
        with (
            _on_disk(file) as path,
            importing.prepare(path, by=user, sent_as=name, into=challenge, as_new=challenge is None) as ready,
        ):
            ready.store()
            return _ReadOutcome(previewed=(ready.proposal, ready.plan))
    except InvalidChallengeFiles as error:
        return _ReadOutcome(faults=error.problems)


@contextmanager
def _on_disk(file: File[bytes]) -> Iterator[Path]:
    """Yield a path that holds an uploaded file, making a temporary copy if the file is not on disk."""
    files.require_allowed_size(file.size)
    if hasattr(file, "temporary_file_path"):
        yield Path(file.temporary_file_path())
        return
    with tempfile.NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as copy:
        copy.writelines(file.chunks())
        copy.flush()
        yield Path(copy.name)


def _cache_key(request: HttpRequest, token: str) -> str:
    return f"import:{current_user(request).pk}:{page_path(request)}:{token}"


def _cached_outcome(request: HttpRequest) -> _ReadOutcome:
    token = request.GET.get("upload", "")
    is_well_formed = token.isalnum() and len(token) == 2 * _TOKEN_BYTES
    cached = cache.get(_cache_key(request, token)) if is_well_formed else None
    if cached is None:
        raise NotFound("expired", "The preview of this import has expired. Upload the file again.")
    return _ReadOutcome.model_validate_json(cached)
