"""BLEU and ROUGE-L of one pair of reports, from 0 to 1."""

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics.bleu import BLEU

from evaluation.reports.words import splitter_for


def bleu(reference: str, candidate: str) -> float:
    """As `sacrebleu.sentence_bleu` has it, over 100."""
    score: float = BLEU(effective_order=True).sentence_score(candidate, [reference]).score
    return min(1.0, score / 100)


def rouge_l(reference: str, candidate: str) -> float:
    """Return the F1 of the longest common subsequence of words, unstemmed."""
    split = splitter_for(reference)
    numbers: dict[str, int] = {}
    ours, theirs = (
        [numbers.setdefault(word, len(numbers)) for word in split(text)] for text in (reference, candidate)
    )
    return 2 * LCSseq.similarity(ours, theirs) / (len(ours) + len(theirs)) if ours and theirs else 0.0
