"""Regular expressions for English words of reasoning, doubt and retraction, for parsing multiple-choice
answers.
"""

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
    """Return the part of a sentence that comes before position `end`. A colon joins a line to the next."""
    before = re.sub(r":\s*\n", ": ", text[max(0, end - _MAX_SENTENCE_LENGTH) : end])
    return re.split(r"[!?\n]|\.(?!\d)", before)[-1]
