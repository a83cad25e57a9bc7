"""An example script that writes a valid table of predictions.

It writes into the folder `run`, or the one that you name. Call your own model in the function `predict`.
"""

from __future__ import annotations

import csv  # noqa: TID251 (It only writes.)
import json
import sys
from pathlib import Path


def predict(row_id: str, example: dict[str, str]) -> dict[str, str]:
    """Return the predictions of one row, with the same keys as `example`. README.md explains them.

    This placeholder gives every row the same prediction.
    """
    return example


def main(folder: str = "run") -> None:
    manifest = json.loads(Path(__file__).with_name("manifest.json").read_bytes())["manifest"]
    task, example = manifest["details"]["task"], manifest["details"]["example"]
    ids, id_column = manifest["ids"], task["columns"]["id"]
    if task["is_long"]:
        ids = [f"{case}_{name}" for case in ids for name in task["classes"]]
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Path(folder, "predictions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [id_column, *example])
        writer.writeheader()
        writer.writerows({id_column: row_id, **predict(row_id, example)} for row_id in ids)
    print(f"Wrote {len(ids)} rows into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
