"""Read which option a model's answer chooses.

An unclear answer counts as unreadable, and is never guessed.
"""

from evaluation.vqa.choices.reader import read_choice

__all__ = ["read_choice"]
