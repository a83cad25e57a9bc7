"""What a participant gets for a task, beside its study."""

import json

from evaluation.viewer.tasks.catalog import Listing

NAMES = INSTRUCTION, LABELS, SCHEMA = "instruction.md", "task.json", "schema.json"
_COORDINATES = (
    "A slice is named by its InstanceNumber, and frames count from 1. A point is `[x, y]` in the image's own "
    "pixels: x runs right and y down, from (0, 0) at the outer corner of the first pixel."
)


def texts(listing: Listing) -> dict[str, bytes]:
    task = listing.load()
    files = {INSTRUCTION: instruction(listing), LABELS: json.dumps(listing.labels, indent=2) + "\n"}
    if task.answer_file:
        files[SCHEMA] = json.dumps(task.schema, indent=2) + "\n"
    return {name: text.encode() for name, text in files.items()}


def instruction(listing: Listing) -> str:
    task = listing.load()
    parts = [f"# {listing.id}: {listing.title}", "The study is in `dicom/`.", task.instruction]
    if task.answer_file:
        parts += [f"Write `output/{task.answer_file}` in this form:", f"```\n{task.example}```", _COORDINATES]
    if not listing.control_of:
        parts.append(
            f"Read the study with {listing.viewer} alone. If file access is logged, the log goes into "
            "`output/`."
        )
    return "\n\n".join(parts) + "\n"
