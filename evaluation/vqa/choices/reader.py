"""Read the chosen option from a model's answer, trying the most explicit forms first."""

import re
from collections.abc import Mapping

from evaluation.common.model_output import final_answer, tagged_answer
from evaluation.vqa.choices.markup import plain_text
from evaluation.vqa.choices.options import UNREADABLE, Choice, Options
from evaluation.vqa.choices.phrases import RETRACTION
from evaluation.vqa.choices.sentences import read_sentences
from evaluation.vqa.choices.statements import read_last_statement, read_unmarked
from evaluation.vqa.normalizing import split_list
from evaluation.vqa.run_on import listed_options, split_at_possible_question, split_at_questions

MAX_RESTATED_QUESTIONS = 5
_FINAL_ANSWER = re.compile(r"\bfinal answer\b", re.IGNORECASE)
_REFUSAL = re.compile(r"\bI(?: cannot| can't| am unable|'m unable| do not know| don't know)\b")
_JOINED_TAGS = re.compile(r"</answer>[ ,]{0,3}(or|and|/) {0,3}<answer>", re.IGNORECASE)


def read_choice(answer: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of the option that a model's answer chooses, or None if the choice is unclear.

    `options` has each option's text under its capital letter.
    """
    if answer in options:
        return answer
    items = split_list(answer) if answer.startswith("[") else None
    if items and len(items) == 1:
        answer = items[0]
    known = Options(options)
    # An option's own text is read first, since it may look like markup.
    reading = known.read_whole(answer) if answer in options.values() else None
    reading = reading or _read_first_answer(final_answer(answer), known)
    return reading.letter if reading else None


def _read_first_answer(answer: str, options: Options) -> Choice | None:
    """Parse the multiple-choice option that a model chose, ignoring further questions that it went on to
    invent.
    """
    passages = split_at_questions(answer)
    for number, passage in enumerate(passages[:MAX_RESTATED_QUESTIONS]):
        if number and _lists_other_options(passage, options):
            return UNREADABLE
        if number and _REFUSAL.search(passages[number - 1]) and not listed_options(passage):
            return UNREADABLE  # The model declined our question, and nothing shows that this one is ours.
        if reading := _read_before_run_on(passage, options):
            following = passages[number + 1] if number + 1 < len(passages) else ""
            return UNREADABLE if _may_correct(following, reading, options) else reading
    return None


def _read_before_run_on(passage: str, options: Options) -> Choice | None:
    """Parse the multiple-choice option that a model chose, where its text may go on to a question of its own.

    This handles invented questions that have no label such as `Question:`.
    """
    reading = _read_passage(passage, options)
    opening, rest = split_at_possible_question(passage)
    is_list_number = not any(map(str.isalpha, opening))  # Such as `1.`, which may also be an option's text.
    if not rest or is_list_number or RETRACTION.search(rest):
        return reading
    text = _plain_answer(opening, options)
    first = options.read_whole(text) or read_last_statement(text, options)
    if first in (None, UNREADABLE, reading):
        return reading
    # Without options of its own, the question may be a new one or a step of reasoning.
    return first if _lists_other_options(rest, options) and "?" in rest else UNREADABLE


def _plain_answer(passage: str, options: Options) -> str:
    has_comparisons = any(text.startswith(">") for text in options.texts.values())
    answer = tagged_answer(_JOINED_TAGS.sub(r" \1 ", passage))
    return plain_text(answer, has_quotes=not has_comparisons)


def _read_passage(passage: str, options: Options) -> Choice | None:
    text = _plain_answer(passage, options)
    return (
        options.read_whole(text)
        or read_last_statement(text, options)
        or read_unmarked(text, options)
        or read_sentences(text, options)
    )


def _lists_other_options(passage: str, options: Options) -> bool:
    """Return whether a piece of a model's output lists multiple-choice options other than
    those it was given.
    """
    items = listed_options(passage)
    own = [letter for letter, text in items.items() if options.begins_with_own_text(letter, text)]
    return 2 * len(own) <= len(items) and bool(items)


def _may_correct(following: str, reading: Choice, options: Options) -> bool:
    """Return whether the text after a model's multiple-choice answer goes on to give a different final
    answer.

    Text that lists the options of a new, invented question does not count.
    """
    if not _FINAL_ANSWER.search(following) or _lists_other_options(following, options):
        return False
    return _read_passage(following, options) not in (None, reading)
