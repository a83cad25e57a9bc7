"""An example algorithm that answers questions about scans. Call your own model in `predict`."""

from __future__ import annotations

import json
from pathlib import Path


def predict(case: str, files: list[Path], output: Path) -> list[dict[str, str]]:
    """Answer the questions about the scan `case`, each with an option's letter or with a short text.

    This placeholder picks the longest option.
    """
    [listed] = (file for file in files if file.name == "questions.json")
    rows = []
    for question in json.loads(listed.read_bytes()):
        if (question["scan"] or question["id"]) == case:
            lengths = {letter: len(text) for letter, text in question["options"].items()}
            rows.append(
                {"id": question["id"], "answer": max(lengths, key=lengths.__getitem__, default="yes")}
            )
    return rows
