"""The only readers of what people send, with their limits."""

from evaluation.intake.bundle import Bundle, open_bundle
from evaluation.intake.entries import Entry
from evaluation.intake.errors import IntakeError
from evaluation.intake.limits import Limits
from evaluation.intake.text import read_json, read_table, read_text

__all__ = ["Bundle", "Entry", "IntakeError", "Limits", "open_bundle", "read_json", "read_table", "read_text"]
