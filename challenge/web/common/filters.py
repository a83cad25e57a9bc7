"""The template filters and tags that are available in every template, including those of scoring plug-ins."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from django import template
from django.conf import settings
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.safestring import SafeString

from challenge.domain.common import phases
from challenge.domain.results.case_list import CaseList
from challenge.domain.results.sections import DETAIL_FIELDS
from challenge.models import Challenge, Picture
from challenge.web.common import actions, picture_fields
from challenge.web.markdown import posts, rendering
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
register.filter("takes_code", lambda phase: phases.takes_code(phase))
register.filter("size", lambda value: wording.size(value))


@register.filter
def markdown(text: str, challenge: Challenge | None = None) -> SafeString:
    """Render Markdown as sanitized HTML. With a challenge, the text may have formulas and its pictures."""
    return rendering.render(text, challenge).html if challenge else rendering.render_plain(text)


@register.filter
def post_markdown(text: str) -> SafeString:
    """Render the Markdown of a forum post or a private message as sanitized HTML."""
    return posts.render(text).html


@register.filter
def first_few(items: Iterable[object]) -> str:
    """List the first three items, and say how many more there are."""
    return wording.listing(items, most=3)


@register.simple_tag
def picture_url(challenge: Challenge, picture: Picture, size: str = "") -> str:
    return picture.url_under(challenge, size)


@register.simple_tag
def picture_input_attributes() -> SafeString:
    """Render the attributes that tell a file input which pictures the site accepts."""
    return flatatt(picture_fields.INPUT_ATTRIBUTES)


@register.filter
def when(time: datetime) -> SafeString:
    """Render a time as a `<time>` element, which site.js rewrites in the reader's time zone."""
    return format_html(
        '<time datetime="{}">{}</time>', time.isoformat(timespec="seconds"), phases.format_time(time)
    )


@register.filter
def item(mapping: Mapping[str, object] | None, key: str) -> object:
    """Look up a key in a mapping from a template. Return None if the key or the mapping is missing."""
    return mapping.get(key) if mapping else None


@register.filter
def having(items: Iterable[object], path: str) -> Sequence[object]:
    """Keep the items that have a value at a dotted path, such as "revealing.place", so that they can be
    sorted.
    """
    return _keep(items, path, has_value=True)


@register.filter
def lacking(items: Iterable[object], path: str) -> Sequence[object]:
    """Keep the items that have no value at a dotted path, such as "details.read_as"."""
    return _keep(items, path, has_value=False)


def _keep(items: Iterable[object], path: str, *, has_value: bool) -> Sequence[object]:
    field, *names = path.split(".")
    # A Result's cases are chosen without reading them, unless the path has an index into a list.
    if isinstance(items, CaseList) and field in DETAIL_FIELDS and names and not any(map(str.isdigit, names)):
        return items.where(items.has_value((field, *names)) == has_value)
    variable = template.Variable(path)

    def value_of(each: object) -> object:
        try:
            return variable.resolve(each)  # type: ignore[arg-type]
        except template.VariableDoesNotExist:
            return None

    return [each for each in items if (value_of(each) is not None) == has_value]


@register.filter
def page_path(request: HttpRequest) -> str:
    """Return the path of the page being shown, even if the request posted a form to a URL below that page."""
    return actions.page_path(request)


@register.simple_tag
def mail_goes_to_console() -> bool:
    """Return whether the site has no mail server, and prints its emails on the console instead."""
    return bool(settings.MAIL_TO_CONSOLE)


@register.filter
def pairs(mapping: Mapping[str, object]) -> list[tuple[str, object]]:
    """List a mapping's keys and values. In a template, `mapping.items` would find a key named "items"."""
    return list(mapping.items())
