"""Tell someone in a browser why their request was refused, on the page of their form if possible."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from challenge.domain.errors import Refused
from challenge.http import refusals
from challenge.http.requests import expects_json

WAS_REFUSED = "medalist.was_refused"  # A key of `request.META`.


def show_refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    """Redirect to the page whose form was refused and show the reason there, or else show an error page."""
    request.META[WAS_REFUSED] = True
    page = referring_page(request)
    if request.method == "POST" and page and not expects_json(request):
        # The tag `unsent` makes forms.js restore what was typed.
        messages.error(request, refusal.message, extra_tags="unsent")
        return redirect(page)
    return refusals.as_page_or_json(request, refusal)


def referring_page(request: HttpRequest) -> str | None:
    """Return the URL of the page that a form was sent from, or None if that page is not on this site."""
    url = request.headers.get("Referer", "")
    return url if url_has_allowed_host_and_scheme(url, {request.get_host()}) else None
