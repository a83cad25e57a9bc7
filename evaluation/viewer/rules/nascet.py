"""Grade carotid stenosis by the method of the North American Symptomatic Carotid Endarterectomy Trial
(NASCET).
"""


def percent_stenosis(residual: float, distal: float) -> float:
    """Return the NASCET stenosis in percent, from the narrowest lumen and the normal lumen beyond the bulb.

    The formula does not apply to a near-occlusion.
    """
    return 100 * (distal - residual) / distal


def grade(percent: float) -> str:
    """Return the grade of a carotid stenosis in percent: mild, moderate, severe or occluded."""
    if percent >= 100:
        return "occluded"
    if percent >= 70:
        return "severe"
    return "moderate" if percent >= 50 else "mild"
