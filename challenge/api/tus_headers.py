"""Add the headers that the tus 1.0 upload protocol requires to every response of an upload route."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, resolve

from challenge.api.tus import IS_TUS_ROUTE, VERSION

View = Callable[[HttpRequest], HttpResponseBase]


def add_tus_headers(get_response: View) -> View:
    """Add the tus protocol's headers to every response from a tus route.

    This middleware must come before any that may refuse a request, or fail before its view is reached.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if _is_tus(request):
            response["Tus-Resumable"] = response["Tus-Version"] = VERSION
            response["Cache-Control"] = "no-store"
        return response

    return middleware


def _is_tus(request: HttpRequest) -> bool:
    if not request.path_info.startswith("/api/"):
        return False
    try:
        return IS_TUS_ROUTE.of_view((request.resolver_match or resolve(request.path_info)).func)
    except Resolver404:
        return False
