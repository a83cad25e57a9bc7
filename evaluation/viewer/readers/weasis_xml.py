"""Parses Weasis's XML, plain or gzipped, within limits. One document holds the graphics of one image."""

import zlib
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException  # type: ignore[import-untyped]
from defusedxml.ElementTree import DefusedXMLParser  # type: ignore[import-untyped]

from evaluation import wording
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import cut_off, damaged, naming_damage
from evaluation.intake.text import decode

WHAT = "Weasis's graphics"
MOST_BYTES = 4 * 10**6
MOST_ELEMENTS = 50_000
DEEPEST = 16
_GZIP = 16 + zlib.MAX_WBITS


def parse(data: bytes, name: str, files: Bundle | None = None) -> Element:
    """Parse a document. If it is not Unicode, `files` gets a note about its encoding."""
    # Given text, the parser ignores the declared encoding, which an editor leaves stale.
    text = decode(data, name, files).lstrip()
    parser = DefusedXMLParser(target=_Counting(name), forbid_dtd=True)
    try:
        parser.feed(text)
        root: Element = parser.close()
    except DefusedXmlException as error:
        raise damaged(name, "it declares a document type or entities, which Weasis never does") from error
    except ParseError as error:
        raise damaged(name, error) from error
    return root


def gunzip(data: bytes, name: str) -> bytes:
    """What follows the stream is ignored: DICOM pads a value to an even length."""
    inflater = zlib.decompressobj(_GZIP)
    with naming_damage(name):
        plain = inflater.decompress(data, MOST_BYTES + 1)
    if len(plain) > MOST_BYTES:
        raise _too_large(name, wording.size(MOST_BYTES))
    if not inflater.eof:
        raise cut_off(name)
    return plain


class _Counting(TreeBuilder):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._count, self._depth = name, 0, 0

    def start(self, tag: Any, attributes: Any, /) -> Element:
        self._count += 1
        self._depth += 1
        if self._count > MOST_ELEMENTS:
            raise _too_large(self._name, f"{MOST_ELEMENTS:,} elements")
        if self._depth > DEEPEST:
            raise _too_large(self._name, f"{DEEPEST} levels of elements")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def _too_large(name: str, limit: str) -> IntakeError:
    return IntakeError("too-large", f"{name} has more than {limit}, the limit for {WHAT}.", name)
