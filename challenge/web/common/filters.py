"""Filters and tags that every template has."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import nh3
from django import template
from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from challenge.domain.access import flags, visibility
from challenge.domain.analysis import comparisons
from challenge.domain.common import phases
from challenge.domain.jobs import job_queue
from challenge.models import Phase
from evaluation import wording
from evaluation.ranking.verdicts import VERDICT_WORDS

register = template.Library()
register.filter("score", lambda value: wording.score(value))
register.filter("spaced", lambda name: str(name).replace("_", " "))
register.filter("percent", lambda share: wording.percent(share))
register.filter("span", lambda first, last: wording.span(first, last))
register.filter("verdict", lambda name: VERDICT_WORDS.get(name, ""))
register.filter("signed", lambda value: wording.signed(value))
register.filter("listing", lambda items: wording.listing(items))
register.filter("size", lambda value: wording.size(value))

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


@register.filter
def markdown(text: str) -> SafeString:
    cleaned = nh3.clean(_MARKDOWN.render(text))
    scrolling = '<div class="scroll" tabindex="0" role="group" aria-label="Table"><table>'
    return mark_safe(cleaned.replace("<table>", scrolling).replace("</table>", "</table></div>"))


@register.filter
def when(time: datetime) -> SafeString:
    """In UTC, which site.js turns into the reader's zone."""
    return format_html(
        '<time datetime="{}">{}</time>', time.isoformat(timespec="seconds"), phases.format_time(time)
    )


@register.filter
def item(mapping: Mapping[str, Any] | None, key: str) -> Any:
    return mapping.get(key) if mapping else None


@register.simple_tag
def when_computed(phase: Phase) -> str:
    """Say when a phase's pending statistics will show, or what keeps them."""
    return " ".join(job_queue.obstacles(phase.jobs.all())) or "That takes only a moment."


@register.simple_tag
def mail_goes_to_console() -> bool:
    return bool(settings.MAIL_TO_CONSOLE)


@register.simple_tag
def may_compare(reader: visibility.Reader, run: visibility.SubmissionView) -> bool:
    """Tell whether the head-to-head page can compare this submission with another."""
    if run.result is None or not run.result.cases:
        return False
    board = visibility.leaderboard_for(reader, run.submission.phase, run.result.provenance.split)
    return comparisons.is_possible(reader, board, run.submission.pk)


register.filter("is_cleared_for", flags.is_cleared)
register.filter("open_flags", flags.count_open)


@register.filter
def pairs(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """`mapping.items` would find a key named "items" first."""
    return list(mapping.items())
