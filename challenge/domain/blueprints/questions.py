"""The section of a challenge's definition that describes one registration question."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from challenge.domain.blueprints.base import Blueprint

MAX_QUESTIONS = 30  # In one challenge.
MAX_CHOICES = 300  # This is enough for a list of countries.
MAX_CHOICE_CHARACTERS = 200


def _as_one_line(text: str) -> str:
    return " ".join(text.replace("\0", "").split())


_Line = Annotated[str, AfterValidator(_as_one_line)]


class QuestionBlueprint(Blueprint):
    slug: str = Field(
        pattern=r"^[-a-zA-Z0-9_]{1,50}$",
        description="The question's short name. Importing changes the question that already has this name.",
    )
    label: _Line = Field(max_length=300, description="The question, as the registration form shows it.")
    help: _Line = Field("", max_length=500, description="An explanation that is shown below the question.")
    type: Literal["short-text", "long-text", "choice", "tick-box"] = Field(
        "short-text", description="The type of the answer: short-text, long-text, choice or tick-box."
    )
    choices: list[_Line] = Field([], description="For the type choice, the answers to choose one from.")
    required: bool = Field(False, description="People must answer. A required tick box must be ticked.")
    not_for_prize: bool = Field(
        False, description="For a tick box: the team of whoever ticks it is listed, but not for a prize."
    )

    @model_validator(mode="after")
    def _require_consistency(self) -> Self:
        if problem := self._problem():
            key, message = problem
            raise PydanticCustomError("question", message, {"within": (key,)})
        return self

    def _problem(self) -> tuple[str, str] | None:
        """Return the key whose value does not fit the rest of the question, and how to fix it."""
        if not self.label:
            return "label", "give the question"
        if self.type != "choice" and self.choices:
            return "choices", "only a question with one choice has choices. Remove them, or change the type"
        if self.type == "choice" and not 2 <= len(self.choices) <= MAX_CHOICES:
            return "choices", f"give from 2 to {MAX_CHOICES} choices"
        if not all(0 < len(choice) <= MAX_CHOICE_CHARACTERS for choice in self.choices):
            return "choices", f"give each choice from 1 to {MAX_CHOICE_CHARACTERS} characters"
        if len(set(self.choices)) < len(self.choices):
            return "choices", "a choice is listed twice. Remove one"
        if self.not_for_prize and self.type != "tick-box":
            return "not_for_prize", "only a tick box can rule out prizes"
        if self.not_for_prize and self.required:
            return "required", "everyone must tick a required box, so no team could win. Make it optional"
        return None
