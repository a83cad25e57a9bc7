"""Pydantic models (blueprints) that define a whole challenge, as a challenge.yaml file or a built-in template
does.

This package needs no Django, so that `medalist challenge init` runs without a site.
"""

from challenge.domain.blueprints.base import (
    MARKDOWN_FIELDS,
    Blueprint,
    Location,
    from_row,
    normalize_markdown,
)
from challenge.domain.blueprints.challenges import (
    MAX_AGREEMENT_CHARACTERS,
    MAX_LIST_ITEMS,
    MAX_PICTURES,
    ChallengeBlueprint,
    PageBlueprint,
    PersonBlueprint,
    PrizeBlueprint,
    SponsorBlueprint,
    TaskBlueprint,
)
from challenge.domain.blueprints.files import FileContent, picture_key, portable_name
from challenge.domain.blueprints.phases import AlgorithmBlueprint, AttachmentBlueprint, PhaseBlueprint
from challenge.domain.blueprints.problems import BlueprintProblem, InvalidBlueprint
from challenge.domain.blueprints.questions import MAX_QUESTIONS, QuestionBlueprint
from challenge.domain.blueprints.scoring_settings import settings_with_defaults

__all__ = [
    "MARKDOWN_FIELDS",
    "MAX_AGREEMENT_CHARACTERS",
    "MAX_LIST_ITEMS",
    "MAX_PICTURES",
    "MAX_QUESTIONS",
    "AlgorithmBlueprint",
    "AttachmentBlueprint",
    "Blueprint",
    "BlueprintProblem",
    "ChallengeBlueprint",
    "FileContent",
    "InvalidBlueprint",
    "Location",
    "PageBlueprint",
    "PersonBlueprint",
    "PhaseBlueprint",
    "PrizeBlueprint",
    "QuestionBlueprint",
    "SponsorBlueprint",
    "TaskBlueprint",
    "from_row",
    "normalize_markdown",
    "picture_key",
    "portable_name",
    "settings_with_defaults",
]
