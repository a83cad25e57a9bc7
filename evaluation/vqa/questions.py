"""Read the questions and answers of a ground truth or a submission, from any of the supported layouts."""

import hashlib
import json
import string
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.contract import Case, Problem
from evaluation.intake.tables import DataFile, cell_text, heading
from evaluation.vqa import columns
from evaluation.vqa.normalizing import fold_unicode

_MISSPELT = {"anaotomical_identification": "anatomical_identification"}  # In AMOS-MM itself.
_LETTERS = string.ascii_uppercase
_COLUMN_LETTERS = "abcdefghij"
_OPTION_COLUMNS = [f"{letter}|option_{letter}" for letter in _COLUMN_LETTERS]
_ID = "id|question_id|qid"
_SUBMISSION_ID = f"{_ID}|questionid|index"  # VLMEvalKit and pandas call it `index`.
_SUBMISSION_COLUMNS = [_SUBMISSION_ID, columns.ANY_ANSWER]


@dataclass(frozen=True)
class Question:
    """One question and its answer, as a file gives them. A submission may give only the id and the answer."""

    id: str
    scan: str = ""
    text: str = ""
    options: dict[str, str] = field(default_factory=dict)
    scope: str = ""
    answer: str = ""
    reasoning: str = ""
    place: str = ""  # Where it is in the file, for messages.

    def case(self) -> Case:
        """Build the description of this question that participants may see, which leaves out its answer."""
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
        """Rebuild a question, without its answer, from the description that participants get."""
        details: Any = case.details
        return cls(case.id, case.unit, details["question"], details["options"], case.groups.get("scope", ""))


@dataclass(frozen=True)
class QuestionFile:
    """The questions and answers in one file: as one list in `flat`, or as a list for each scan in `by_scan`.

    `by_scan` is for files of the AMOS-MM data set, where a question's id comes from its position in its
    scan's list.
    """

    flat: list[Question] = field(default_factory=list)
    by_scan: list[list[Question]] = field(default_factory=list)
    list_name: str | None = None
    ids_are_row_labels: bool = False  # They come from a column `index`, which may only count the rows.
    warnings: list[Problem] = field(default_factory=list)

    def all(self) -> list[Question]:
        return [*self.flat, *(question for entry in self.by_scan for question in entry)]


def write_questions(cases: Iterable[Case], folder: Path) -> None:
    """Write `questions.json`, which has these cases' questions without their answers."""
    rows = [
        {
            "id": question.id,
            "scan": question.scan,
            "scope": question.scope,
            "question": question.text,
            "options": question.options,
        }
        for question in map(Question.of, cases)
    ]
    (folder / "questions.json").write_text(json.dumps(rows, indent=1, ensure_ascii=False), "utf-8")


def read_questions(file: DataFile, list_name: str | None, *, is_ground_truth: bool) -> QuestionFile:
    """Read questions from the AMOS-MM layout, a JSON object of answers by id, or a table."""
    if scan_list := amos_mm.read_scan_list(file, list_name, exact=is_ground_truth):
        return _by_scan(file, scan_list.scans, scan_list.name, is_ground_truth)
    document = file.document
    required = [_ID, "answer"] if is_ground_truth else _SUBMISSION_COLUMNS
    if isinstance(document, dict) and _is_mapping(document) and not file.is_json_table(required):
        pairs = document.items()
        return QuestionFile(
            [
                Question(cell_text(id_), answer=cell_text(value), place=f"the key {id_[:50]}")
                for id_, value in pairs
            ]
        )
    return QuestionFile(_ground_truth_table(file)) if is_ground_truth else _submission_table(file)


def _is_mapping(document: dict[str, object]) -> bool:
    """Return whether a JSON object maps ids to answers, and is not a single row or a wrapper around rows."""
    inner = (item for value in document.values() for item in (value if isinstance(value, list) else [value]))
    return not (
        {*map(heading, document)} & {*_ID.split("|")} or any(isinstance(value, dict) for value in inner)
    )


def _by_scan(
    file: DataFile, entries: list[tuple[str, dict[str, object]]], list_name: str | None, is_ground_truth: bool
) -> QuestionFile:
    listed = []
    for scan, labels in entries:
        items = labels.get("qa") or []
        if not isinstance(items, list):
            raise file.fault(f"has no list under qa for {scan}", "layout")
        listed.append((scan, [amos_mm.read_object(file, item, f"a question of {scan}") for item in items]))
    keys: list[str] = []
    if not is_ground_truth:
        all_items = (item for _, items in listed for item in items)
        keys = list(dict.fromkeys(key for item in all_items for key in item))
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
    return QuestionFile(by_scan=by_scan, list_name=list_name, warnings=warnings)


def _submission_table(file: DataFile) -> QuestionFile:
    names = file.headings(_SUBMISSION_COLUMNS)
    answer_column, warnings = columns.choose_answer_column(file, names)
    # Options begin with A and B. A lone column such as `i` is something else.
    lettered = [*takewhile(lambda column: not set(column.split("|")).isdisjoint(names), _OPTION_COLUMNS)]
    optional = ["question", "options|choices", *(lettered if len(lettered) > 1 else [])]
    rows = file.rows([_SUBMISSION_ID, answer_column], optional)
    questions = []
    unchecked = []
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
            f"{file.name} has multiple-choice options that cannot be read, at "
            f"{wording.listing(unchecked, 5)}. Their order is not checked, so make sure that your answer "
            "letters refer to the options as the starter kit lists them."
        )
        warnings.append(Problem.warning("unchecked-options", message, file=file.name))
    if answer_column == "answer":
        warnings += columns.warn_of_other_choices(file, names, _SUBMISSION_ID)
    by_index = set(names).isdisjoint(_SUBMISSION_ID.split("|")[:-1])
    return QuestionFile(questions, ids_are_row_labels=by_index, warnings=warnings)


def _ground_truth_table(file: DataFile) -> list[Question]:
    optional = ["question", "scope|type", "scan|case|image", "reasoning", "options", *_OPTION_COLUMNS]
    questions = []
    for place, row in file.rows([_ID, "answer"], optional):
        raw_options: object = {letter: row[letter] for letter in _COLUMN_LETTERS if row[letter]}
        try:
            raw_options = json.loads(row["options"]) if row["options"] else raw_options
        except (ValueError, RecursionError):
            raise file.fault(
                f"{place} has options that are not JSON. Use the columns A, B, C and so on"
            ) from None
        scan, options = amos_mm.scan_id(row["scan"]), _options(file, raw_options, place)
        questions.append(
            Question(
                id=row["id"],
                scan=scan,
                text=row["question"],
                options=options,
                scope=_scope(row["scope"]),
                answer=row["answer"],
                reasoning=row["reasoning"],
                place=place,
            )
        )
    return questions


def _options(file: DataFile, raw_options: object, place: str) -> dict[str, str]:
    if isinstance(raw_options, list) and len(raw_options) <= len(_LETTERS):
        raw_options = dict(zip(_LETTERS, raw_options, strict=False))
    options = {
        key.upper(): cell_text(text)
        for key, text in amos_mm.read_object(file, raw_options or None, f"the options of {place}").items()
    }
    if invalid := [key for key in options if len(key) != 1 or key not in _LETTERS]:
        raise file.fault(
            f"has the option {invalid[0][:20]!r} in {place}. Name options by single letters", "layout"
        )
    return options


def _scope(text: object) -> str:
    scope = heading(fold_unicode(cell_text(text)).rstrip("."))
    return _MISSPELT.get(scope, scope)
