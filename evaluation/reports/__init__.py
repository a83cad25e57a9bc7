"""The task kind for radiology report generation, scored by GREEN, BLEU and ROUGE-L."""

from evaluation.reports.verifier import Reports

__all__ = ["Reports"]
