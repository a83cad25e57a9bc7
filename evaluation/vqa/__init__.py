"""Visual question answering: accuracy on choices and open answers."""

from evaluation.vqa.verifier import Vqa

__all__ = ["Vqa"]
