"""Read which option an answer states. An answer that is not plain is unreadable: nothing is guessed."""

from evaluation.vqa.choices.reader import read_choice

__all__ = ["read_choice"]
