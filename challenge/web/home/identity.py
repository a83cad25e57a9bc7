"""Give every template the site's name, and send the site's logo."""

from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_safe

from challenge.domain.common import site_identity
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.http.limits import rate_limit
from challenge.http.pictures import picture_response
from challenge.models import SiteSettings
from challenge.web.accounts.gate import open_without_second_factor
from challenge.web.common.requests import Context


def context(request: HttpRequest) -> Context:
    """Tell templates the site's name, logo and introduction, as `identity`. It is read on first use."""
    return {"identity": SimpleLazyObject(site_identity.load)}


@require_safe
@open_without_second_factor
@rate_limit(Rate.PICTURES)
def logo(request: HttpRequest) -> HttpResponse:
    stored = SiteSettings.objects.select_related("logo").first()
    if stored is None or stored.logo is None:
        raise NotFound("not-found", "This site has no logo of its own.")
    return picture_response(request, stored.logo, stored.logo_type)
