"""Keep old URLs working when a challenge, page, task or phase gets a new slug."""

from typing import TypeVar

from django.db.models import QuerySet

from challenge.domain.errors import Conflict
from challenge.models import Challenge, FormerSlug, Page, Phase, Task

Part = TypeVar("Part", Challenge, Page, Task, Phase)


def find(parts: QuerySet[Part], slug: str) -> Part | None:
    """Return the challenge, page, task or phase that has this slug, or else the one that had it last."""
    slug = _without_nul(slug)
    return (
        parts.filter(slug=slug).first()
        or parts.filter(former_slugs__slug=slug).order_by("-former_slugs__pk").first()
    )


def find_in_each_task(phases: QuerySet[Phase], slug: str) -> list[Phase]:
    """Return the phase that `find` gives in each task that has one, in two queries."""
    slug = _without_nul(slug)
    had_it = phases.filter(former_slugs__slug=slug).order_by("former_slugs__pk")
    return list({phase.task_id: phase for phase in (*had_it, *phases.filter(slug=slug))}.values())


def remember(part: Part) -> None:
    """Record the slug of a challenge, page, task or phase before it is changed, so that old links keep
    working.
    """
    FormerSlug.objects.create(slug=part.slug, **{str(part._meta.model_name): part})


def require_free(slug: str) -> None:
    """Refuse a slug for a new challenge if another challenge has or had it, since old links would change
    meaning.

    An admin can still hand the slug over, by renaming the new challenge afterwards.
    """
    if find(Challenge.objects.all(), slug):
        raise Conflict("slug-taken", f"The slug {slug} is taken by another challenge. Choose another.")


def _without_nul(slug: str) -> str:
    """Replace NUL characters, for which PostgreSQL would raise an error where we want no match."""
    return slug.replace("\0", "\ufffd")
