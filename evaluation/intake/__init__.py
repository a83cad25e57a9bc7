"""Safe readers for uploaded archives, tables and images. Every upload is read here, within fixed limits."""

from evaluation.intake.bundle import Bundle, open_bundle
from evaluation.intake.entries import Entry
from evaluation.intake.errors import IntakeError
from evaluation.intake.json_files import read_json
from evaluation.intake.limits import Limits
from evaluation.intake.tables import DataFile, Row, find_data, read_table
from evaluation.intake.text import read_text

__all__ = [
    "Bundle",
    "DataFile",
    "Entry",
    "IntakeError",
    "Limits",
    "Row",
    "find_data",
    "open_bundle",
    "read_json",
    "read_table",
    "read_text",
]
