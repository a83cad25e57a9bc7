"""Turn what an algorithm wrote for one case in Grand Challenge's layout into a file that names the case."""

import json
from pathlib import Path

from evaluation import wording
from evaluation.algorithms import names
from evaluation.contract import Algorithms, Settings
from evaluation.intake import IntakeError, open_bundle, read_json
from evaluation.intake.entries import is_system_file

_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")


def name_after_case(
    outputs: Path, owner: str, socket: str | None, rules: Algorithms[Settings], target: Path
) -> None:
    """Move the one output that is scored into the folder `target`. Raise IntakeError if that is unclear."""
    written = sorted(path.relative_to(outputs).as_posix() for path in outputs.rglob("*") if path.is_file())
    written = [name for name in written if not is_system_file(name)]
    if not written:
        return
    chosen = [name for name in written if not socket or name == socket or name.startswith(f"{socket}/")]
    if len(chosen) != 1:
        wanted = f"one file as /output/{socket}" if socket else "only the one file that is scored"
        message = f"The output for {owner} holds {wording.listing(written, 5)}. Write {wanted}."
        raise IntakeError("output-socket", message)
    path, extension = outputs / chosen[0], names.split_extension(chosen[0])[1]
    if extension == ".json":
        with open_bundle(path) as file:
            value = read_json(file, file.entries[0].name)
        (target / path.name).write_text(json.dumps(rules.with_id(value, owner)), "utf-8")
    else:
        path.rename(target / (path.name if extension in _TABLES else owner.replace("/", "_") + extension))
