"""The data types for the charts on a submission's page. Scoring code gives the numbers, and the site draws
them.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from evaluation.contract.records import Record, Text

MAX_LINES = 20
MAX_POINTS = 500
MAX_CLASSES = 50

Points = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=1, max_length=MAX_POINTS)]


class _Chart(Record):
    title: Text
    caption: Text = ""
    revealing: bool = Field(
        True,
        description=(
            "Whether a team could work out ground truth from this chart, as it can from the steps of a ROC "
            "curve. A team then sees the chart only with full feedback."
        ),
    )


class LineChart(_Chart):
    """One or more curves on common axes, such as a ROC curve for each class."""

    type: Literal["lines"] = "lines"
    x_label: Text
    y_label: Text
    lines: dict[Text, Points] = Field(min_length=1, max_length=MAX_LINES)
    diagonal: bool = Field(False, description="Whether to draw the line y = x for reference.")
    log_x: bool = Field(False, description="Whether each step along x doubles the value, as for FROC.")

    @model_validator(mode="after")
    def _logarithms_exist(self) -> Self:
        if self.log_x and any(x <= 0 for points in self.lines.values() for x, _ in points):
            raise ValueError("With `log_x`, every x must be positive")
        return self


class ConfusionMatrix(_Chart):
    """How many cases of each true class (a row) were predicted as each class (a column)."""

    type: Literal["confusion"] = "confusion"
    true_classes: list[Text] = Field(min_length=1, max_length=MAX_CLASSES)
    predicted_classes: list[Text] = Field(min_length=1, max_length=MAX_CLASSES + 1)
    counts: list[list[FiniteFloat]]

    @model_validator(mode="after")
    def _has_a_count_for_each_pair(self) -> Self:
        if [len(row) for row in self.counts] != [len(self.predicted_classes)] * len(self.true_classes):
            raise ValueError(
                "`counts` needs a row for each true class, with a number for each predicted class"
            )
        return self


Chart = Annotated[LineChart | ConfusionMatrix, Field(discriminator="type")]
