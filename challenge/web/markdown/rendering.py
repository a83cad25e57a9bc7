"""Render Markdown as sanitized HTML.

A challenge's own texts may also have formulas and the challenge's pictures. One that cannot be shown is
replaced by a visible marker, and is reported to the organizer who edits the text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

import nh3
from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from challenge.domain.challenges import picture_uses
from challenge.models import Challenge, Picture
from challenge.web.markdown import formulas

# All the formulas of one text together. This bounds the time that a visitor's request spends on them.
MAX_FORMULA_CHARACTERS = 20_000

_SCROLLING = {
    "<table>": '<div class="scroll" tabindex="0" role="group" aria-label="Table"><table>',
    "</table>": "</table></div>",
    '<span class="formula">': '<span class="formula" tabindex="0" role="group" aria-label="Formula">',
}


def new_parser(*, breaks: bool = False) -> MarkdownIt:
    """Make a parser of Markdown without HTML. With `breaks`, it keeps the line breaks within a paragraph."""
    return MarkdownIt("commonmark", {"html": False, "breaks": breaks}).enable(["table", "strikethrough"])


def new_sanitizer(*, link_rel: str = "noopener noreferrer") -> nh3.Cleaner:
    return nh3.Cleaner(
        tags=nh3.ALLOWED_TAGS | formulas.TAGS,
        attributes=nh3.ALLOWED_ATTRIBUTES | dict.fromkeys(formulas.TAGS, formulas.ATTRIBUTES),
        allowed_classes={"span": {"formula", "not-shown"}, "code": {"not-shown"}},
        link_rel=link_rel,
    )


_PLAIN_PARSER = new_parser()
_CHALLENGE_PARSER = new_parser().use(formulas.enable)
_SANITIZER = new_sanitizer()


@dataclass(frozen=True)
class Rendered:
    html: SafeString
    problems: list[str]  # A sentence for each picture or formula that is not shown.


def render_plain(text: str) -> SafeString:
    """Render Markdown that belongs to no challenge, such as a verifier's description of its file format."""
    return sanitize(_PLAIN_PARSER.render(text))


def render(text: str, challenge: Challenge) -> Rendered:
    """Render one of a challenge's texts."""
    tokens = _CHALLENGE_PARSER.parse(text)
    rewriter = _Rewriter(challenge)
    html = _CHALLENGE_PARSER.renderer.render(list(rewriter.rewrite(tokens)), _CHALLENGE_PARSER.options, {})
    return Rendered(sanitize(html), list(dict.fromkeys(rewriter.problems)))


def sanitize(html: str, sanitizer: nh3.Cleaner = _SANITIZER) -> SafeString:
    """Remove all but harmless HTML, and let wide tables and formulas be scrolled, also by keyboard."""
    html = sanitizer.clean(html)
    for tag, replacement in _SCROLLING.items():
        html = html.replace(tag, replacement)
    return mark_safe(html)


class FormulaDrawer:
    """Draws the formulas of one text, up to a number of characters in all, and collects their problems."""

    def __init__(self, max_characters: int) -> None:
        self.problems: list[str] = []
        self._max_characters = max_characters
        self._characters = 0

    def draw(self, token: Token) -> Token:
        displayed = token.markup == "$$"
        latex = token.content.strip()
        source = f"{token.markup}{latex}{token.markup}"
        html = str(format_html('<code class="not-shown">{}</code>', source))
        self._characters += len(source)
        if self._characters > self._max_characters:
            self.problems.append(
                "The last formulas are shown as they were typed, because a text can have "
                f"{self._max_characters:,} characters of formulas. Move some of it to another page or post."
            )
        else:
            try:
                mathml = formulas.to_mathml(latex, displayed=displayed)
                html = f'<span class="formula">{mathml}</span>' if displayed else mathml
            except formulas.BadFormula as error:
                self.problems.append(f"The formula {source[:60]} is shown as it was typed, because {error}.")
        return _html_token(f"<p>{html}</p>\n" if token.block else html)


class _Rewriter:
    """Replaces the formulas and pictures among one text's tokens, and collects their problems."""

    def __init__(self, challenge: Challenge) -> None:
        self._challenge = challenge
        self._formulas = FormulaDrawer(MAX_FORMULA_CHARACTERS)
        self.problems = self._formulas.problems  # One list keeps all problems in the order of the text.

    def rewrite(self, tokens: list[Token]) -> Iterator[Token]:
        in_link = False
        for token in tokens:
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
            if token.type == "inline":
                token.children = list(self.rewrite(token.children or []))
            if token.type == "image":
                yield self._image(token, in_link=in_link)
            elif token.type.startswith("math_"):
                yield self._formulas.draw(token)
            else:
                yield token

    @cached_property
    def _pictures(self) -> dict[str, Picture]:
        return {picture.name: picture for picture in self._challenge.pictures.all()}

    def _image(self, token: Token, *, in_link: bool) -> Token:
        source = str(token.attrs["src"])
        if name := picture_uses.name_in(source):
            if picture := self._pictures.get(name):
                token.attrs["src"] = picture.url_under(self._challenge)
                return token
            self.problems.append(f"This challenge has no picture {name}. Upload it, or correct the name.")
            return _html_token(format_html('<span class="not-shown">Missing picture: {}</span>', name))
        if _is_on_this_site(source):
            return token
        label = f"Picture: {token.content}" if token.content else "Picture"
        host = _host_of(source)
        if not host:
            self.problems.append("A picture without a file name cannot be shown. Upload it as a file.")
            return _html_token(format_html('<span class="not-shown">{}</span>', label))
        self.problems.append(
            f"The picture on {host} is shown only as a link, because this site loads nothing from other "
            "hosts. Upload the picture instead."
        )
        if in_link:
            return _html_token(format_html("{}", token.content or label))
        return _html_token(format_html('<a href="{}">{} (on {})</a>', source, label, host))


def _html_token(html: str) -> Token:
    return Token("html_inline", "", 0, content=str(html))


def _is_on_this_site(source: str) -> bool:
    is_path = source.startswith("/") and not source.startswith("//")
    return is_path or source.startswith(f"{settings.PUBLIC_URL.rstrip('/')}/")


def _host_of(source: str) -> str:
    try:
        return urlsplit(source).hostname or ""
    except ValueError:
        return ""
