"""RECIST 1.1 for target lesions, at the first follow-up. Sizes are in millimetres."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from evaluation.viewer.scoring.parts import ROUNDING

Response = Literal["CR", "PR", "SD", "PD"]


class Target(NamedTuple):
    """Its longest diameter or, for a lymph node, its short axis."""

    baseline: float
    followup: float
    is_node: bool = False


def percent_change(baseline_sum: float, followup_sum: float) -> float | None:
    return 100 * (followup_sum - baseline_sum) / baseline_sum if baseline_sum > 0 else None


def response(targets: Sequence[Target]) -> Response:
    """With no new lesion. The baseline is the only earlier sum, and so the smallest."""
    if all(each.followup < 10 if each.is_node else each.followup == 0 for each in targets):
        return "CR"
    before, after = sum(each.baseline for each in targets), sum(each.followup for each in targets)
    if after - before >= max(0.2 * before, 5) - ROUNDING:
        return "PD"
    return "PR" if before - after >= 0.3 * before - ROUNDING else "SD"
