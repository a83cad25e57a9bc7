"""Try the ways to read a choice, from the most explicit to the least."""

import re
from collections.abc import Mapping

from evaluation.model_output import final_answer, tagged_answer
from evaluation.vqa.choices.markup import plain_text
from evaluation.vqa.choices.options import UNREADABLE, Options, Reading
from evaluation.vqa.choices.sentences import read_sentences
from evaluation.vqa.choices.statements import read_last_statement, read_unmarked
from evaluation.vqa.normalizing import listed
from evaluation.vqa.run_on import listed_options, split_at_questions

MAX_RESTATED_QUESTIONS = 5
_FINAL_ANSWER = re.compile(r"\bfinal answer\b", re.IGNORECASE)


def read_choice(answer: str, options: Mapping[str, str]) -> str | None:
    """Return the chosen letter, or None. `options` has each option's text under its capital letter."""
    if answer in options:
        return answer
    items = listed(answer) if answer.startswith("[") else None
    if items and len(items) == 1:
        answer = items[0]
    known = Options(options)
    reading = known.read_whole(answer) if answer in options.values() else None  # It may look like markup.
    reading = reading or _read_first_answer(final_answer(answer), known)
    return reading.letter if reading else None


def _read_first_answer(answer: str, options: Options) -> Reading | None:
    """Read the answer to our question, and not to one that the model went on to ask itself."""
    passages = split_at_questions(answer)
    for number, passage in enumerate(passages[:MAX_RESTATED_QUESTIONS]):
        if number and _lists_other_options(passage, options):
            return UNREADABLE
        if reading := _read_passage(passage, options):
            following = passages[number + 1] if number + 1 < len(passages) else ""
            return UNREADABLE if _may_correct(following, reading, options) else reading
    return None


def _read_passage(passage: str, options: Options) -> Reading | None:
    has_comparisons = any(text.startswith(">") for text in options.texts.values())
    text = plain_text(tagged_answer(passage), has_quotes=not has_comparisons)
    return (
        options.read_whole(text)
        or read_last_statement(text, options)
        or read_unmarked(text, options)
        or read_sentences(text, options)
    )


def _lists_other_options(passage: str, options: Options) -> bool:
    """Tell a new question from ours, which a model may repeat before it answers."""
    items = listed_options(passage)
    own = [letter for letter, text in items.items() if options.begins_with_own_text(letter, text)]
    return 2 * len(own) <= len(items) and bool(items)


def _may_correct(following: str, reading: Reading, options: Options) -> bool:
    """Tell whether the next question may be a step of reasoning that leads to another final answer."""
    if not _FINAL_ANSWER.search(following) or _lists_other_options(following, options):
        return False
    return _read_passage(following, options) not in (None, reading)
