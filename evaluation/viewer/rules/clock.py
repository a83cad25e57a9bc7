"""Compute the clock position of a breast lesion, as seen when facing the patient."""

import math
from typing import Literal


def clock_position(side: Literal["R", "L"], *, lateral: float, upward: float, angle: float) -> float:
    """Return a breast lesion's clock position, above 0 and up to 12, assuming that the breast is rigid.

    `lateral` is the offset from the nipple line on the CC view, and `upward` is the offset on the MLO view.
    `angle` is the MLO detector's angle from the horizontal, in degrees with either sign.
    """
    tilt = math.radians(abs(angle))
    superior = (upward - lateral * math.cos(tilt)) / math.sin(tilt)
    turn = math.degrees(math.atan2(-lateral if side == "R" else lateral, superior))
    return round(turn / 30, 9) % 12 or 12


def hours_apart(a: float, b: float) -> float:
    """Return the hours between two clock positions, going the shorter way round (0 to 6)."""
    return min((a - b) % 12, (b - a) % 12)
