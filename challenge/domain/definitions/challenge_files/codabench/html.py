"""Turn the HTML in a bundle's pages into Markdown.

Safety does not rest on this. The site shows any HTML that is left in a text as text, and sanitizes the rest.
"""

import re
from html.parser import HTMLParser
from urllib.parse import quote

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": True}).enable("table")
_DROPPED = {"script", "style", "title", "iframe", "object", "svg", "template", "noscript", "form", "video"}
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "code": "`", "tt": "`", "s": "~~", "del": "~~"}
_BLOCKS = {"p", "div", "section", "article", "center", "blockquote", "figure", "details", "dl", "dt", "dd"}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_PLAIN = {"span", "font", "u", "small", "sub", "sup", "summary", "html", "head", "body", "meta", "link"}
_OTHERS = {"a", "img", "br", "hr", "pre", "ul", "ol", "li", "table", "thead", "tbody", "tr", "td", "th"}
_KNOWN = {*_DROPPED, *_MARKS, *_BLOCKS, *_HEADINGS, *_PLAIN, *_OTHERS}
_SPECIAL = re.compile(r"([\\`*_\[\]<|&])")


def to_markdown(text: str, *, is_html: bool) -> tuple[str, set[str]]:
    """Convert a page of HTML, or the HTML within a page of Markdown. Also return the tags that were lost."""
    converter = _Converter()
    text = re.sub(r"\r\n?", "\n", text)
    if is_html:
        return converter.convert(text).strip(), converter.dropped
    lines = text.split("\n")
    for token in _PARSER.parse(text):
        if token.map is None or token.type not in ("html_block", "inline"):
            continue
        start, end = token.map
        if token.type == "html_block" and token.level == 0:
            lines[start:end] = [converter.convert(token.content).strip(), *[_GONE] * (end - start - 1)]
            continue
        tags = [child.content for child in token.children or () if child.type == "html_inline"]
        if token.type == "html_block":
            tags = re.findall(r"<[^<>]+>", token.content)
        if tags:
            source = "\n".join(line for line in lines[start:end] if line != _GONE)
            lines[start:end] = [_replace_tags(source, tags, converter), *[_GONE] * (end - start - 1)]
    return "\n".join(line for line in lines if line != _GONE), converter.dropped


_GONE = "\n"  # It stands for a line that has been joined with an earlier one. No line equals it.


def _replace_tags(source: str, tags: list[str], converter: "_Converter") -> str:
    """Replace single tags in a paragraph. A placeholder such as `<your name>` stays."""
    pieces, done = [], 0
    for tag in tags:
        name = re.match(r"</?(\w+)", tag)
        at = source.find(tag, done)
        if at >= 0 and (name is None or name[1].lower() in _KNOWN):
            pieces += [source[done:at], converter.convert_tag(tag)]
            done = at + len(tag)
    return "".join([*pieces, source[done:]])


class _Converter(HTMLParser):
    """Writes Markdown for the HTML that it is fed. It keeps its place between one piece and the next."""

    def __init__(self) -> None:
        super().__init__()
        self.dropped: set[str] = set()
        self._pieces: list[str] = []
        self._skipping: str | None = None
        self._links: list[str | None] = []
        self._lists: list[str] = []
        self._in_code = self._in_pre = self._in_cell = False
        self._cells = self._rows = 0

    def convert(self, html: str) -> str:
        self._pieces, self._skipping = [], None
        self.reset()
        self.feed(html)
        self.close()
        return re.sub(r"\n\s*\n", "\n\n", "".join(self._pieces))

    def convert_tag(self, tag: str) -> str:
        return self.convert(tag).replace("\\\n", " ").replace("\n\n", " ")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._skipping is None and tag in _DROPPED:
            self._skipping = tag
            self.dropped |= {tag} - {"title"}
        elif self._skipping is None and not self._in_pre:
            self._pieces.append(self._opening(tag, {name: value or "" for name, value in attrs}))

    def handle_endtag(self, tag: str) -> None:
        if self._skipping is not None:
            self._skipping = None if tag == self._skipping else self._skipping
        elif tag == "pre" or not self._in_pre:
            self._pieces.append(self._closing(tag))

    def handle_data(self, data: str) -> None:
        if self._skipping is not None:
            return
        if not self._in_pre:
            data = re.sub(r"\s+", " ", data)
            if next(filter(None, reversed(self._pieces)), "\n")[-1].isspace():
                data = data.lstrip()
        self._pieces.append(data if self._in_pre or self._in_code else _SPECIAL.sub(r"\\\1", data))

    def _opening(self, tag: str, attributes: dict[str, str]) -> str:
        match tag:
            case "a":
                self._links.append(attributes.get("href") or None)
                return "[" if self._links[-1] else ""
            case "img":
                description = _SPECIAL.sub(r"\\\1", attributes.get("alt", ""))
                return f"![{description}]({_url(attributes.get('src', ''))})"
            case "br":
                return " " if self._in_cell else "  \n"
            case "hr":
                return "\n\n---\n\n"
            case "pre":
                self._in_pre = True
                return "\n\n````\n"
            case "ul" | "ol":
                self._lists.append("1. " if tag == "ol" else "- ")
                return "\n\n" if len(self._lists) == 1 else ""
            case "li":
                *outer, own = self._lists or ["- "]
                return "\n" + " " * sum(map(len, outer[:10])) + own
            case "table":
                self._rows = 0
                return "\n\n"
            case "tr":
                self._cells = 0
                return "| "
            case "td" | "th":
                self._cells, self._in_cell = self._cells + 1, True
                return ""
            case "code" | "tt":
                self._in_code = True
        if tag in _HEADINGS:
            return f"\n\n{_HEADINGS[tag]} "
        return self._between(tag)

    def _closing(self, tag: str) -> str:
        match tag:
            case "a":
                target = self._links.pop() if self._links else None
                return f"]({_url(target)})" if target else ""
            case "pre" if self._in_pre:
                self._in_pre = False
                return "\n````\n\n"
            case "ul" | "ol":
                del self._lists[-1:]
                return "" if self._lists else "\n\n"
            case "td" | "th":
                self._in_cell = False
                return " | "
            case "tr":
                self._rows += 1
                return "\n" + ("|" + "---|" * self._cells + "\n" if self._rows == 1 else "")
            case "code" | "tt":
                self._in_code = False
        return "\n\n" if tag in _HEADINGS or tag == "table" else self._between(tag)

    def _between(self, tag: str) -> str:
        """Return what both opens and closes an element."""
        if tag in _BLOCKS:
            return "" if self._lists or self._in_cell else "\n\n"
        return _MARKS.get(tag, "")


def _url(address: str) -> str:
    return quote(address.strip(), safe=":/?#@!$&'*+,;=%", errors="replace")
