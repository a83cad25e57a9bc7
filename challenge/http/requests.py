"""Find out which route a request is for, and what sort of client sent it."""

from django.http import HttpRequest


def route_name(request: HttpRequest) -> str:
    """Return the name of the request's route with any namespace, or "" if its URL has not been resolved."""
    return request.resolver_match.view_name if request.resolver_match else ""


def is_for_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def is_from_upload_script(request: HttpRequest) -> bool:
    """Return whether a form was posted by the site's upload script (upload.js), which asks for JSON instead
    of a page.
    """
    return request.headers.get("Accept") == "application/json"


def expects_json(request: HttpRequest) -> bool:
    """Return whether a request should be answered with JSON instead of an HTML page."""
    return is_for_api(request) or is_from_upload_script(request)
