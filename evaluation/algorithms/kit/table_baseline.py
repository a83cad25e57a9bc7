"""An example algorithm that gives every case the same prediction. Call your own model in `predict`."""

from __future__ import annotations

import json
from pathlib import Path

SAMPLE = json.loads(Path(__file__).with_name("task.json").read_bytes())["sample"]


def predict(case: str, files: list[Path], output: Path) -> list[dict[str, str]]:
    """Return the rows of one case, given its input files. README.md explains the columns.

    This placeholder repeats the sample rows in task.json, with this case's id in the first column.
    """
    return [{**row, next(iter(row)): case} for row in SAMPLE["rows"]]
