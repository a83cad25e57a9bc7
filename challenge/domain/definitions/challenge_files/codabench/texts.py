"""Read a bundle's pages and terms as Markdown, with the pictures that they show."""

import posixpath
import re
from urllib.parse import unquote

from markdown_it import MarkdownIt

from challenge.domain.challenges import picture_uses
from challenge.domain.definitions.challenge_files.codabench import html
from challenge.domain.definitions.challenge_files.codabench.data import BundleData
from challenge.domain.errors import Refused
from evaluation import wording
from evaluation.intake import IntakeError

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


class Texts:
    """Reads texts, and collects their pictures. What is lost is added to `left_out`."""

    def __init__(self, data: BundleData, left_out: list[str]) -> None:
        self.pictures: list[str] = []
        self._data, self._left_out = data, left_out

    def read(self, path: str) -> str:
        self._data.require_public(path)
        is_html = path.casefold().endswith((".html", ".htm"))
        written = self._data.source.text(path)
        # Codabench renders every page as Markdown, so a file named .html need not have any tags.
        text, dropped = html.to_markdown(written, is_html=is_html and bool(re.search(r"</\w+>", written)))
        if dropped:
            self._left_out.append(f"the HTML elements {wording.listing(sorted(dropped))} in {path}.")
        tokens = (child for token in _PARSER.parse(text) for child in token.children or ())
        sources = dict.fromkeys(str(token.attrs["src"]) for token in tokens if token.type == "image")
        if remote := [source for source in sources if picture_uses.name_in(source) is None]:
            self._left_out.append(
                f"{wording.count(len(remote), 'picture')} in {path} from outside the bundle. This site loads "
                "nothing from other hosts, so upload each, and give its file's name in the text."
            )
        for source in (source for source in sources if source not in remote):
            name = posixpath.join(posixpath.dirname(path), unquote(re.split("[?#]", source)[0]))
            if (name := posixpath.normpath(name)) not in self.pictures and self.add_picture(name):
                self.pictures.append(name)
        return text

    def add_picture(self, path: str) -> bool:
        """Add a picture to the import's files, and return whether that was possible."""
        try:
            self._data.require_public(path)
            self._data.source.add_picture(path)
        except (IntakeError, Refused) as error:
            self._left_out.append(f"the picture {path}. {error}")
            return False
        return True
