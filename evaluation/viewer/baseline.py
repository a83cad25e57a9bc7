"""A starter script for participants, which writes a valid submission of example answers.

It writes into the folder `run`, or into a folder that you name. Put your agent into `solve`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path


def solve(pack: Path, task: dict[str, str], output: Path) -> None:
    """Solve one task: follow `instruction.md` in the folder `pack`, and write the results into `output`.

    This starter version only writes the instruction's example answer. Write nothing for a task that your
    agent does not attempt, or the submission will appear on that task's leaderboards.
    """
    if task["answer_file"]:
        (output / task["answer_file"]).write_text(task["example"], "utf-8")


def main(folder: str = "run") -> None:
    kit = Path(__file__).parent
    cases = json.loads((kit / "manifest.json").read_bytes())["manifest"]["cases"]
    for case in cases:
        output = Path(folder, case["id"], "output")
        output.mkdir(parents=True, exist_ok=True)
        solve(kit / "inputs" / case["id"], case["details"], output)
    print(f"Wrote the output of {len(cases)} tasks into the folder {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
