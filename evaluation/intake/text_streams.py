"""Read a text file of any length record by record, in constant memory."""

import codecs
import csv
import json
import re
from collections.abc import Iterator

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import damaged

HEAD_BYTES = 8192
CHUNK_BYTES = 2**18
MAX_RECORD_LENGTH = 10**6


def read_head(bundle: Bundle, name: str) -> str:
    """Read the first 8 kB of a file as text, to recognize its format."""
    with bundle.open(name) as stream:
        data = stream.read(HEAD_BYTES)
    return data.decode(json.detect_encoding(data), "replace")


def read_records(bundle: Bundle, name: str, end: re.Pattern[str]) -> Iterator[str]:
    """Yield the pieces of a text file, cutting after each match of the pattern `end`, such as a line break.

    A piece that is too long is skipped. After the last piece, raise IntakeError if any was skipped or if the
    file holds binary data.
    """
    damage = None
    rest = ""
    for chunk in _chunks(bundle, name):
        text = rest + chunk
        start = 0
        for match in end.finditer(text):
            yield text[start : match.end()]
            start = match.end()
        rest = text[start:]
        if len(rest) > MAX_RECORD_LENGTH:
            damage = f"one record is longer than {wording.size(MAX_RECORD_LENGTH)}"
            rest = ""
        if "\0" in chunk:
            damage = "part of it is not text"
    yield rest
    if damage:
        raise damaged(name, damage)


def csv_cells(record: str) -> list[str]:
    """Split one CSV row into its cells. Raise ValueError if the row is incomplete."""
    try:
        return next(csv.reader([record], strict=True))
    except csv.Error as error:
        raise ValueError(error) from error


def _chunks(bundle: Bundle, name: str) -> Iterator[str]:
    with bundle.open(name) as stream:
        data = stream.read(CHUNK_BYTES)
        decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
        while data:
            yield decoder.decode(data)
            data = stream.read(CHUNK_BYTES)
