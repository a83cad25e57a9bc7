"""Tell participants that copied or repeated images can keep a submission off the leaderboard for review."""

from collections.abc import Mapping

from evaluation import wording
from evaluation.contract import Problem
from evaluation.synthesis.settings import ImageSettings


def describe_rules(settings: ImageSettings, *, has_targets: bool) -> str:
    """Write a phase's rules on copied and repeated images as Markdown. Return "" if it has none."""
    causes = []
    if settings.detect_copies and settings.hold_copies < 1:
        causes.append(
            f"more than {_percent(settings.hold_copies)} of its images are real ones, even if edited"
        )
    if _holds_repeats(settings):
        images = "its images, or of the images for any one target," if has_targets else "its images"
        causes.append(f"more than {_percent(settings.hold_duplicates)} of {images} repeat others in it")
    if not causes:
        return ""
    return (
        "\n\n**Send only generated images.** A submission is held off the leaderboard until the organizers "
        f"have reviewed it if {', or if '.join(causes)}."
    )


def repeat_warnings(earlier: Mapping[str, str], settings: ImageSettings) -> list[Problem]:
    """Warn about repeated images, if they can keep a submission off the leaderboard until it is reviewed.

    `earlier` maps a repeat to its original.
    """
    if not earlier or not _holds_repeats(settings):
        return []
    pairs = wording.listing((f"{later} repeats {first}" for later, first in earlier.items()), 5)
    message = (
        f"{pairs}. A submission stays off the leaderboard until the organizers review it if more than "
        f"{_percent(settings.hold_duplicates)} of its images, or of one case's images, are repeats. Replace "
        "the repeats with different images."
    )
    return [Problem.warning("repeats", message, file=next(iter(earlier)))]


def _holds_repeats(settings: ImageSettings) -> bool:
    return settings.detect_copies and settings.hold_duplicates < 1


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
