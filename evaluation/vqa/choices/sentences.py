"""Parse a multiple-choice answer that is given in a sentence, as in `The lesion is a simple cyst (B).`

An option counts as chosen only if the words around it match a known affirming pattern. All such sentences
must choose the same option, and the rest of the text must not suggest that another is possible.
"""

import re
from enum import Enum, auto

from evaluation.vqa.choices.mentions import Mention, find_mentions
from evaluation.vqa.choices.options import UNREADABLE, Choice, Options
from evaluation.vqa.choices.phrases import DOUBT, RETRACTION, sentence_before
from evaluation.vqa.choices.retractions import is_doubted
from evaluation.vqa.normalizing import plain_symbols

MAX_TEXT_LENGTH = 10_000  # A longer answer needs an explicit statement.
MAX_MENTIONS = 100
_MAX_TAIL_LENGTH = 200
_I = re.IGNORECASE

# Spaces are escaped in the pieces that go into a verbose pattern.
_ADVERBS = r"(?:(?:(?:most|very|highly)\ )?(?:likely|probably)|clearly|definitely|therefore|thus|indeed|best)"
_CONCLUSIONS = r"(?:so|therefore|thus|hence|making|which makes|this makes)"
_ARTICLE = r"[ \"']*(?:(?:an?|the)\ )?[\"']?"
_LINK = re.compile(
    rf"""(?: \b(?: is | are | (?:would|should|must|will|appears?\ to|seems?\ to)\ be | it's | that's )
            (?: \ {_ADVERBS} )?
            (?: \ (?:located|seen|found|situated) )?
            (?: \ (?:in|on|at|within|caused\ by|due\ to|called|known\ as|(?:described|classified)\ as
                   |(?:covered|described|stated)\ in) )?
          | \b(?: consistent|compatible|in\ keeping )\ with
          | \b(?: suggestive|indicative|characteristic|typical|diagnostic )\ of
          | \b(?: shows? | demonstrates? | reveals? | depicts? | represents? | suggests? | indicates?
                | indicating | suggesting | favou?rs? | measures? | recommend | go\ with
                | points?\ to | corresponds?\ to | matches )
          | \b(?: diagnosis | impression )(?=:)
        ) [ :,]* (?: {_ADVERBS}\b )? {_ARTICLE} $""",
    _I | re.VERBOSE,
)
_SENTENCE_START = re.compile(
    rf"(?:^|\b{_CONCLUSIONS}\b|^ ?(?:based on|given|from|in summary|overall)\b[^,]*,"
    rf"|\b(?:think|believe|conclude) that)[ ,:]*{_ARTICLE}$",
    _I,
)
_LAST_CLAUSE = re.compile(rf";|\b(?<!not ){_CONCLUSIONS}\b", _I)
_SUPERLATIVE = r"most (?:likely|probable|plausible|appropriate|accurate)"
_NAMES_THE_ANSWER = re.compile(rf"\b(?:answer|option|choice|correct|best|{_SUPERLATIVE})\b", _I)
_NEGATION = re.compile(
    r"\b(?:no|none|nothing|neither|without|absent|absence|hardly|rarely|against|false|"
    r"exclude[sd]?|excluding|rule[sd]? out|ruling out|eliminate[sd]?)\b",
    _I,
)
_HEDGE = re.compile(
    r"\b(?:may|maybe|could|can|perhaps|possibl[ey]|possibilit(?:y|ies)|either|or|versus|vs|also|too|"
    r"unsure|uncertain|unclear|doubt\w*|hard to|difficult to|impossible|guess|differentials?|"
    r"alternativ\w+|another|second|one of|one option|tempting|mimic\w*|mistak\w+|distractor|trap|"
    r"suppos\w+|assum\w+|initially|at first|some|sometimes|previous\w*|prior|example)\b",
    _I,
)
# Words before a mention which show that the writer does not assert it.
_NOT_ASSERTED = re.compile(
    r"\b(?:improbable|implausible|lacks|fail(?:s|ed)? to|insufficient|worst|weakest|a common|history is|"
    r"(?:few|little|weak) (?:\w+ )?(?:evidence|features|findings|signs)|"
    r"(?:to|let me|let's|let us) (?:confirm|check|verify|prove)|(?:user|question) (?:says|claims)|"
    r"(?:(?:first|third|fourth|last|next) (?:option|choice)|(?:option|choice) (?-i:[A-Z])) is)\b",
    _I,
)
_ENDS_THERE = re.compile(
    r"[\"']? ?(?:$|[.!;]|,? ?(?:because|since|given|due to|based on|which|as (?!well)|characteri[sz]ed by|"
    r"not |rather than|here\b|(?:in|on) (?:the|this) ))",
    _I,
)
_CALLED_THE_ANSWER = re.compile(
    rf"[\"']?,? (?:(?:is|seems|(?:would|must|seems to|appears to) be) )?(?:{_ADVERBS} )?"
    rf"(?:(?:the )?(?:correct|right|best|{_SUPERLATIVE}) "
    r"(?:answer|option|choice|one|diagnosis|fit|match|cause|explanation|finding|statement)|"
    rf"(?<=is |be )(?:correct|the answer|(?:the )?{_SUPERLATIVE})(?= ?[.!,]| ?$)|"
    r"fits best|is (?:seen|shown|present))\b",
    _I,
)
_TAKES_BACK = re.compile(r"\b(?:but|however|although|though|except|only|unless|if)\b|\?", _I)
_STILL_THINKING = re.compile(r"\bhmm+\b", _I)
_GIVES_REASON = re.compile(r"[\"']?,? ?(?:because|since|given|due to|based on|as|not|rather)\b", _I)
_DOUBT_AFTER = re.compile(
    r"\b(?:or|versus|vs|unlikely|wrong|incorrect|excluded|ruled out)\b|"
    r"(?:\bnot|n't) (?:the |an? )?(?:case|correct|right|true|best|answer|option|likely|seen|present)\b",
    _I,
)
_DENIED_BEFORE = re.compile(
    rf"(?:\b(?:not|no|nor|rather than|instead of|unlike|without|no (?:sign|evidence) of)|n't){_ARTICLE}$", _I
)
_DENIED_AFTER = re.compile(
    r"[\"']?[ :,(–—-]*(?:(?:is|are|was|seems|would be|can be) )?"
    r"(?:wrong|incorrect|unlikely|less likely|absent|excluded|ruled out)|"
    r" (?:is|are|was|does)(?: not\b|n't)",
    _I,
)
_LEFT_OPEN = re.compile(
    r"(?:not|n't) (?:\w+ ){0,2}(?:exclude|rule)|\b(?:also|too|as well|equally|possible|possibility|either)\b|"
    r"\b(?:could|may|might) (?:\w+ )?be\b|\b(?:maybe|perhaps|possibly|alternatively)\b|^ ?or\b",
    _I,
)


class _Role(Enum):
    """How a sentence treats an answer option that it mentions: it states, denies, leaves open or only
    discusses it.
    """

    ANSWER = auto()  # It is stated, by its letter or as the answer.
    FACT = auto()  # Its text is stated, as something that is so.
    DENIED = auto()
    LEFT_OPEN = auto()
    DISCUSSED = auto()


def read_sentences(text: str, options: Options) -> Choice | None:
    """Return the multiple-choice option that a model's answer states in prose, or None if it states none."""
    if len(text) > MAX_TEXT_LENGTH:
        return None
    text = plain_symbols(text)
    mentions = find_mentions(text, options)
    if len(mentions) > MAX_MENTIONS:
        return None
    roles = {mention: _role(text, mention) for mention in mentions}
    answers = [mention for mention, role in roles.items() if role is _Role.ANSWER]
    # Facts that come before a named answer are the reasoning that leads to it.
    first = answers[0].start if answers else 0
    claims = [
        mention
        for mention, role in roles.items()
        if role in (_Role.ANSWER, _Role.FACT) and mention.start >= first
    ]
    if not claims:
        return None
    letters = {letter for claim in claims for letter in claim.letters}
    if len(letters) > 1 or any(each.search(text, claims[-1].end) for each in (RETRACTION, _STILL_THINKING)):
        return UNREADABLE
    # Someone who names the answer often goes on to discuss the other options. A mere fact must stand alone.
    for mention, role in roles.items():
        if mention.letters == letters:
            if role is _Role.DENIED:
                return UNREADABLE
        elif role is not _Role.DENIED:
            is_beside_claim = any(_share_a_sentence(text, mention, claim) for claim in claims)
            is_reopened = role is _Role.LEFT_OPEN and mention.start > claims[-1].start
            if not answers or is_beside_claim or is_reopened:
                return UNREADABLE
    letter = letters.pop()
    return UNREADABLE if is_doubted(letter, text[claims[-1].start :], options) else Choice(letter)


def _role(text: str, mention: Mention) -> _Role:
    """Classify a mention of an option as stated, denied, left open or only discussed, by its context."""
    whole_lead = sentence_before(text, mention.start)
    lead = _LAST_CLAUSE.split(whole_lead)[-1]
    tail = _sentence_after(text, mention.end)
    if _LEFT_OPEN.search(f"{lead} _ {tail}"):
        return _Role.LEFT_OPEN
    if _DENIED_BEFORE.search(lead) or _DENIED_AFTER.match(tail):
        return _Role.DENIED
    is_conditional = re.search(r"\b(?:if|unless|whether)\b", whole_lead, _I)
    if is_conditional or DOUBT.search(lead) or _NEGATION.search(lead) or _HEDGE.search(lead):
        return _Role.DISCUSSED
    own_clause = re.split(r",|\band\b", lead)[-1]
    if _NOT_ASSERTED.search(own_clause) or _TAKES_BACK.search(tail) or _is_doubted_after(tail):
        return _Role.DISCUSSED

    is_linked, opens_clause = _LINK.search(lead), _SENTENCE_START.search(whole_lead)
    if opens_clause and _CALLED_THE_ANSWER.match(tail):
        return _Role.ANSWER if _NAMES_THE_ANSWER.search(tail) or mention.has_letter else _Role.FACT
    if not (_ENDS_THERE.match(tail) and (is_linked or (opens_clause and _is_whole_clause(text, mention)))):
        return _Role.DISCUSSED
    if is_linked and (mention.has_letter or _NAMES_THE_ANSWER.search(lead)):
        return _Role.ANSWER
    return _Role.FACT if mention.has_text or mention.has_letter else _Role.DISCUSSED


def _is_doubted_after(tail: str) -> bool:
    """Return whether the rest of a sentence casts doubt on an option, as in `…, which is unlikely`."""
    return not _GIVES_REASON.match(tail) and bool(_DOUBT_AFTER.search(tail))


def _is_whole_clause(text: str, mention: Mention) -> bool:
    """Return whether an option's mention ends the answer, as in `It holds fluid. Simple cyst.`"""
    return not text[mention.end :].strip(" .!\"'\n")


def _sentence_after(text: str, start: int) -> str:
    rest = text[start : start + _MAX_TAIL_LENGTH]
    end = re.search(r"[!?]|\.(?!\d)|(?=\n)", rest)
    return rest[: end.end()] if end else rest


def _share_a_sentence(text: str, one: Mention, other: Mention) -> bool:
    first, second = sorted((one, other), key=lambda mention: mention.start)
    between = text[first.end : second.start]
    is_labelled = between == ". " and not first.has_text and not second.has_letter  # As in `B. Solid mass`.
    return is_labelled or not re.search(r"[.!?\n]", between)
