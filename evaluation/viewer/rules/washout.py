"""Adrenal washout in percent, from the HU before contrast, in the portal venous phase and at 15 minutes."""

from evaluation.viewer.scoring.parts import ROUNDING


def absolute(unenhanced: float, venous: float, delayed: float) -> float | None:
    """None for a nodule that does not enhance."""
    return 100 * (venous - delayed) / (venous - unenhanced) if venous > unenhanced else None


def relative(venous: float, delayed: float) -> float | None:
    return 100 * (venous - delayed) / venous if venous > 0 else None


def favours_adenoma(unenhanced: float, venous: float, delayed: float) -> bool:
    """Relative washout decides only where there is no unenhanced scan, so it has no say here."""
    return unenhanced <= 10 or (absolute(unenhanced, venous, delayed) or 0) >= 60 - ROUNDING
