"""Match the rows of a submission to the cases by their ids, and take apart the ids of a long table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from evaluation import wording
from evaluation.classification.settings import MAX_CLASSES
from evaluation.classification.tables.cells import cell_fault, is_number
from evaluation.contract import Problem
from evaluation.intake.columns import Columns
from evaluation.intake.text_arrays import Indices, Texts, as_bytes, decode, distinct, encode, rearrangement

_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|dcm|nii|nii\.gz|mha|mhd|nrrd|svs|npy)$")
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+|,0{1,2})?")
_ROUNDED = re.compile(r"[0-9][.,][0-9]+e\+[0-9]+", re.IGNORECASE)


def match_rows(
    table: Columns,
    column: str,
    wanted: Texts,
    *,
    unscored: Collection[str],
    allow_missing: bool = False,
    allow_unknown: bool = False,
) -> tuple[Indices, list[Problem]]:
    """Return the row of each wanted id, and the errors if an id is missing, repeated or unknown.

    Rows for the `unscored` ids are allowed, and are not used. With `allow_missing`, an id without a row is
    no error, and gets the row -1. With `allow_unknown`, rows for any other ids are not used either.
    """
    if (order := rearrangement(table.cells[column], wanted)) is not None:
        return order, []
    if (is_empty := table.cells[column] == b"").any():
        raise cell_fault(table, column, is_empty, "missing-id", "names no case. Give every row its id")
    given, known = decode(table.cells[column]), [*decode(wanted), *unscored]
    cases = _find_cases(given, known)
    counts = np.bincount(cases[cases >= 0], minlength=len(known))[: len(wanted)]
    faults = {}
    if not allow_unknown and (unknown := np.flatnonzero(cases < 0).tolist()):
        listed = wording.listing((f"“{given[row][:100]}” ({table.place(row)})" for row in unknown), 5)
        fix = "Use the ids of the sample submission"
        if any(_ROUNDED.fullmatch(given[row]) for row in unknown):
            fix = "A spreadsheet seems to have rounded them. Format the column as text, and fill it again"
        faults["unknown-id"] = (
            f"has {wording.count(len(unknown), 'id')} that this task lacks: {listed}. {fix}"
        )
    if repeated := np.flatnonzero(counts > 1).tolist():
        places = wording.listing(map(table.place, np.flatnonzero(cases == repeated[0]).tolist()), 3)
        listed = wording.listing(
            [f"{known[repeated[0]]} ({places})", *(known[case] for case in repeated[1:])], 5
        )
        faults["repeated-id"] = (
            f"repeats {wording.count(len(repeated), 'id')}: {listed}. Keep one row for each"
        )
    if not allow_missing and (missing := np.flatnonzero(counts == 0).tolist()):
        listed = wording.listing((known[case] for case in missing), 5)
        faults["missing-id"] = (
            f"has no row for {wording.count(len(missing), 'id')}: {listed}. Add a row for each"
        )
    row_of_case = np.full(len(known) + 1, -1, np.intp)
    row_of_case[cases] = np.arange(len(given))
    problems = [Problem.unreadable(table.fault(code, fault)) for code, fault in faults.items()]
    return row_of_case[: len(wanted)], problems


def long_ids(ids: Texts, classes: Sequence[str]) -> Texts:
    """Return the ids of a long table's rows: `case_class` for each case, and within it for each class."""
    return np.strings.add(ids[:, None], encode([f"_{name}" for name in classes])).ravel()


def split_long_ids(table: Columns, column: str, classes: Sequence[str]) -> tuple[Texts, Indices]:
    """Return the case and the index of the class that each id of a long table names."""
    texts = table.cells[column]
    class_of_row, lengths = np.full(len(texts), -1), np.strings.str_len(texts)
    suffixes = [f"_{name}".encode() for name in classes]
    for index in sorted(range(len(classes)), key=lambda index: len(suffixes[index])):  # The longest wins.
        class_of_row[np.strings.endswith(texts, suffixes[index])] = index
    lengths -= np.array(list(map(len, suffixes)))[class_of_row]
    if (is_wrong := (class_of_row < 0) | (lengths < 1)).any():
        problem = (
            f"is not a case followed by _ and one of the classes {wording.listing(classes)}. Correct the id, "
            "or the setting classes"
        )
        raise cell_fault(table, column, is_wrong, "unknown-label", problem)
    width = int(lengths.max())
    stems = texts.astype(f"S{width}")
    as_bytes(stems)[...] *= np.arange(width) < lengths[:, None]
    return stems, class_of_row


def classes_in_ids(texts: Texts) -> list[str]:
    """Return the classes if the ids look like `case_class`, with the same classes for every case."""
    first = bytes(texts[0])
    for cut in reversed([match.end() for match in re.finditer(b"_", first)][-5:]):
        of_case = texts[np.strings.startswith(texts, first[:cut])]
        if len(of_case) > 2 * MAX_CLASSES:
            break
        classes = sorted({text[cut:].decode() for text in of_case.tolist()})
        if 1 < len(classes) <= MAX_CLASSES and not all(map(is_number, classes)):
            ids = distinct(texts)[0]
            counts = [np.strings.endswith(ids, f"_{name}".encode()).sum() for name in classes]
            if min(counts) >= max(2, len(ids) / len(classes)):
                return classes
    return []


def _find_cases(given: Sequence[str], known: Sequence[str]) -> Indices:
    """Return the index of each given id among the known ones, or -1.

    An id that is not known as it stands matches the known id with the same `_plain_form`, if there is just
    one.
    """
    places = dict(zip(known, range(len(known)), strict=True))
    cases = np.array([places.get(id_, -1) for id_ in given], np.intp)
    if unmatched := np.flatnonzero(cases < 0).tolist():
        forms = list(map(_plain_form, known))
        counts = Counter(forms)
        places = {form: place for place, form in enumerate(forms) if counts[form] == 1}
        cases[unmatched] = [places.get(_plain_form(given[row]), -1) for row in unmatched]
    return cases


def _plain_form(id_: str) -> str:
    """Remove what programs add to an id or take from it: letter case, an extension, or a number's zeros."""
    text = _EXTENSION.sub("", unicodedata.normalize("NFKC", id_).casefold().replace("\\", "/"))
    number = _WHOLE_NUMBER.fullmatch(text) if len(text) < 40 else None
    return number[1] if number else text
