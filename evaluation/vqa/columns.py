"""Decide which column of a submission holds the model's answers, and read its column of options."""

import ast
import json
import re
import string
from collections.abc import Sequence
from contextlib import suppress

from evaluation import wording
from evaluation.contract import Problem
from evaluation.intake import IntakeError
from evaluation.intake.tables import DataFile, cell_text
from evaluation.vqa.run_on import listed_options

MAX_OPTIONS_LENGTH = 20_000
MAX_OTHER_COLUMNS = 20


def _joined(firsts: str, seconds: str) -> list[str]:
    return [f"{first}_{second}" for first in firsts.split() for second in seconds.split()]


# Names for a model's answer, first as a program extracted it, and then as the model wrote it.
_EXTRACTED = [
    *("pred", "preds", "predict", "predicted", "predictions", "filtered_resps"),
    *_joined("pred predicted parsed extracted model final", "pred prediction choice option letter label"),
    *_joined("pred predicted parsed extracted model llm vlm my our", "answer ans"),
]
_RAW_OUTPUT = [
    *("response", "responses", "resps", "output", "outputs", "completion", "generation", "reply"),
    *_joined("model llm vlm raw full generated", "response output completion prediction"),
    *_joined("generated response output pred predicted prediction", "text"),
    "generated_answer",
]
_PLAIN = ["answer", "answers"]
ANY_ANSWER = "|".join(["prediction", *_EXTRACTED, *_RAW_OUTPUT, *_PLAIN, "text"])

# LLaVA calls its output `text`. Other files call the question so, and lack LLaVA's other keys.
_BESIDE_LLAVAS_TEXT = {"prompt", "answer_id", "model_id"}
_NOT_A_MODELS_CHOICE = re.compile(
    r"(?:option_)?[a-j]|(?:.*_)?"
    r"(?:gt|gold|truth|true|correct|expected|ideal|reference|ref|key|label|target|solution)(?:_.*)?"
)
# A model's name and then a word for its output, as in `llava_response`.
_NAMED_OUTPUT = re.compile(r"[\w.]{1,60}_(?:pred|prediction|response|output|completion)")
_CHOICE = re.compile(r"\(?[A-J](?:[.):].*)?|.*(?i:\banswer(?: is|:))[ :*(]{1,5}[A-J]\b.*", re.DOTALL)


def choose_answer_column(file: DataFile, names: Sequence[str]) -> tuple[str, list[Problem]]:
    """Choose the column of a submission that is scored, with a warning if another could have been meant.

    Evaluation tools keep the answer key under `answer`, beside the model's output. So `answer` is scored only
    if no column is named like a model's output.
    """
    if "prediction" in names:
        return "prediction", []
    raw_output = [*_RAW_OUTPUT, "text"] if _BESIDE_LLAVAS_TEXT.intersection(names) else _RAW_OUTPUT
    raw_output = [*raw_output, *filter(_is_named_output, names)]
    groups = [
        [name for name in names if name in group] for group in (_EXTRACTED, raw_output, _PLAIN, ["text"])
    ]
    chosen, *rivals = next((group for group in groups if group), ["answer"])
    if rivals and chosen not in _PLAIN:
        raise file.fault(
            f"has answers under both {chosen} and {rivals[0]}. Rename the column to be scored to prediction",
            "columns",
        )
    if chosen in _PLAIN:
        return min([chosen, *rivals]), []
    ignored = [name for group in groups[:3] for name in group if name != chosen]
    message = (
        f"{file.name} is scored on the column {chosen}, and not on {wording.listing(ignored)}. To have "
        "another column scored, name it prediction."
    )
    return chosen, [Problem.warning("answer-column", message, file=file.name)] if ignored else []


def _is_named_output(name: str) -> bool:
    is_key = _NOT_A_MODELS_CHOICE.fullmatch(name[:100])
    return bool(_NAMED_OUTPUT.fullmatch(name)) and name not in _EXTRACTED and not is_key


def warn_of_other_choices(file: DataFile, names: Sequence[str], id_column: str) -> list[Problem]:
    """Warn if another column also holds choice letters, since the scored column `answer` may be the key."""
    known = {"", "answer", "question", "options", "choices", *id_column.split("|")}
    others = [
        name
        for name in names
        if name not in known and "|" not in name and not _NOT_A_MODELS_CHOICE.fullmatch(name[:100])
    ][:MAX_OTHER_COLUMNS]
    if not others:
        return []
    try:
        rows = file.rows([id_column, "answer"], others)
    except IntakeError:  # A damaged cell or a repeated name does no harm in a column that is not scored.
        return []
    lettered = [
        name[:40]
        for name in others
        if 2 * sum(bool(_CHOICE.fullmatch(row[name])) for _, row in rows) > len(rows)
    ]
    message = (
        f"{file.name} is scored on the column answer, but also has choices under "
        f"{wording.listing(lettered)}. If that column holds the correct answers and not your model's, name "
        "your model's column prediction."
    )
    return [Problem.warning("answer-column", message, file=file.name)] if lettered else []


def options_in_cell(cell: str) -> dict[str, str] | None:
    """Read a question's options from a cell with JSON, Python notation or `A. … B. …`, or return None."""
    value = _parse_cell(cell) if len(cell) <= MAX_OPTIONS_LENGTH else None
    if value in ([], {}):
        return {}
    if isinstance(value, list) and len(value) <= len(string.ascii_uppercase):
        value = dict(zip(string.ascii_uppercase, value, strict=False))
    if not isinstance(value, dict):
        return listed_options(cell) or None
    if len(value) < 2 or not all(isinstance(text, str | int | float | None) for text in value.values()):
        return None
    options = {str(letter).upper(): cell_text(text) for letter, text in value.items()}
    return options if set(options) <= set(string.ascii_uppercase) else None


def _parse_cell(cell: str) -> object:
    """Parse a cell that holds JSON, or a list or dict as pandas writes it into a CSV file.

    Otherwise return None.
    """
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    return None
