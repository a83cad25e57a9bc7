"""The task kind in which teams write short prompts that make their image model draw given targets."""

from evaluation.prompts.verifier import Prompts

__all__ = ["Prompts"]
