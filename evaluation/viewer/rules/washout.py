"""Compute adrenal washout from the HU before contrast, in the portal venous phase, and after 15 minutes."""

from evaluation.viewer.scoring.parts import ROUNDING


def absolute(unenhanced: float, venous: float, delayed: float) -> float | None:
    """Return the absolute washout in percent, or None if the nodule does not enhance."""
    return 100 * (venous - delayed) / (venous - unenhanced) if venous > unenhanced else None


def relative(venous: float, delayed: float) -> float | None:
    """Return the relative washout in percent, or None if the venous HU is not positive."""
    return 100 * (venous - delayed) / venous if venous > 0 else None


def favours_adenoma(unenhanced: float, venous: float, delayed: float) -> bool:
    """Return whether the HU values favour an adenoma: at most 10 HU unenhanced, or 60% absolute washout.

    Relative washout is not used, since it decides only when there is no unenhanced scan.
    """
    return unenhanced <= 10 or (absolute(unenhanced, venous, delayed) or 0) >= 60 - ROUNDING
