"""Compute the RECIST 1.1 response of target lesions at the first follow-up. Sizes are in millimetres."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from evaluation.viewer.scoring.parts import ROUNDING

Response = Literal["CR", "PR", "SD", "PD"]


class Target(NamedTuple):
    """A target lesion's size in mm at both visits: its longest diameter, or a lymph node's short axis."""

    baseline: float
    followup: float
    is_node: bool = False


def percent_change(baseline_sum: float, followup_sum: float) -> float | None:
    """Return the change in the sum of diameters in percent, or None if the baseline sum is not positive."""
    return 100 * (followup_sum - baseline_sum) / baseline_sum if baseline_sum > 0 else None


def response(targets: Sequence[Target]) -> Response:
    """Return the RECIST response (CR, PR, SD or PD) at the first follow-up, assuming no new lesions."""
    if all(each.followup < 10 if each.is_node else each.followup == 0 for each in targets):
        return "CR"
    before, after = sum(each.baseline for each in targets), sum(each.followup for each in targets)
    if after - before >= max(0.2 * before, 5) - ROUNDING:
        return "PD"
    return "PR" if before - after >= 0.3 * before - ROUNDING else "SD"
