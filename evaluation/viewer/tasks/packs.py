"""Write the text files that participants get with each task's DICOM study: the instruction, the task's
metadata and the JSON schema of its answer.
"""

import json

from evaluation.viewer.tasks.catalog import TaskListing

NAMES = INSTRUCTION, LABELS, SCHEMA = "instruction.md", "task.json", "schema.json"
_COORDINATES = (
    "A slice is named by its InstanceNumber, and frames count from 1. A point is `[x, y]` in the image's own "
    "pixels: x runs right and y down, from (0, 0) at the outer corner of the first pixel."
)


def text_files(listing: TaskListing) -> dict[str, bytes]:
    """Return the text files that participants get for a task, by file name: its instruction, its metadata and
    the JSON schema of its answer.
    """
    task = listing.load()
    files = {INSTRUCTION: instruction(listing), LABELS: json.dumps(listing.labels, indent=2) + "\n"}
    if task.answer_file:
        files[SCHEMA] = json.dumps(task.schema, indent=2) + "\n"
    return {name: text.encode() for name, text in files.items()}


def instruction(listing: TaskListing) -> str:
    """Return a task's full instruction as Markdown, including the example answer."""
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
