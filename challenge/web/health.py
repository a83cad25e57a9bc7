from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Healthy means that uploads can be taken, which needs no broker or worker."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return JsonResponse({"code": "no-database", "message": "The database does not answer."}, status=503)
    return JsonResponse({"status": "ok"})
