"""An example script that writes a valid submission of answers to questions about scans.

It writes into the folder `run`, or the one that you name. Call your own model in the function `answer`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path


def answer(scan: str, question: str, options: dict[str, str]) -> str:
    """Answer a question with an option's letter, or with a short text if it has no options.

    This placeholder picks the longest option.
    """
    return max(options, key=lambda letter: len(options[letter]), default="yes")


def main(folder: str = "run") -> None:
    questions = json.loads((Path(__file__).parent / "inputs" / "questions.json").read_bytes())
    rows = [{"id": q["id"], "answer": answer(q["scan"], q["question"], q["options"])} for q in questions]
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "answers.json").write_text(json.dumps(rows, indent=1))
    print(f"Wrote {len(rows)} answers into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
