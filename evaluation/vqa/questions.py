"""Reads questions and answers, of a truth or a run, from any of their layouts."""

import hashlib
import json
import string
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Self

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.contract import Case, Problem
from evaluation.intake.tables import DataFile, cell_text, heading
from evaluation.vqa import columns
from evaluation.vqa.normalizing import folded

_MISSPELT = {"anaotomical_identification": "anatomical_identification"}  # In AMOS-MM itself.
_LETTERS = string.ascii_uppercase
_COLUMN_LETTERS = "abcdefghij"
_OPTION_COLUMNS = [f"{letter}|option_{letter}" for letter in _COLUMN_LETTERS]
_ID = "id|question_id|qid"
_SUBMISSION_ID = f"{_ID}|questionid|index"  # VLMEvalKit and pandas call it `index`.
_SUBMISSION_COLUMNS = [_SUBMISSION_ID, columns.ANY_ANSWER]


@dataclass(frozen=True)
class Question:
    """As a file has it. A run may give nothing but the id and the answer."""

    id: str
    scan: str = ""
    text: str = ""
    options: dict[str, str] = field(default_factory=dict)
    scope: str = ""
    answer: str = ""
    reasoning: str = ""
    place: str = ""

    def case(self) -> Case:
        texts = (self.text, *(f"{letter} {text}" for letter, text in sorted(self.options.items())))
        asked = "\n".join(" ".join(text.casefold().split()).rstrip(".?") for text in texts)
        return Case(
            id=self.id,
            unit=self.scan,
            groups={"scope": self.scope} if self.scope else {},
            details={"question": self.text, "options": dict(self.options)},
            identity=hashlib.sha256(asked.encode()).hexdigest()[:16],
        )

    @classmethod
    def of(cls, case: Case) -> Self:
        details: Any = case.details
        return cls(case.id, case.unit, details["question"], details["options"], case.groups.get("scope", ""))


@dataclass(frozen=True)
class Questions:
    """`by_scan` has the entries of the data set's layout, where an id is only a position."""

    flat: list[Question] = field(default_factory=list)
    by_scan: list[list[Question]] = field(default_factory=list)
    list_name: str | None = None
    ids_are_row_labels: bool = False  # They come from a column `index`, which may only count the rows.
    warnings: list[Problem] = field(default_factory=list)

    def all(self) -> list[Question]:
        return [*self.flat, *(question for entry in self.by_scan for question in entry)]


def read_questions(file: DataFile, list_name: str | None, *, truth: bool) -> Questions:
    """Read the data set's layout, an object of answers by id, or a table."""
    if found := amos_mm.entries(file, list_name, exact=truth):
        return _by_scan(file, found[1], found[0], truth)
    document = file.document
    required = [_ID, "answer"] if truth else _SUBMISSION_COLUMNS
    if isinstance(document, dict) and _is_mapping(document) and not file.is_json_table(required):
        pairs = document.items()
        return Questions(
            [
                Question(cell_text(id_), answer=cell_text(each), place=f"the key {id_[:50]}")
                for id_, each in pairs
            ]
        )
    return Questions(_ground_truth_table(file)) if truth else _submission_table(file)


def _is_mapping(document: dict[str, Any]) -> bool:
    """`{id: answer}`, rather than one row, or a key around a list of rows."""
    inner = (item for value in document.values() for item in (value if isinstance(value, list) else [value]))
    return not (
        {*map(heading, document)} & {*_ID.split("|")} or any(isinstance(each, dict) for each in inner)
    )


def _by_scan(
    file: DataFile, entries: list[tuple[str, dict[str, Any]]], list_name: str | None, truth: bool
) -> Questions:
    listed = []
    for scan, labels in entries:
        if not isinstance(items := labels.get("qa") or [], list):
            raise file.fault(f"has no list under qa for {scan}", "layout")
        listed.append((scan, [amos_mm.keyed(file, item, f"a question of {scan}") for item in items]))
    keys = [] if truth else [*dict.fromkeys(key for _, items in listed for item in items for key in item)]
    answer_key, warnings = columns.choose_answer_column(file, keys)
    by_scan = [
        [
            Question(
                id=f"{scan}-q{number}",
                scan=scan,
                text=cell_text(item.get("question")),
                options=_options(file, item.get("options"), f"{scan}, question {number}"),
                scope=_scope(item.get("type")),
                answer=cell_text(item.get(answer_key)),
                reasoning=cell_text(item.get("reasoning")),
                place=f"question {number} of {scan}",
            )
            for number, item in enumerate(items, 1)
        ]
        for scan, items in listed
    ]
    return Questions(by_scan=by_scan, list_name=list_name, warnings=warnings)


def _submission_table(file: DataFile) -> Questions:
    names = file.headings(_SUBMISSION_COLUMNS)
    answer_column, warnings = columns.choose_answer_column(file, names)
    # Options begin with A and B. A lone column such as `i` is something else.
    lettered = [*takewhile(lambda column: not set(column.split("|")).isdisjoint(names), _OPTION_COLUMNS)]
    optional = ["question", "options|choices", *(lettered if len(lettered) > 1 else [])]
    rows = file.rows([_SUBMISSION_ID, answer_column], optional)
    questions, unchecked = [], []
    for place, row in rows:
        options: dict[str, str] | None
        options = {letter.upper(): row[letter] for letter in _COLUMN_LETTERS if row.get(letter)}
        if row["options"]:
            options = columns.options_in_cell(row["options"])
            if options is None:
                unchecked.append(place)
        questions.append(
            Question(
                row["id"], text=row["question"], options=options or {}, answer=row[answer_column], place=place
            )
        )
    if unchecked:
        message = (
            f"{file.name} has options that cannot be read, at {wording.listing(unchecked, 5)}. They are not "
            "checked, so make sure that your letters are the starter kit's."
        )
        warnings.append(Problem.warning("unchecked-options", message, file=file.name))
    if answer_column == "answer":
        warnings += columns.warn_of_other_choices(file, names, _SUBMISSION_ID)
    by_index = set(names).isdisjoint(_SUBMISSION_ID.split("|")[:-1])
    return Questions(questions, ids_are_row_labels=by_index, warnings=warnings)


def _ground_truth_table(file: DataFile) -> list[Question]:
    more = ["question", "scope|type", "scan|case|image", "reasoning", "options", *_OPTION_COLUMNS]
    found = []
    for place, row in file.rows([_ID, "answer"], more):
        given: Any = {letter: row[letter] for letter in _COLUMN_LETTERS if row[letter]}
        try:
            given = json.loads(row["options"]) if row["options"] else given
        except (ValueError, RecursionError):
            raise file.fault(
                f"{place} has options that are not JSON. Use the columns A, B, C and so on"
            ) from None
        scan, options = amos_mm.scan_id(row["scan"]), _options(file, given, place)
        found.append(
            Question(
                row["id"],
                scan,
                row["question"],
                options,
                _scope(row["scope"]),
                row["answer"],
                row["reasoning"],
                place,
            )
        )
    return found


def _options(file: DataFile, given: Any, place: str) -> dict[str, str]:
    if isinstance(given, list) and len(given) <= len(_LETTERS):
        given = dict(zip(_LETTERS, given, strict=False))
    options = {
        key.upper(): cell_text(text)
        for key, text in amos_mm.keyed(file, given or None, f"the options of {place}").items()
    }
    if strange := [key for key in options if len(key) != 1 or key not in _LETTERS]:
        raise file.fault(
            f"has the option {strange[0][:20]!r} in {place}. Name options by single letters", "layout"
        )
    return options


def _scope(text: Any) -> str:
    scope = heading(folded(cell_text(text)).rstrip("."))
    return _MISSPELT.get(scope, scope)
