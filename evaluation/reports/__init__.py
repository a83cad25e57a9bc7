"""Report generation: GREEN, BLEU and ROUGE-L on findings and impressions."""

from evaluation.reports.verifier import Reports

__all__ = ["Reports"]
