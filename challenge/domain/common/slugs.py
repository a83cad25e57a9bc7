"""Keep old addresses working when a challenge, page, task or phase gets a new slug."""

from typing import TypeVar

from django.db.models import QuerySet

from challenge.domain.errors import Conflict
from challenge.models import Challenge, FormerSlug, Page, Phase, Task

Part = TypeVar("Part", Challenge, Page, Task, Phase)


def find(parts: QuerySet[Part], slug: str) -> Part | None:
    """Return the part that has this slug, or else the one that had it last."""
    slug = slug.replace("\0", "\ufffd")  # PostgreSQL raises on a NUL, where simply nothing matches.
    return (
        parts.filter(slug=slug).first()
        or parts.filter(former_slugs__slug=slug).order_by("-former_slugs__pk").first()
    )


def remember(part: Part) -> None:
    """Record the slug that `part` is about to give up."""
    FormerSlug.objects.create(slug=part.slug, **{str(part._meta.model_name): part})


def require_free(slug: str) -> None:
    """Refuse a new challenge a slug that another has or had, since it would take over the old links.

    An admin can still hand the slug over, by renaming the new challenge afterwards.
    """
    if find(Challenge.objects.all(), slug):
        raise Conflict("slug-taken", f"The slug {slug} is taken by another challenge. Choose another.")
