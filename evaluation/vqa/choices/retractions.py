"""Recognize when a model takes back its multiple-choice answer, or offers a second option as well."""

import re

from evaluation.vqa.choices.mentions import find_mentions
from evaluation.vqa.choices.options import Options
from evaluation.vqa.normalizing import plain_symbols

_MAX_LENGTH = 600
_I = re.IGNORECASE
# A full stop ends no sentence in a number, or in `vs.`
_SENTENCE_END = re.compile(r"(?<!\bvs)[.!?](?!\d)\s*|\n\s*", _I)
_ARTICLE = re.compile(r"\b(?:an?|the) $", _I)
_OFFERED_BEFORE = re.compile(
    r"""\b(?: or(?:\ else|,?\ less\ likely) | alternatively | vs\.? | versus | as\ well\ as | so\ is
            | otherwise | (?:could|may|might)(?:\ also|\ equally|\ well)?\ be )
        [ ,]* (?:(?:an?|the)\ )? $
      | \),?\ or\ (?:(?:an?|the)\ )? $""",
    _I | re.VERBOSE,
)
_OFFERED_AFTER = re.compile(
    r" (?:is|seems|remains) (?:also|equally|just as) (?:possible|likely|plausible|correct)\b"
    r"| (?:cannot|can't|can not) be (?:\w+ )?(?:excluded|ruled out)",
    _I,
)
# Between a choice and an option that is offered too, there are only such words and remarks in brackets.
_CONNECTING = re.compile(
    r"(?:\([^()]*\)|[\s,;.:(–—-]|\b(?:and|or|but|though|although|however|it|this|that|is correct)\b)*+", _I
)
_PROBABILITY = re.compile(r"[\s:=(]*[\d.]+ ?%")
_DISMISSED = re.compile(r"\b(?:but|however|although|though|yet|less|unlikely)\b", _I)
_TAKEN_BACK = re.compile(
    r"""[\s,;.:(–—-]* (?:(?:but|however),?\ )?
        (?: (?: (?:(?:which|that|this|it)\ )? (?:is|was|has\ been|(?:should|can|must)\ be)\ )?
            (?: ruled\ out | excluded | eliminated | unlikely | improbable
              | not\ (?:correct|right|likely|the\ answer|the\ case) )
            (?: \ here | ,\ though | \ by\ [^.\n]* )?
          | which\ (?:this|it)\ is\ not | no )
        \)? \ ? (?: $ | [.!\n] )""",
    _I | re.VERBOSE,
)


def is_doubted(letter: str, text: str, options: Options) -> bool:
    """Return whether an answer takes back its choice of `letter` right after first naming it.

    Examples are `B: ruled out` and `B, though C is also possible`. An explanation that goes on to discuss the
    other options does not count.
    """
    text = plain_symbols(text[:_MAX_LENGTH])
    mentions = find_mentions(text, options)
    if not mentions or letter not in mentions[0].letters:
        return False
    chosen, *others = mentions
    # After `No`, words such as `unlikely` say the same again.
    if _TAKEN_BACK.match(text, chosen.end) and not _is_negative(options.texts[letter]):
        return True
    if not others or letter in others[0].letters:
        return False
    between = text[chosen.end : others[0].start]
    after = _SENTENCE_END.split(text[others[0].end :])[0]
    if "\n" in between and not (chosen.has_letter or after.strip() or _ARTICLE.sub("", between).strip()):
        return True  # A list of options' texts, one on each line.
    if _PROBABILITY.match(between) and _PROBABILITY.match(text, others[0].end):
        return True  # Options with their probabilities, of which the first need not be the likeliest.
    if offered := _OFFERED_BEFORE.search(between):
        between = between[: offered.start()] + (")" if offered[0].startswith(")") else "")
    elif _OFFERED_AFTER.match(after):
        between = _ARTICLE.sub("", between)
    else:
        return False
    return bool(_CONNECTING.fullmatch(between)) and not _DISMISSED.search(after)


def _is_negative(option: str) -> bool:
    return bool(re.match(r"(?:no|not|none|false|absent|negative|unlikely)\b", option, _I))
