"""The weighted checks that make up a viewer task's score, and ways to compare values.

Tolerances are inclusive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image as Pillow

from evaluation.viewer.submission.answers import UnreadableValue

Evidence = Literal["saved", "declared", "picture"]
ROUNDING = 1e-9  # Allows for floating-point error, so that 8.3 - 3.3 is within 5.


class NotGiven(str):
    """Text for the result page which says that a value is missing from the answer."""


NOT_GIVEN = NotGiven("not given")


@dataclass(frozen=True)
class Review:
    """A yes-or-no question for organizers about exported pictures that cannot be checked automatically."""

    key: str
    question: str
    picture: Pillow.Image
    credit: float | None  # The credit from the frozen ratings, or None if there are no ratings yet.


@dataclass(frozen=True)
class Part:
    """One weighted check within a viewer task, with the credit earned and the text to show for it."""

    name: str
    weight: float  # In percent of the task's score.
    credit: float  # From 0 to 1.
    # Teams see `measured`, `saved_note` and `limit`, so these must reveal nothing of the ground truth.
    measured: str  # What the submission gave.
    limit: str  # The condition for credit, in words.
    ground_truth: str = ""  # The expected value, or how far off the submission was.
    evidence: Evidence = "declared"
    doubt: Literal["", "self-reported"] = ""
    reviews: Sequence[Review] = ()
    saved_note: str = ""  # A remark on the saved shapes, such as how many there are.

    @property
    def summary(self) -> str:
        """Return the feedback that tells a team which values and annotations were found in its submission,
        for this component of a task's score.
        """
        return "; ".join(filter(None, (self.measured, self.saved_note)))

    @property
    def awaits_rating(self) -> bool:
        return any(review.credit is None for review in self.reviews)

    def with_unreadable(self, unreadable: Sequence[UnreadableValue]) -> "Part":
        """Return a copy of this score component whose feedback quotes the submitted values that could not be
        parsed, instead of calling them missing.
        """
        if not unreadable:
            return self
        quotes = ", ".join(dict.fromkeys(map(str, unreadable)))
        measured = f"given, but unreadable: {quotes}"
        if self.measured and not isinstance(self.measured, NotGiven):
            measured += f"; {self.measured}"
        return replace(self, measured=measured)

    def only_if(self, condition: bool, needs: str) -> "Part":
        """Return a copy of this score component that keeps its credit only if `condition` holds.

        `needs` describes that condition to the participant.
        """
        return replace(self, credit=self.credit if condition else 0, limit=f"{self.limit}, {needs}")


def is_close(value: float | None, other: float | None, tolerance: float) -> bool:
    """Return whether two values are both present and differ by at most `tolerance`."""
    return value is not None and other is not None and abs(value - other) <= tolerance + ROUNDING


def format_amount(value: float | None, unit: str = "") -> str:
    """Format a number with its unit, to at most two decimals. None becomes "not given"."""
    if value is None:
        return NOT_GIVEN
    separator = "" if unit in ("", "°", "%") else " "
    return f"{round(value, 2) + 0:g}{separator}{unit}"  # Adding 0 turns -0.0 into 0.0.


def score_within(
    name: str, value: float | None, ground_truth: float, tolerance: float, *, weight: float, unit: str = ""
) -> Part:
    """Return a scored check that earns full credit if `value` is within `tolerance` of the ground truth."""
    limit = f"within {format_amount(tolerance, unit)}"
    return Part(
        name,
        weight,
        is_close(value, ground_truth, tolerance),
        format_amount(value, unit),
        limit,
        format_amount(ground_truth, unit),
    )


def score_within_fraction(
    name: str, value: float | None, ground_truth: float, fraction: float, *, weight: float, unit: str = ""
) -> Part:
    """Return a scored check that earns full credit if the relative error of `value` is at most `fraction`."""
    part = score_within(name, value, ground_truth, fraction * abs(ground_truth), weight=weight, unit=unit)
    return replace(part, limit=f"within {fraction:.0%}")
