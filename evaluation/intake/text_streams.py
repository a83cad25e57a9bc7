"""Reads a text of any length record by record, in level memory."""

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
LONGEST_RECORD = 10**6


def read_head(bundle: Bundle, name: str) -> str:
    with bundle.open(name) as stream:
        data = stream.read(HEAD_BYTES)
    return data.decode(json.detect_encoding(data), "replace")


def read_records(bundle: Bundle, name: str, end: re.Pattern[str]) -> Iterator[str]:
    """The text, cut after each match of `end`, and lastly whatever follows the last match.

    What cannot be a record is passed over, and raises IntakeError once all the rest has been given.
    """
    fault, rest = None, ""
    for chunk in _chunks(bundle, name):
        text, start = rest + chunk, 0
        for match in end.finditer(text):
            yield text[start : (start := match.end())]
        if len(rest := text[start:]) > LONGEST_RECORD:
            fault, rest = f"one record is longer than {wording.size(LONGEST_RECORD)}", ""
        if "\0" in chunk:
            fault = "part of it is not text"
    yield rest
    if fault:
        raise damaged(name, fault)


def csv_cells(record: str) -> list[str]:
    """Raises ValueError unless it is a whole row."""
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
