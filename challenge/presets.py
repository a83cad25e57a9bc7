"""The templates that a new challenge can start from."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from challenge.domain.blueprints import ChallengeBlueprint, PageBlueprint, PhaseBlueprint, TaskBlueprint


def blank(slug: str, title: str) -> ChallengeBlueprint:
    return ChallengeBlueprint(slug=slug, title=title)


def amos(slug: str, title: str) -> ChallengeBlueprint:
    """Eight weeks of public validation from today, then a private test week."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    test_opens, end = today + timedelta(weeks=8), today + timedelta(weeks=9)
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        summary="Abdominal multi-organ segmentation in CT and MRI.",
        description=(
            "Develop a method on the validation phase, whose board is public. The test phase decides the "
            "ranking; its scores stay hidden until it has closed."
        ),
        rules=(
            "1. One account and one team per person.\n"
            "2. Predictions must come from your method alone, with no manual correction.\n"
            "3. Name any outside data and pretrained models in your run's description."
        ),
        pages=[
            PageBlueprint(
                slug="evaluation",
                title="Evaluation",
                text=(
                    "Dice and the normalized surface distance (NSD) are taken per organ, averaged within "
                    "each case, and then over the cases. An organ that only one of the two maps has "
                    "scores 0, and one that neither has is left out."
                ),
            )
        ],
        tasks=[
            TaskBlueprint(
                slug="segmentation",
                title="Organ segmentation",
                kind="segmentation",
                description="Segment 15 abdominal organs in CT and MRI scans. Runs are ranked by Dice.",
                phases=[
                    PhaseBlueprint(slug="validation", title="Validation", opens_at=today, closes_at=end),
                    PhaseBlueprint(
                        slug="test",
                        title="Test",
                        opens_at=test_opens,
                        closes_at=end,
                        daily_quota=None,
                        total_quota=3,
                        feedback="summary",
                        private=True,
                    ),
                ],
            )
        ],
    )


PRESETS: dict[str, tuple[str, Callable[[str, str], ChallengeBlueprint]]] = {
    "blank": ("Nothing", blank),
    "amos": ("AMOS: organ segmentation, with a public validation and a private test phase", amos),
}
