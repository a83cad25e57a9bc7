"""The task kind `classification`: tables of labels, scores per class or numbers."""

from evaluation.classification.verifier import Classification

__all__ = ["Classification"]
