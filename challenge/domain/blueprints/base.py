"""The base class of a challenge's sections, and the kinds of value that several sections have."""

import re
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    field_validator,
)
from pydantic_core import PydanticCustomError

Location = tuple[str | int, ...]  # The keys and list indexes that lead to a value in challenge.yaml.

MARKDOWN_FIELDS = ("description", "rules", "text", "agreement")


def normalize_markdown(text: str) -> str:
    """Normalize Markdown text, so that the same text compares equal whichever browser or editor saved it."""
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff\n").rstrip()


Markdown = Annotated[str, AfterValidator(normalize_markdown)]
Title = Annotated[str, Field(min_length=1, max_length=200)]
Quota = Annotated[int, Field(ge=0)]


class Blueprint(BaseModel):
    """The base class of the sections of a challenge's definition, such as a task or a phase.

    It refuses unknown keys and repeated names.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    @field_validator("pages", "tasks", "phases", "attachments", "questions", check_fields=False)
    @classmethod
    def _require_distinct_names(cls, parts: list["Blueprint"] | None) -> list["Blueprint"] | None:
        key = "slug" if parts and "slug" in type(parts[0]).model_fields else "title"
        seen = set()
        for index, name in enumerate(getattr(part, key) for part in parts or ()):
            if name in seen:
                context = {"within": (index, key), "name": name}
                raise PydanticCustomError("repeated", "'{name}' is used twice. Rename one", context)
            seen.add(name)
        return parts


B = TypeVar("B", bound=Blueprint)


class Named(Blueprint):
    slug: str = Field(
        pattern=r"^[-a-zA-Z0-9_]{1,50}$",
        description=(
            "The short name used in URLs, made of letters, digits, - and _. Importing challenge.yaml "
            "updates the challenge, page, task or phase that already has this name."
        ),
    )
    title: Title = Field(description="The title shown on the site's pages.")


def from_row(model: type[B], row: object, **given: object) -> B:
    """Build one section of a challenge's definition, such as a phase, from a database row.

    Keyword arguments replace the row's fields.
    """
    return model(**{name: getattr(row, name) for name in model.model_fields if name not in given}, **given)
