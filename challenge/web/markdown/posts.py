"""Render the Markdown of forum posts and private messages, which strangers write.

Beyond what holds for organizers' texts, a post loads no picture, because its reader's browser would request
that URL with the reader's own rights. Its links say where they lead, and earn no rank in search engines. And
a short text cannot expand into a huge page.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.html import format_html
from markdown_it.token import Token

from challenge.web.markdown import formulas, rendering
from challenge.web.markdown.rendering import Rendered

MAX_FORMULA_CHARACTERS = 4_000
_MAX_TABLE_CELLS = 5_000
_MAX_LINK_CHARACTERS = 50_000
_TABLE_RULE = re.compile(r"[\s>|:]*-[\s|:-]*")  # The line below a table's header.
_WEB_ADDRESS = re.compile(r"https?://[^/]", re.IGNORECASE)
_ON_THIS_SITE = re.compile(r"/(?!/)|#")

_PARSER = rendering.new_parser(breaks=True).use(formulas.enable)
_SANITIZER = rendering.new_sanitizer(link_rel="nofollow ugc noopener noreferrer")


# The worst texts take a third of a second to parse, and a page shows twenty.
@lru_cache(maxsize=256)
def render(text: str) -> Rendered:
    """Render a post or a private message. This needs no database query."""
    if _most_table_cells(text) > _MAX_TABLE_CELLS:
        return _as_typed(text, f"its tables have more than {_MAX_TABLE_CELLS:,} cells")
    tokens = _PARSER.parse(text)
    if _link_characters(tokens) > _MAX_LINK_CHARACTERS:
        return _as_typed(text, f"its links have more than {_MAX_LINK_CHARACTERS:,} characters")
    drawer = rendering.FormulaDrawer(MAX_FORMULA_CHARACTERS)
    html = _PARSER.renderer.render(list(_rewrite(tokens, drawer)), _PARSER.options, {})
    return Rendered(rendering.sanitize(html, _SANITIZER), list(dict.fromkeys(drawer.problems)))


def _as_typed(text: str, cause: str) -> Rendered:
    return Rendered(format_html("<pre>{}</pre>", text), [f"The text is shown as typed, because {cause}."])


def _most_table_cells(text: str) -> int:
    """Return an upper bound of the cells in a text's tables, in which the parser fills up every short row."""
    cells = columns = 0
    for line in re.split(r"\r\n?|\n", text):
        if not line.strip(" \t"):
            columns = 0
        elif _TABLE_RULE.fullmatch(line):
            columns = max(columns, len(line.strip("| ").split("|")))
        cells += columns
    return cells


def _link_characters(tokens: list[Token]) -> int:
    """Count the characters in all links' targets and titles. A text can define one and use it many times."""
    inline_tokens = (child for token in tokens for child in token.children or ())
    return sum(len(str(value)) for token in inline_tokens for value in token.attrs.values())


def _rewrite(tokens: list[Token], drawer: rendering.FormulaDrawer) -> Iterator[Token]:
    for token in tokens:
        if token.type == "inline":
            token.children = list(_with_safe_links(list(_rewrite(token.children or [], drawer))))
        elif token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # The page's own headings stay above a post's.
        yield drawer.draw(token) if token.type.startswith("math_") else token


def _with_safe_links(tokens: list[Token]) -> Iterator[Token]:
    """Turn the pictures of one paragraph into links, and name the host after each link that hides it."""
    target: str | None = None
    label: list[Token] = []
    for token in tokens:
        if token.type == "link_open" and target is None:
            target, label = str(token.attrs["href"]), []
        elif token.type == "link_close" and target is not None:
            yield from _link(target, label)
            target = None
        elif token.type in ("link_open", "link_close"):
            continue  # This link is inside another one.
        elif target is not None:
            label.append(_picture_label(token) if token.type == "image" else token)
        elif token.type == "image":
            yield from _link(str(token.attrs["src"]), [_picture_label(token)])
        else:
            yield token


def _picture_label(image: Token) -> Token:
    return Token("text", "", 0, content=f"Picture: {image.content}" if image.content else "Picture")


def _link(target: str, label: list[Token]) -> Iterator[Token]:
    destination = _destination(target)
    if destination is None:
        yield from label
        return
    yield Token("link_open", "a", 1, attrs={"href": target})
    yield from label
    yield Token("link_close", "a", -1)
    shown = "".join(token.content for token in label).lower()
    if destination and not re.match(rf"(https?://)?{re.escape(destination)}(/|$)", shown):
        yield Token("text", "", 0, content=f" ({destination})")


def _destination(target: str) -> str | None:
    """Return the host or email address that a link leads to, "" for this site, or None if it is no link."""
    if _ON_THIS_SITE.match(target) or target.startswith(f"{settings.PUBLIC_URL.rstrip('/')}/"):
        return ""
    try:
        parts = urlsplit(target)
    except ValueError:
        return None
    if parts.scheme == "mailto":
        return parts.path.lower() or None
    return parts.hostname if _WEB_ADDRESS.match(target) else None
