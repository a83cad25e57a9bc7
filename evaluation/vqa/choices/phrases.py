"""The English words that the readers of statements and of sentences both need."""

import re

REASONS = r"(?:because|since|as|given|due|based|which|but|not|so|here|in this)\b"
DOUBT = re.compile(
    r"\b(?:not|cannot|never|nor|unlikely|wrong|incorrect|least|less|other|might|whether|if|unless)\b|n't\b",
    re.IGNORECASE,
)
RETRACTION = re.compile(
    r"\b(?:wait|(?<!\w )actually|sorry|correction|i mean|second thought|it should be(?= .\b))\b",
    re.IGNORECASE,
)
_MAX_SENTENCE_LENGTH = 200


def sentence_before(text: str, end: int) -> str:
    """Return the sentence that `end` is in, up to there. A colon joins a line to the next."""
    before = re.sub(r":\s*\n", ": ", text[max(0, end - _MAX_SENTENCE_LENGTH) : end])
    return re.split(r"[!?\n]|\.(?!\d)", before)[-1]
