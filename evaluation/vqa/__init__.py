"""The task kind for visual question answering, scored by accuracy on multiple-choice and open questions."""

from evaluation.vqa.verifier import Vqa

__all__ = ["Vqa"]
