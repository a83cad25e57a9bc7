"""Helpers for views that apply one posted form, such as inviting someone or approving a registration.

On a page with several forms, each posts to its own URL below the page's, such as `team/invite/`. Its view
redirects on success. If the form is refused, the view shows the page again with what was typed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.urls import is_valid_path
from django.utils.datastructures import MultiValueDict
from django.views.decorators.http import require_POST

from challenge.domain.errors import NotFound, Refused
from challenge.domain.submissions import uploads
from challenge.http.requests import is_from_upload_script
from challenge.http.view_marks import ViewMark
from challenge.web.common.requests import current_user

AnyModel = TypeVar("AnyModel", bound=Model)
View = TypeVar("View", bound=Callable[..., HttpResponseBase])

IS_ACTION = ViewMark("is_action", False)
# For each file field, the field in which upload.js posts the id of its upload instead.
_UPLOAD_ID_FIELDS = {"file": "uploaded", "inputs": "uploaded_inputs"}


def action(view: View) -> View:
    """Mark a view that only accepts a posted form. A GET request is redirected to the form's page."""
    return IS_ACTION.decorator(True)(require_POST(view))


def page_above(path: str) -> str:
    """Return the nearest parent URL that shows a page and is not just a form's target, such as `team/` for
    `team/invite/`.
    """
    while path != "/":
        path = path.rstrip("/").rpartition("/")[0] + "/"
        match = is_valid_path(path)
        if match and not IS_ACTION.of_view(match.func):
            break
    return path


def page_path(request: HttpRequest) -> str:
    """Return the URL path of the page that a request shows, or of the page whose form it posts."""
    return page_above(request.path) if IS_ACTION.of_request(request) else request.path


@contextmanager
def refusal_as_error_of(form: forms.BaseForm) -> Iterator[None]:
    """Catch the exception that refuses a user's action, and add its message to a form's errors."""
    try:
        yield
    except Refused as refusal:
        form.add_error(None, refusal.message)


def raise_errors_for_script(request: HttpRequest, form: forms.BaseForm) -> None:
    """If the site's JavaScript uploader posted an invalid form, raise its errors as one exception for it to
    display.
    """
    if not (form.errors and is_from_upload_script(request)):
        return
    sentences = []
    for name, errors in form.errors.items():
        label = f"{form[name].label}: " if name in form.fields else ""
        sentences.append(f"{label}{errors[0]}")
    raise Refused("form", " ".join(sentences))


def redirect_after_upload(request: HttpRequest, url: str) -> HttpResponse:
    """Redirect the browser to a URL. If upload.js posted the form, send it the URL as JSON instead."""
    return JsonResponse({"location": url}) if is_from_upload_script(request) else redirect(url)


def posted_files(request: HttpRequest) -> MultiValueDict[str, Any]:
    """Return the files of a posted form.

    The site's upload script sends each file beforehand as a resumable upload, and posts only the upload's id.
    """
    sent_ahead = {
        name: [uploads.content(current_user(request), upload_id)]
        for name, id_field in _UPLOAD_ID_FIELDS.items()
        if (upload_id := request.POST.get(id_field))
    }
    return MultiValueDict(sent_ahead) if sent_ahead else request.FILES


def posted_object(request: HttpRequest, among: QuerySet[AnyModel]) -> AnyModel:
    """Return the object that a posted form names in its field `id`, or raise NotFound."""
    try:
        return among.get(pk=request.POST.get("id", ""))
    except (ValueError, ValidationError, ObjectDoesNotExist):
        message = "The item that you chose no longer exists. Reload the page to see what has changed."
        raise NotFound("not-found", message) from None
