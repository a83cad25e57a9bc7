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
    phases = [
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
    ]
    tasks = {
        "segmentation": (
            "Organ segmentation",
            "Segment 15 abdominal organs in CT and MRI scans. Runs are ranked by Dice.",
        ),
        "reports": (
            "Report generation",
            "Write the findings and impressions for the chest, abdomen and pelvis of each CT scan. Runs are "
            "ranked by GREEN on the findings.",
        ),
        "vqa": (
            "Visual question answering",
            "Answer questions about CT scans in six clinical scopes. Runs are ranked by accuracy.",
        ),
    }
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        summary="Abdominal organ segmentation, report generation and visual question answering.",
        description=(
            "Develop a method on the validation phase, whose board is public. The test phase decides the "
            "ranking; its scores stay hidden until it has closed."
        ),
        rules=(
            "1. One account and one team per person.\n"
            "2. Predictions must come from your method alone, with no manual correction.\n"
            "3. Name any outside data and pretrained models in your run's description.\n"
            "4. A report must describe its scan. Text aimed at the judge, or pasted in to gain score, "
            "disqualifies the run."
        ),
        pages=[
            PageBlueprint(
                slug="evaluation",
                title="Evaluation",
                text=(
                    "Dice and the normalized surface distance (NSD) are taken per organ, averaged within "
                    "each case, and then over the cases. An organ that only one of the two maps has "
                    "scores 0, and one that neither has is left out.\n\n"
                    "GREEN is matched findings over matched findings plus clinically significant errors, "
                    "as a language model counts them. It is averaged per region, and then over the "
                    "regions. An empty report scores 0.\n\n"
                    "Accuracy is the share of all questions that are answered correctly. An answer that "
                    "states no single option is wrong."
                ),
            )
        ],
        tasks=[
            TaskBlueprint(slug=kind, title=name, kind=kind, description=description, phases=phases)
            for kind, (name, description) in tasks.items()
        ],
    )


PRESETS: dict[str, tuple[str, Callable[[str, str], ChallengeBlueprint]]] = {
    "blank": ("Nothing", blank),
    "amos": (
        "AMOS: segmentation, reports and questions, each with a public validation and a private test phase",
        amos,
    ),
}
