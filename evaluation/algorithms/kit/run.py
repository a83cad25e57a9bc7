"""Find the cases among the inputs, call `baseline.predict` for each, and write the outputs.

This script follows the phase's profile, which `task.json` describes. To try it without a container:

    python run.py examples/1 output
"""

from __future__ import annotations

import csv  # noqa: TID251 (This script runs without Medalist.)
import importlib
import json
import re
import sys
from pathlib import Path

TASK = json.loads(Path(__file__).with_name("task.json").read_bytes())


def find_cases(inputs: Path) -> dict[str, list[Path]]:
    """Return each case's files. Those that all cases share, such as a table, come last."""
    files = sorted(path for path in inputs.rglob("*") if path.is_file())
    if TASK["has_sockets"]:
        case = json.loads((inputs / "inputs.json").read_bytes())[0]["case"]
        return {case: [file for file in files if file.name != "inputs.json"]}
    cases: dict[str, list[Path]] = {}
    shared = []
    for file in files:
        name = file.relative_to(inputs).as_posix()
        matches = (re.fullmatch(pattern, name) for pattern in TASK["input_names"])
        match = next(filter(None, matches), None)
        if match and name not in TASK["shared_inputs"]:
            cases.setdefault("_".join(match.groups()), []).append(file)
        else:
            shared.append(file)
    if not cases:  # The only input is a table, whose first column has the ids.
        with shared[0].open(encoding="utf-8", newline="") as table:
            cases = {row[0]: [] for row in list(csv.reader(table))[1:]}
    return {case: own + shared for case, own in cases.items()}


def run_once(inputs: Path, outputs: Path) -> None:
    predict = importlib.import_module("baseline").predict
    socket = TASK["output_socket"] if TASK["has_sockets"] else None
    folder = outputs
    if TASK["has_sockets"] and "extension" in TASK["sample"]:
        folder = outputs / (socket or "images/prediction")
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case, files in find_cases(inputs).items():
        rows += predict(case, files, folder)
        print(f"Finished {case}")
    if "extension" not in TASK["sample"]:
        path = outputs / (socket or "predictions.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(rows, indent=1))


def main(inputs: str = TASK["input_folder"], outputs: str = TASK["output_folder"]) -> None:
    if TASK["has_sockets"] and not Path(inputs, "inputs.json").exists():
        for case in sorted(Path(inputs).iterdir()):  # A folder of examples has a folder for each case.
            run_once(case, Path(outputs, case.name))
    else:
        run_once(Path(inputs), Path(outputs))


if __name__ == "__main__":
    main(*sys.argv[1:])
