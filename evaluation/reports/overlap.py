"""BLEU and ROUGE-L of one pair of reports, from 0 to 1."""

import re

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics.bleu import BLEU


def bleu(reference: str, candidate: str) -> float:
    """As `sacrebleu.sentence_bleu` has it, over 100."""
    score: float = BLEU(effective_order=True).sentence_score(candidate, [reference]).score
    return min(1.0, score / 100)


def rouge_l(reference: str, candidate: str) -> float:
    """The F1 of the longest common subsequence of words, unstemmed, as `rouge-score` splits them."""
    numbers: dict[str, int] = {}
    ours, theirs = (
        [numbers.setdefault(word, len(numbers)) for word in re.findall("[a-z0-9]+", text.lower())]
        for text in (reference, candidate)
    )
    return 2 * LCSseq.similarity(ours, theirs) / (len(ours) + len(theirs)) if ours and theirs else 0.0
