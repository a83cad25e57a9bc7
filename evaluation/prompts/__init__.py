"""The kind of task in which teams write short prompts that make their image model draw given subjects."""

from evaluation.prompts.verifier import Prompts

__all__ = ["Prompts"]
