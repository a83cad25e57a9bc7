"""Show a picture that a challenge's organizers uploaded."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.http.limits import rate_limit
from challenge.http.pictures import picture_response


@require_safe
@rate_limit(Rate.PICTURES)
def picture(request: HttpRequest, challenge: str, picture: str) -> HttpResponse:
    pictures = lookups.challenge(request.user, challenge).pictures.select_related("file")
    found = pictures.filter(name=picture.replace("\0", " ")).first()
    if found is None:
        raise NotFound("not-found", "This challenge has no such picture.")
    return picture_response(request, found.file, found.media_type)
