"""T11: five acquisition parameters of each of five series."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import BaseModel, Field

from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.task import Gold, Task
from evaluation.viewer.submission import units
from evaluation.viewer.submission.answers import Answer, Text, Unreadable, Whole, also, read_rows
from evaluation.viewer.submission.task_output import Run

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
    """A cell that is no number costs only itself."""

    series_number: Whole | None = also("series", "series_no")
    description: Text | None = also("series_description")
    slice_thickness: Text | None = also(
        "slice_thickness_mm", "slice_thickness_(mm)", "thickness", "thickness_mm", "thickness_(mm)"
    )
    kvp: Text | None = also("kv", "kvp_(kv)")
    kernel: Text | None = also("reconstruction_kernel", "recon_kernel", "convolution_kernel")
    contrast_phase: Text | None = also("phase", "contrast")


class Parameters(BaseModel):
    series_number: int
    description: str
    slice_thickness: float
    kvp: float
    kernel: str
    contrast_phase: str = Field(pattern=f"^({'|'.join(_PHASES)})$")


class SeriesGold(Gold):
    series: list[Parameters] = Field(min_length=5, max_length=5)

    def faults(self, study: Study) -> Iterator[str]:
        for row in self.series:
            if not (images := study.series(row.series_number)):
                yield f"the study has no series {row.series_number}"
                continue
            for keyword, given in (("SliceThickness", row.slice_thickness), ("KVP", row.kvp)):
                if (stored := images[0].header.get(keyword)) != given:
                    yield f"series {row.series_number}'s {keyword} is {stored}, not {given:g}"


def verify(run: Run[Sequence[Row]], gold: SeriesGold) -> list[Part]:
    parts = []
    for series in gold.series:
        rows = {row for row in run.answer if row.series_number == series.series_number}
        if len(rows) > 1:
            run.warn("duplicate", f"Series {series.series_number} has rows that differ, so none counts.")
        elif run.answer and not rows:
            run.warn("rows", "A series has no row. Give each one's SeriesNumber, not its place in the list.")
        # A series without a row may be the one whose number cannot be read.
        unplaced = [] if rows else [each for row in run.answer for each in row.unreadable("series_number")]
        absent = "rows that differ" if len(rows) > 1 else "not given"
        row = rows.pop() if len(rows) == 1 else Row()
        for column, right in list(series)[1:]:
            given, name = getattr(row, column), f"series {series.series_number}, {column.replace('_', ' ')}"
            value = given and _understood(column, given)
            unreadable = row.unreadable(column) or unplaced
            if given and value is None:
                unreadable = [Unreadable.of("", given)]
                run.warn(
                    "cell",
                    f"{name.capitalize()}: “{given}” is not a number in its unit, or one of the phases.",
                )
            same = value is not None and value == _understood(column, str(right))
            part = Part(
                name, 4, same, absent if unreadable else given or absent, "as in the header", str(right)
            )
            parts.append(part.quoting(unreadable))
    return parts


def _understood(column: str, text: str) -> object:
    if column in _UNITS:
        try:
            return units.convert(text, _UNITS[column])
        except ValueError:
            return None
    if column == "contrast_phase":
        phases = [phase for phase, words in _PHASES.items() if re.search(words, text.casefold())]
        return phases[0] if len(phases) == 1 else None
    return text.casefold().split()


TASK: Task[Sequence[Row], SeriesGold] = Task(
    instruction=INSTRUCTION,
    answer_file="params.csv",
    read=partial(read_rows, model=Row, key="series_number"),
    blank=(),
    example=f"{','.join(Row.model_fields)}\n0,Its description,9.5,50,K1,arterial\n",
    schema=Row.model_json_schema(),
    lacking=lambda rows: (
        column for column in Row.model_fields if all(column in row.lacking() for row in rows)
    ),
    unreadable=lambda rows: (each for row in rows for each in row.unreadable()),
    gold=SeriesGold,
    verify=verify,
)
