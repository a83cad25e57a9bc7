"""The health check that a load balancer or Docker calls."""

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from challenge.domain.errors import NotReady
from challenge.http import refusals
from challenge.web.accounts.gate import open_without_second_factor


@require_safe
@open_without_second_factor
def healthz(request: HttpRequest) -> HttpResponse:
    """Report whether the site can accept uploads. That needs the database, but no broker or worker."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error as error:
        return refusals.as_response(
            request, NotReady("no-database", "The database does not answer."), cause=error
        )
    return JsonResponse({"status": "ok"})
