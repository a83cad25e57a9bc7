"""The parts of a task's score, and the checks that most are made of. Every limit is inclusive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image as Pillow

from evaluation.viewer.submission.answers import Unreadable

Evidence = Literal["saved", "declared", "picture"]
ROUNDING = 1e-9  # So that 8.3 - 3.3 is within 5.
NOT_GIVEN = "not given"


@dataclass(frozen=True)
class Review:
    """A question for the organizers, about exported pictures that cannot be checked."""

    key: str
    question: str
    picture: Pillow.Image
    credit: float | None  # By the frozen ratings. None until there are any.


@dataclass(frozen=True)
class Part:
    name: str
    weight: float  # In percent of the task.
    credit: float  # From 0 to 1.
    measured: (
        str  # What the run gave. Teams see this and the limit, so neither may tell anything of the gold.
    )
    limit: str
    gold: str = ""  # What it was compared with, or how far off it was.
    evidence: Evidence = "declared"
    doubt: Literal["", "self-reported"] = ""
    reviews: Sequence[Review] = ()

    @property
    def awaits_rating(self) -> bool:
        return any(review.credit is None for review in self.reviews)

    def quoting(self, unreadable: Sequence[Unreadable]) -> "Part":
        """Say that these values were given but unreadable, in place of any claim that they were left out."""
        if not unreadable:
            return self
        quotes = ", ".join(dict.fromkeys(map(str, unreadable)))
        rest = [each for each in self.measured.split("; ") if each and NOT_GIVEN not in each]
        return replace(self, measured="; ".join([f"given, but unreadable: {quotes}", *rest]))

    def only_if(self, condition: bool, needs: str) -> "Part":
        return replace(self, credit=self.credit if condition else 0, limit=f"{self.limit}, {needs}")


def close(value: float | None, other: float | None, tolerance: float) -> bool:
    return value is not None and other is not None and abs(value - other) <= tolerance + ROUNDING


def amount(value: float | None, unit: str = "") -> str:
    if value is None:
        return NOT_GIVEN
    return f"{round(value, 2) + 0:g}{'' if unit in '°%' else ' '}{unit}"


def within(
    name: str, value: float | None, gold: float, tolerance: float, *, weight: float, unit: str = ""
) -> Part:
    limit = f"within {amount(tolerance, unit)}"
    return Part(name, weight, close(value, gold, tolerance), amount(value, unit), limit, amount(gold, unit))


def within_share(
    name: str, value: float | None, gold: float, share: float, *, weight: float, unit: str = ""
) -> Part:
    part = within(name, value, gold, share * abs(gold), weight=weight, unit=unit)
    return replace(part, limit=f"within {share:.0%}")
