"""The HTTP API, under /api/v1/."""

from ninja import NinjaAPI

from challenge.api import catalog, leaderboards, materials, submissions, tus
from challenge.api.access import Token, word_errors

__all__ = ["api"]

api = NinjaAPI(
    title="Medalist",
    version="1",
    description="Ids are opaque. Ignore fields that you do not know. `phase` defaults to the current one.",
    auth=Token(),
    docs_url=None,
    urls_namespace="api",
)
word_errors(api)
for part in (catalog, materials, submissions, tus, leaderboards):
    api.add_router("", part.router)
