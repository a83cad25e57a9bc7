"""Parse a multiple-choice answer that a model announces, as in `Answer: B`, or gives as its first or last
word.
"""

import re

from evaluation.vqa.choices.options import LETTER, UNREADABLE, Choice, Options
from evaluation.vqa.choices.phrases import DOUBT, REASONS, RETRACTION, sentence_before
from evaluation.vqa.choices.retractions import is_doubted
from evaluation.vqa.choices.sentences import read_sentences
from evaluation.vqa.normalizing import normalize
from evaluation.vqa.run_on import listed_options

MAX_STATEMENT_LENGTH = 600  # Only this many characters of a statement are examined.
MAX_STATEMENTS = 10  # Only this many statements are tried, starting from the last.
_I = re.IGNORECASE
_STATEMENT = re.compile(
    r"""\b
        (?: answer | ans | prediction | conclusion
          | (?:correct|best|right|final|my|selected|chosen)\ (?:option|choice|one|letter)
          | (?:likely|appropriate|accurate|probable)\ (?:option|choice|diagnosis) )\b["']?
        (?: (?:\ (?:to|for)\ (?:the|this|your)\ question | \ here | \ then | \ therefore)?
            \ (?:is|(?:would|should|must|will|seems\ to|appears\ to)\ be)\b[\s:]*
          | \s*[:=–—-]+\s*
          | \s+(?=\(?[A-Z]\)?[.!]?\s*$) )
    | \b(?:option|choice)\s*[:=]\s*
    | \b(?:i|we)(?:'d|'ll|\ would|\ will)?\ (?:choose|chose|select|pick|go\ with|say)\b[\s:]*""",
    _I | re.VERBOSE,
)
_FINAL = re.compile(r"(?<=final )answer|(?<![^\n.] )answer ?:", _I)
_CALLED_RIGHT = re.compile(
    r"(?:(?:option|choice|answer) )?[(\[]?\b(?-i:([A-Z]))\b[)\]]?(?: \([^()]{1,200}\))?"
    r" (?:is|seems|would be) (?:the )?(?:correct|right|best|answer|most (?:likely|appropriate|accurate))"
    rf"(?: (?:answer|option|choice|one|diagnosis|fit|match))?(?= ?(?:$|[.,;:!\n(]|{REASONS}|for|too|also))",
    _I,
)
_HEDGES = re.compile(
    r"(?:(?:most )?(?:likely|probably)|clearly|definitely|therefore|thus|actually|still|indeed)\b[\s,:]*", _I
)
_TURN = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|wait|no|sorry|rather|finally|correction|i mean)\b[\s,:]*)+", _I
)
_IT_IS = re.compile(
    r"(?:it's|(?:it|this|that) (?:is|shows|(?:must|should) be)|the (?:ct )?(?:image|scan|ct) shows)\s+", _I
)
_CLAUSE = re.compile(r"[,;:–—]| - |\b(?:but|so|thus|therefore|hence|and)\b", _I)
_ASIDE = re.compile(
    r"\b(?:wrong|incorrect|least|less|second|(?:an)?other|alternative|possible|tempting|worst|weakest)"
    r"(?: most)? $",
    _I,
)
_DISOWNED = re.compile(
    r"\b(?:(?:i|we) (?:doubt|disagree)|(?:doubtful|improbable|no evidence)|"
    r"some (?:would |may )?(?:say|argue))(?: that)? (?:the )?(?:correct )?$",
    _I,
)
_ALTERNATIVE = re.compile(r"^ ?if\b|\botherwise\b|\bor,? +(?:the )?$", _I)
_LABEL = re.compile(r"\n[ •-]*(?:(?i:option|choice) [A-Z]\b|\(?[A-Z][).:])")
_WITHDRAWN = re.compile(
    r"[\s,.!:]*(?:no\W*$|(?:no,? )?(?:that|this)(?: is|'s) (?:wrong|incorrect|not (?:right|correct)))", _I
)


def read_last_statement(text: str, options: Options) -> Choice | None:
    """Read the last explicit statement of a choice in an answer, such as `Answer: B` or `B is correct`."""
    statements = [*_STATEMENT.finditer(text), *_CALLED_RIGHT.finditer(text)]
    statements = sorted(statements, key=lambda found: found.end())[-MAX_STATEMENTS:]
    denied = set()
    for found in reversed(statements):
        start = found.start() if found.re is _CALLED_RIGHT else found.end()
        rest = _skip(_HEDGES, text[start : start + MAX_STATEMENT_LENGTH])
        before = sentence_before(text, found.start())
        is_final = _FINAL.match(text, found.start())
        if _ASIDE.search(before) or ("would" in found[0] and re.search(r"\b[Ii]f\b", before)):
            continue
        if found.re is _CALLED_RIGHT:
            reading = _called_right(before, found, statements, options)
        elif (denial := re.match(r"not\s+", rest, _I)) and not options.leading_text(rest)[0]:
            denied.add(options.read_start(rest[denial.end() :]))
            continue
        else:
            reading = options.read_start(rest) or (read_sentences(rest, options) if is_final else None)
        if reading:
            if reading in denied or DOUBT.search(_CLAUSE.split(before)[-1]) or _DISOWNED.search(before):
                return UNREADABLE
            if _ALTERNATIVE.search(before) and _differs_from_previous(reading, found, statements, options):
                return UNREADABLE
            return _corrected(reading, text[start:], options)
        if is_final and found is not statements[0]:
            return UNREADABLE  # It replaces what went before, though it cannot be read.
    return None


def read_unmarked(text: str, options: Options) -> Choice | None:
    """Parse a multiple-choice option at the start or end of a model's output, without a label such as
    `Answer:`.
    """
    opening = options.read_start(_skip(_IT_IS, _skip(_HEDGES, text[:MAX_STATEMENT_LENGTH])))
    if opening is None:
        return _closing(text, options)[0]
    return UNREADABLE if _goes_through_options(text, options) else _corrected(opening, text, options)


def _differs_from_previous(
    reading: Choice, found: re.Match[str], statements: list[re.Match[str]], options: Options
) -> bool:
    """Return whether a model's statement such as `Answer: B` contradicts the previous such statement in its
    output.
    """
    position = statements.index(found)
    if position == 0:
        return False
    previous = statements[position - 1]
    if previous.re is _CALLED_RIGHT:
        return options.reading_of(previous[1]) != reading
    rest = found.string[previous.end() : found.start()][:MAX_STATEMENT_LENGTH]
    return options.read_start(_skip(_HEDGES, rest)) not in (None, reading)


def _corrected(reading: Choice, text: str, options: Options) -> Choice:
    """Apply a later correction to a choice: `A. No wait, C.` is C, but `A. Wait, C may fit` is unreadable."""
    closing, turned = _closing(text, options)
    if closing:
        return closing if closing == reading or turned else UNREADABLE
    if retraction := RETRACTION.search(text):
        rest = text[retraction.end() : retraction.end() + MAX_STATEMENT_LENGTH]
        letters, words = re.findall(r"\b[A-Z]\b", rest), normalize(rest)
        letters += [each for option, own in options.spellings.items() if option in words for each in own]
        if reading.letter not in letters[:1] and (options.texts.keys() & letters or _WITHDRAWN.match(rest)):
            return UNREADABLE
    return UNREADABLE if reading.letter and is_doubted(reading.letter, text, options) else reading


def _closing(text: str, options: Options) -> tuple[Choice | None, bool]:
    """Parse a multiple-choice answer from the last sentence of a model's output, if that is only a letter.

    Also return whether words such as `actually` come before the letter.
    """
    *before, last = re.split(r"(?<=[.!?\n])(?<!\bvs\.)\s+|\n", text[-MAX_STATEMENT_LENGTH:])
    rest = _skip(_IT_IS, _skip(_TURN, last))
    found = LETTER.match(rest)
    if not before and rest == last:
        return None, False
    if found and not rest[found.end() :].strip(".! ") and found["letter"].upper() in options.texts:
        return Choice(found["letter"].upper()), rest != last
    return None, False


def _called_right(
    before: str, found: re.Match[str], statements: list[re.Match[str]], options: Options
) -> Choice | None:
    if re.search(r"(?:\b[A-Z]\)?,? (?:or|and|nor)|\b[A-Z]\)?,) (?:option )?\(?$", before):
        return UNREADABLE
    if not re.fullmatch(r"\s*(?:(?:only|i think|i believe|that)\s+)*", _CLAUSE.split(before)[-1], _I):
        return None
    rivals = {each[1] for each in statements if each.re is _CALLED_RIGHT} - {found[1]}
    return UNREADABLE if rivals and not _TURN.match(before.lstrip()) else options.reading_of(found[1])


def _goes_through_options(text: str, options: Options) -> bool:
    """Return whether an answer walks through the options, as in `A) … B) …`, and does not choose the first.

    A heading such as "Other options" before the second shows that the first was the choice.
    """
    listed = listed_options(text) if re.match(r"\(?A[).:]", text) else {}
    if len(listed) == len(options.texts) and _is_bare_item(listed["A"], options.texts.get("A", "")):
        return True
    label = _LABEL.search(text)
    first = text[: label.start()] if label else ""
    return bool(_LABEL.match(f"\n{first}")) and not re.search(r"other|why|explan|reason", first, _I)


def _is_bare_item(item: str, option: str) -> bool:
    """Return whether an item in a model's list of the options is only the option's text, yes or no, or a
    probability.

    An example is `A: 0.1`.
    """
    return normalize(item) == normalize(option) or bool(re.fullmatch(r"yes|no|true|false|[\d. %]+", item, _I))


def _skip(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return text[found.end() :] if found else text
