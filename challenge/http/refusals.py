"""What pages and the API share in answering with a refusal."""

import logging

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.log import log_response

from challenge.domain.common.rate_limits import TooOften
from challenge.domain.errors import Refused

OUR_FAULT = Refused("server-error", "Something failed on our side. Try again.", 500)


def answer(
    request: HttpRequest, refusal: Refused, *, page: str | None = None, cause: BaseException | None = None
) -> HttpResponse:
    """JSON, unless there is a page. A spent quota has no Retry-After: no script should wait for it."""
    body = {"code": refusal.code, "message": refusal.message}
    response = JsonResponse(body) if page is None else HttpResponse(page)
    response.status_code = refusal.status
    if isinstance(refusal, TooOften):
        response["Retry-After"] = refusal.seconds
    elif refusal.status == 503:
        response["Retry-After"] = 5
    if refusal.status > 500:  # In place of Django's traceback: an outage fails every request alike.
        reason, log = str(cause or refusal).partition("\n")[0], logging.getLogger(__name__)
        words = "%s answered %s: %s", request.path, refusal.status, reason
        level = "info" if refusal.code == "being-prepared" else "warning"  # Clients poll for that one.
        log_response(*words, response=response, request=request, logger=log, level=level)
    return response
