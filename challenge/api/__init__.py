"""The HTTP API, under /api/v1/."""

from itertools import product

from django.urls import URLPattern, URLResolver
from ninja import NinjaAPI

from challenge.api import algorithms, catalog, leaderboards, materials, submissions, tus
from challenge.api.access import Token
from challenge.api.errors import add_error_handlers
from challenge.domain.common.rate_limits import Rate
from challenge.http.limits import rate_limit
from challenge.http.view_marks import copy_marks

__all__ = ["api", "urls"]

_ROUTERS = [module.router for module in (catalog, materials, submissions, algorithms, tus, leaderboards)]

api = NinjaAPI(
    title="Medalist",
    version="1",
    description="Treat ids as opaque strings, and ignore fields that you do not know. Without the parameter "
    "`phase`, a route uses the task's current phase.",
    auth=Token(),
    docs_url=None,
    docs_decorator=rate_limit(Rate.CLIENT),
    urls_namespace="api",
)
add_error_handlers(api)
for router in _ROUTERS:
    api.add_router("", router)


def urls() -> tuple[list[URLPattern | URLResolver], str, str]:
    """Return the API's URL patterns, with each endpoint's size and rate limits copied to its Django view.

    Middleware reads these limits as attributes of the view. django-ninja makes one view for all HTTP methods
    of a URL, so those methods share their limits.
    """
    patterns, app_name, namespace = api.urls
    for router in _ROUTERS:
        for at_one_url in router.path_operations.values():
            functions = [operation.view_func for operation in at_one_url.operations]
            names = {at_one_url.url_name} if at_one_url.url_name else {each.__name__ for each in functions}
            views = [
                each.callback for each in patterns if isinstance(each, URLPattern) and each.name in names
            ]
            for function, view in product(functions, views):
                copy_marks(function, view)
    return patterns, app_name, namespace
