"""Task T11: copy five acquisition parameters from the headers of each of five CT series."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import BaseModel, ConfigDict, Field

from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.parts import NOT_GIVEN, Part
from evaluation.viewer.scoring.task import GroundTruth, Task
from evaluation.viewer.submission import units
from evaluation.viewer.submission.answers import (
    Answer,
    Text,
    UnreadableValue,
    Whole,
    column_aliases,
    read_rows,
)
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the study CT-MULTI-07 in MicroDicom. From its tag viewer, write one row for each of the five series.

| Column | Tag |
|---|---|
| `series_number` | SeriesNumber |
| `description` | SeriesDescription |
| `slice_thickness` | SliceThickness, in mm |
| `kvp` | KVP |
| `kernel` | ConvolutionKernel |
| `contrast_phase` | `arterial`, `venous`, `delayed` or `none` |

The phase is the one that SeriesDescription or ContrastBolusAgent names; portal is venous. A series with no
agent and no such word has `none`."""
_UNITS = {"slice_thickness": units.MILLIMETRES, "kvp": units.KILOVOLTS}
_PHASES = {
    "arterial": "arterial",
    "venous": "venous|portal",
    "delayed": "delay",
    "none": r"\bnone\b|(no|non|pre).?contrast|(un|non.?)enhanced|native",
}


class Row(Answer):
    """One row of `params.csv`. Values are kept as text, so that one bad cell does not spoil the others."""

    # This description is part of the task's published schema.json.
    model_config = ConfigDict(
        json_schema_extra={"description": "A cell that is no number costs only itself."}
    )

    series_number: Whole | None = column_aliases("series", "series_no")
    description: Text | None = column_aliases("series_description")
    slice_thickness: Text | None = column_aliases(
        "slice_thickness_mm", "slice_thickness_(mm)", "thickness", "thickness_mm", "thickness_(mm)"
    )
    kvp: Text | None = column_aliases("kv", "kvp_(kv)")
    kernel: Text | None = column_aliases("reconstruction_kernel", "recon_kernel", "convolution_kernel")
    contrast_phase: Text | None = column_aliases("phase", "contrast")


class Parameters(BaseModel):
    series_number: int
    description: str
    slice_thickness: float
    kvp: float
    kernel: str
    contrast_phase: str = Field(pattern=f"^({'|'.join(_PHASES)})$")


class SeriesGroundTruth(GroundTruth):
    series: list[Parameters] = Field(min_length=5, max_length=5)

    def find_problems(self, study: Study) -> Iterator[str]:
        for row in self.series:
            if not (images := study.series(row.series_number)):
                yield f"the study has no series {row.series_number}"
                continue
            for keyword, given in (("SliceThickness", row.slice_thickness), ("KVP", row.kvp)):
                if (stored := images[0].header.get(keyword)) != given:
                    yield f"series {row.series_number}'s {keyword} is {stored}, not {given:g}"


def verify(output: TaskOutput[Sequence[Row]], ground_truth: SeriesGroundTruth) -> list[Part]:
    """Score T11, which copies DICOM header values: one check for each of the five
    parameters of each series.
    """
    parts = []
    for series in ground_truth.series:
        rows = {row for row in output.answer if row.series_number == series.series_number}
        if len(rows) > 1:
            output.warn(
                "duplicate",
                f"Series {series.series_number} has conflicting rows in params.csv, so none counts. Keep "
                "one row.",
            )
        elif output.answer and not rows:
            output.warn(
                "rows",
                "A series of the study has no row in params.csv. Give each series a row with its DICOM "
                "SeriesNumber, not its place in the viewer's list.",
            )
        # A series without a row may be the one whose number cannot be read.
        unplaced = [] if rows else [each for row in output.answer for each in row.unreadable("series_number")]
        absent = "rows that differ" if len(rows) > 1 else NOT_GIVEN
        row = rows.pop() if len(rows) == 1 else Row()
        for column, expected in list(series)[1:]:
            given = getattr(row, column)
            name = f"series {series.series_number}, {column.replace('_', ' ')}"
            value = given and _parse_cell(column, given)
            unreadable = row.unreadable(column) or unplaced
            if given and value is None:
                unreadable = [UnreadableValue.of("", given)]
                output.warn(
                    "cell",
                    f"{name.capitalize()}: “{given}” cannot be read, and earns no points. Give slice "
                    "thickness in mm, kVp as a number, and the contrast phase as arterial, venous, delayed "
                    "or none.",
                )
            same = value is not None and value == _parse_cell(column, str(expected))
            part = Part(
                name, 4, same, absent if unreadable else given or absent, "as in the header", str(expected)
            )
            parts.append(part.with_unreadable(unreadable))
    return parts


def _parse_cell(column: str, text: str) -> object:
    if column in _UNITS:
        try:
            return units.convert(text, _UNITS[column])
        except ValueError:
            return None
    if column == "contrast_phase":
        phases = [phase for phase, words in _PHASES.items() if re.search(words, text.casefold())]
        return phases[0] if len(phases) == 1 else None
    return text.casefold().split()


TASK: Task[Sequence[Row], SeriesGroundTruth] = Task(
    instruction=INSTRUCTION,
    answer_file="params.csv",
    read=partial(read_rows, model=Row, key="series_number"),
    blank=(),
    example=f"{','.join(Row.model_fields)}\n0,Its description,9.5,50,K1,arterial\n",
    schema=Row.model_json_schema(),
    missing_keys=lambda rows: (
        column for column in Row.model_fields if all(column in row.missing_keys() for row in rows)
    ),
    unreadable=lambda rows: (each for row in rows for each in row.unreadable()),
    ground_truth=SeriesGroundTruth,
    verify=verify,
)
