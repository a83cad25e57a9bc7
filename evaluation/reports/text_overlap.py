"""Compute BLEU and ROUGE-L between a report and its reference, from 0 to 1."""

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics.bleu import BLEU

from evaluation.reports.words import splitter_for


def bleu(reference: str, candidate: str) -> float:
    """Compute a report's BLEU as `sacrebleu.sentence_bleu` does, but scaled from 0 to 1."""
    score: float = BLEU(effective_order=True).sentence_score(candidate, [reference]).score
    return min(1.0, score / 100)


def rouge_l(reference: str, candidate: str) -> float:
    """Compute ROUGE-L: the F1 of the longest common subsequence of two reports' words, without stemming."""
    split = splitter_for(reference)
    numbers: dict[str, int] = {}
    reference_words, candidate_words = (
        [numbers.setdefault(word, len(numbers)) for word in split(text)] for text in (reference, candidate)
    )
    return (
        2
        * LCSseq.similarity(reference_words, candidate_words)
        / (len(reference_words) + len(candidate_words))
        if reference_words and candidate_words
        else 0.0
    )
