"""Find where a challenge uses its pictures."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from markdown_it import MarkdownIt

from challenge.domain.common import picture_files
from challenge.models import Announcement, Challenge

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def name_in(source: str) -> str | None:
    """Return the name of the picture that a Markdown image refers to, or None if its source is a URL.

    Only the file's name counts, so that `../pictures/Figure 1.png` works both in a folder and on the site.
    """
    if not source or re.match(r"/|[A-Za-z][A-Za-z0-9+.-]*:", source):
        return None
    return picture_files.name_for(unquote(re.split("[?#]", source)[0]).replace("\\", "/"))


def by_name(challenge: Challenge) -> dict[str, list[str]]:
    """List the places, such as "the banner", that use each picture's name. A text may name a missing one."""
    places: dict[str, list[str]] = defaultdict(list)
    if challenge.banner:
        places[challenge.banner.name].append("the banner")
    for listed in (challenge.people, challenge.sponsors):
        for picture, name in listed.exclude(picture=None).values_list("picture__name", "name"):
            places[picture].append(name)
    for place, text in _texts(challenge):
        for name in _names_in_text(text):
            places[name].append(place)
    return dict(places)


def _texts(challenge: Challenge) -> Iterator[tuple[str, str]]:
    yield "the description", challenge.description
    yield "the rules", challenge.rules
    for page in challenge.pages.all():
        yield f"the page {page.title}", page.text
    for task in challenge.tasks.all():
        yield f"the task {task.title}", task.description
    for announcement in Announcement.objects.filter(challenge=challenge):
        yield f"the announcement {announcement.title}", announcement.text


def _names_in_text(text: str) -> set[str]:
    if "![" not in text:
        return set()
    inline_tokens = (child for token in _PARSER.parse(text) for child in token.children or ())
    return {
        name
        for token in inline_tokens
        if token.type == "image" and (name := name_in(str(token.attrs["src"])))
    }
