from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from challenge.domain.errors import NotReady
from challenge.http import refusals


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    """Healthy means that uploads can be taken, which needs no broker or worker."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error as error:
        return refusals.answer(request, NotReady("no-database", "The database does not answer."), cause=error)
    return JsonResponse({"status": "ok"})
