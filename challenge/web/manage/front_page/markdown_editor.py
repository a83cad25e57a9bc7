"""Answer markdown-editor.js, which previews a Markdown field and inserts pictures into it."""

from django.http import HttpRequest, JsonResponse

from challenge.domain.challenges import pictures
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Refused
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.markdown import rendering


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
def preview(request: HttpRequest, challenge: Challenge) -> JsonResponse:
    """Render a text as the challenge's pages would, without saving it."""
    rendered = rendering.render(request.POST.get("text", ""), challenge)
    return JsonResponse({"html": rendered.html, "problems": rendered.problems})


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
@size_limit(Body.PICTURE)
def upload_picture(request: HttpRequest, challenge: Challenge) -> JsonResponse:
    """Add a picture to the challenge, and return the path by which a text refers to it."""
    upload = request.FILES.get("file")
    if upload is None:
        raise Refused("no-file", "Choose a picture to upload.")
    picture = pictures.add(challenge, pictures.store(upload), by=current_user(request))
    return JsonResponse({"path": f"pictures/{picture.name}"})
