"""The templates that a new challenge can start from."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from pydantic import JsonValue

from challenge.domain.blueprints import ChallengeBlueprint, PageBlueprint, PhaseBlueprint, TaskBlueprint
from evaluation.pipeline import kinds

log = logging.getLogger(__name__)

_TWO_PHASES = (
    "Develop a method on the validation phase, whose leaderboard is public. The test phase decides the "
    "ranking; its scores stay hidden until it has closed."
)


_METHOD_RULES = (
    "1. One account and one team per person.\n"
    "2. Predictions must come from your method alone, with no manual correction.\n"
    "3. Name any outside data and pretrained models in your submission's description."
)


def blank(slug: str, title: str) -> ChallengeBlueprint:
    return ChallengeBlueprint(slug=slug, title=title)


def _validation_and_test(*, ranks_methods: bool, preset: str | None) -> list[PhaseBlueprint]:
    """Return two phases: eight weeks of public validation from today, and then a week of private testing."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    test_opens, end = today + timedelta(weeks=8), today + timedelta(weeks=9)
    settings: dict[str, JsonValue] = {"preset": preset} if preset else {}
    return [
        PhaseBlueprint(
            slug="validation",
            title="Validation",
            opens_at=today,
            closes_at=end,
            ranks_methods=ranks_methods,
            settings=settings,
        ),
        PhaseBlueprint(
            slug="test",
            title="Test",
            opens_at=test_opens,
            closes_at=end,
            daily_quota=None,
            total_quota=3,
            private=True,
            ranks_methods=ranks_methods,
            settings=settings,
        ),
    ]


def _tasks(
    by_kind: dict[str, tuple[str, str]], *, ranks_methods: bool = False, presets: dict[str, str] | None = None
) -> list[TaskBlueprint]:
    """Return a task with a validation and a test phase for each kind, given its title and description.

    `presets` names the scoring preset of each kind that has one.
    """
    return [
        TaskBlueprint(
            slug=kind,
            title=title,
            kind=kind,
            description=description,
            phases=_validation_and_test(ranks_methods=ranks_methods, preset=(presets or {}).get(kind)),
        )
        for kind, (title, description) in by_kind.items()
    ]


def amos(slug: str, title: str) -> ChallengeBlueprint:
    tasks = {
        "segmentation": (
            "Organ segmentation",
            "Segment 15 abdominal organs in CT and MRI scans. Submissions are ranked by Dice.",
        ),
        "reports": (
            "Report generation",
            "Write the findings and impressions for the chest, abdomen and pelvis of each CT scan. "
            "Submissions are ranked by GREEN on the findings.",
        ),
        "vqa": (
            "Visual question answering",
            "Answer questions about CT scans in six clinical scopes. Submissions are ranked by accuracy.",
        ),
    }
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        summary="Abdominal organ segmentation, report generation and visual question answering.",
        description=_TWO_PHASES,
        rules=(
            f"{_METHOD_RULES}\n"
            "4. A report must describe its scan. Text aimed at the judge, or pasted in to gain score, "
            "disqualifies the submission."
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
        tasks=_tasks(tasks, presets={"segmentation": "amos"}),
    )


def medvqa_gi(slug: str, title: str) -> ChallengeBlueprint:
    tasks = {
        "synthesis": (
            "Image synthesis",
            "Generate one gastrointestinal endoscopy image for each prompt. Submissions are ranked by FID "
            "against all the hidden reference images.",
        ),
        "prompts": (
            "Prompt generation",
            "For each target (something that an image must show), write a short prompt that makes your "
            "model draw it, and send the images. Submissions are ranked by how many images show their "
            "target, and by how short the prompts are.",
        ),
    }
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        summary="Synthetic endoscopy images from text, and the prompts that make them.",
        description=_TWO_PHASES,
        rules=(
            "1. One account and one team per person.\n2. Every image must be generated by your model from "
            "its prompt. Real images are forbidden, whether retrieved, cropped, mirrored or otherwise "
            "edited. Submissions are searched for them, and one that has them is disqualified.\n3. Send "
            "the images as they came, without choosing among them or retouching them by hand.\n4. Name any "
            "outside data and pretrained models in your submission's description."
        ),
        pages=[
            PageBlueprint(
                slug="evaluation",
                title="Evaluation",
                text=(
                    "FID and KID measure how far your images are from the hidden real ones, and IS how "
                    "varied they are, all by an Inception network. Since these follow quality only "
                    "loosely, the leaderboard adds measures on DINOv2: a Fréchet distance, precision and "
                    "density for realism, and recall and coverage for variety. The numbers cannot be "
                    "compared with those published for MedVQA-GI 2024, which were computed "
                    "otherwise.\n\nFor prompts, a target's score is accuracy × (0.75 + 0.25 × "
                    "conciseness). Accuracy is the share of its images that show it, and conciseness is "
                    "its par over your prompt's words, at most 1. The organizers rate one submission of "
                    "each team, blinded. Until then, a classifier gives a provisional score on the targets "
                    "that it can recognize."
                ),
            )
        ],
        tasks=_tasks(tasks),
    )


def dicom_viewers(slug: str, title: str) -> ChallengeBlueprint:
    task = (
        "Viewer tasks",
        "Have your agent measure, annotate and export in a DICOM viewer, on your own machine. Submissions "
        "are ranked by their mean score over the tasks. Name the method with each submission, because each "
        "of your methods gets its own leaderboard row.",
    )
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        summary="Reading, measuring and annotating in DICOM viewers, for agents that operate a desktop.",
        description=_TWO_PHASES,
        rules=(
            "1. One account and one team per person.\n"
            "2. Your agent must do each task by itself, with no help from a person.\n"
            "3. It may read a study only through the task's viewer, except in the control task, which "
            "repeats a viewer task by script.\n"
            "4. Send its output files and logs unedited. A submission counts as self-reported until we have "
            "verified it."
        ),
        pages=[
            PageBlueprint(
                slug="evaluation",
                title="Evaluation",
                text=(
                    "Each task scores from 0 to 1, as the sum of its parts, and a task that is left out "
                    "scores 0. Everything is measured from your geometry on the task's own images. The "
                    "scripted control is shown beside its task, and is in no mean. The file-access audit "
                    "is reported apart from the score, unless the task's page requires logs.\n\n"
                    "The tasks are for RadiAnt and MicroDicom on Windows, Horos on macOS, and Weasis on "
                    "either. The overall score needs all of them in one upload. Each platform, viewer and "
                    "difficulty also has its own leaderboard."
                ),
            )
        ],
        tasks=_tasks({"viewer": task}, ranks_methods=True),
    )


def with_one_task(kind: str, preset: str | None, slug: str, title: str) -> ChallengeBlueprint:
    """Build a challenge with one task of a kind. With a preset, it is scored and ranked as a known challenge
    was.
    """
    verifier = kinds.load(kind)
    description = verifier.presets[preset].description if preset else ""
    return ChallengeBlueprint(
        slug=slug,
        title=title,
        description=_TWO_PHASES,
        rules=_METHOD_RULES,
        tasks=_tasks({kind: (kind.capitalize(), description)}, presets={kind: preset} if preset else {}),
    )


class Template(NamedTuple):
    """A template for a new challenge. `build` takes the challenge's slug and title."""

    description: str
    build: Callable[[str, str], ChallengeBlueprint]
    group: str = ""  # The heading under which it is listed.


_WHOLE_CHALLENGES = {
    "blank": Template("Nothing", blank),
    "amos": Template(
        "AMOS: segmentation, reports and questions, each with a public validation and a private test phase",
        amos,
    ),
    "medvqa-gi": Template(
        "MedVQA-GI: image synthesis and prompt generation, with the same two phases", medvqa_gi
    ),
    "dicom-viewers": Template(
        "DICOM viewers: tasks for desktop agents, with the same two phases", dicom_viewers
    ),
}


def available() -> dict[str, Template]:
    """Return the templates by name: the built-in challenges, each kind that has presets or an example, and
    each preset.
    """
    templates = dict(_WHOLE_CHALLENGES)
    for kind in kinds.installed():
        try:
            verifier = kinds.load(kind)
        # One broken plug-in must not keep organizers from starting other challenges.
        except Exception:
            log.exception("Could not load the scoring code for %s tasks.", kind)
            continue
        if verifier.example:
            description = f"{verifier.title}, for any data and any metric"
            templates.setdefault(kind, Template(description, partial(with_one_task, kind, None)))
        elif verifier.presets:
            description = f"{verifier.title} with your own data and metrics"
            templates.setdefault(
                kind, Template(description, partial(with_one_task, kind, None), verifier.title)
            )
        for name, preset in verifier.presets.items():
            build = partial(with_one_task, kind, name)
            templates.setdefault(name, Template(preset.title, build, verifier.title))
    return templates
