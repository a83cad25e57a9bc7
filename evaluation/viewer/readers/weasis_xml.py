"""Parse Weasis's XML, plain or gzipped, with size limits. One document holds the graphics of one image."""

import zlib
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException  # type: ignore[import-untyped]
from defusedxml.ElementTree import DefusedXMLParser  # type: ignore[import-untyped]

from evaluation import wording
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import cut_off, damaged, report_damage
from evaluation.intake.text import decode

DESCRIPTION = "Weasis's graphics"
MAX_BYTES = 4 * 10**6
MAX_ELEMENTS = 50_000
MAX_DEPTH = 16
_GZIP = 16 + zlib.MAX_WBITS


def parse(data: bytes, name: str, files: Bundle | None = None) -> Element:
    """Parse an XML annotation file from the Weasis viewer.

    If its encoding is not Unicode, record a note about that on the submission (`files`).
    """
    # Given text, the parser ignores the declared encoding, which an editor leaves stale.
    text = decode(data, name, files).lstrip()
    parser = DefusedXMLParser(target=_LimitedTreeBuilder(name), forbid_dtd=True)
    try:
        parser.feed(text)
        root: Element = parser.close()
    except DefusedXmlException as error:
        raise damaged(name, "it declares a document type or entities, which Weasis never does") from error
    except ParseError as error:
        raise damaged(name, error) from error
    return root


def gunzip(data: bytes, name: str) -> bytes:
    """Decompress gzip data up to the size limit. Trailing bytes are ignored, since DICOM pads values."""
    inflater = zlib.decompressobj(_GZIP)
    with report_damage(name):
        plain = inflater.decompress(data, MAX_BYTES + 1)
    if len(plain) > MAX_BYTES:
        raise _too_large(name, wording.size(MAX_BYTES))
    if not inflater.eof:
        raise cut_off(name)
    return plain


class _LimitedTreeBuilder(TreeBuilder):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._count, self._depth = name, 0, 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._count += 1
        self._depth += 1
        if self._count > MAX_ELEMENTS:
            raise _too_large(self._name, f"{MAX_ELEMENTS:,} elements")
        if self._depth > MAX_DEPTH:
            raise _too_large(self._name, f"{MAX_DEPTH} levels of elements")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def _too_large(name: str, limit: str) -> IntakeError:
    return IntakeError("too-large", f"{name} has more than {limit}, the limit for {DESCRIPTION}.", name)
