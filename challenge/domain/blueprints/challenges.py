"""The sections of a challenge's definition that describe the challenge, its pages and its tasks."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
)
from pydantic_core import PydanticCustomError

from challenge.domain.blueprints.base import Blueprint, Markdown, Named, Title, normalize_markdown
from challenge.domain.blueprints.phases import PhaseBlueprint
from challenge.domain.blueprints.questions import MAX_QUESTIONS, QuestionBlueprint

MAX_AGREEMENT_CHARACTERS = 100_000
MAX_PICTURES = 200  # In one challenge.
MAX_LIST_ITEMS = 100  # In each of its lists of people, sponsors and prizes.


class PageBlueprint(Named):
    text: Markdown = Field(description="The text of the page, in Markdown.")


class TaskBlueprint(Named):
    kind: str = Field(
        description=(
            "The type of the task, such as segmentation, which selects the scoring code. It cannot "
            "change once there is ground truth."
        )
    )
    description: Markdown = Field(
        "", description="The task's description, which tells participants what to submit, in Markdown."
    )
    phases: list[PhaseBlueprint] = Field(
        [],
        description=(
            "The stages of the task, such as validation and test. Each has its own dates, ground truth "
            "and leaderboard."
        ),
    )


class PersonBlueprint(Blueprint):
    name: Title = Field(description="The person's name.")
    affiliation: str = Field("", max_length=300, description="The person's institution.")
    role: str = Field("", max_length=100, description="The person's role, such as Chair.")
    url: str = Field("", max_length=2_000, description="The http or https link to a page about the person.")
    picture: str = Field("", description="The path of a portrait.")


class SponsorBlueprint(Blueprint):
    name: Title = Field(description="The sponsor's name.")
    url: str = Field("", max_length=2_000, description="The http or https link to the sponsor's site.")
    picture: str = Field("", description="The path of the sponsor's logo.")


class PrizeBlueprint(Blueprint):
    name: Title = Field(description="The prize's name, such as First place.")
    award: Title = Field(description="What the winner gets.")
    details: str = Field("", max_length=500, description="Any conditions of the prize.")


class ChallengeBlueprint(Named):
    summary: str = Field(
        "",
        max_length=300,
        description="A one-line summary of the challenge, shown in the site's list of challenges.",
    )
    description: Markdown = Field("", description="The text of the challenge's front page, in Markdown.")
    rules: Markdown = Field(
        "", description="The rules that participants accept when they join the challenge, in Markdown."
    )
    admission: Literal["open", "approval", "invitation"] = Field(
        "open", description="Who may join: open, approval (by an organizer) or invitation."
    )
    team_size: int = Field(5, ge=1, le=32_767, description="The most members that a team may have.")
    overall_board: bool = Field(
        False,
        description="Also show an overall leaderboard, which ranks teams by their mean rank over all tasks.",
    )
    forum: Literal["participants", "public"] = Field(
        "participants",
        description=(
            "Who uses the forum: participants (and organizers), or public (everyone reads, and every user "
            "can write). Announcements are public either way."
        ),
    )
    requires_affiliation: bool = Field(
        False, description="Participants must give their full name and affiliation when they register."
    )
    agreement: Markdown | None = Field(
        None,
        description=(
            'The data-use agreement that participants accept before they get any data, in Markdown, or "" '
            "for none. After a change, everyone must accept it again. If left out, the site keeps its own."
        ),
    )
    questions: list[QuestionBlueprint] | None = Field(
        None,
        max_length=MAX_QUESTIONS,
        description="The questions that people answer on registering. If left out, the site keeps its own.",
    )
    # For each of the next seven keys, None keeps what the site has.
    banner: str | None = Field(
        None,
        description=(
            'The path of the picture at the top of the front page, or "" for none. About 2,000 × 500 pixels '
            "is best. If this or one of the next six keys is left out, the site keeps what it has."
        ),
    )
    pictures: list[str] | None = Field(
        None,
        max_length=MAX_PICTURES,
        description=(
            "The paths of further pictures, which Markdown texts show with ![Description](path). Importing "
            "deletes the site's pictures that this file does not name."
        ),
    )
    people: list[PersonBlueprint] | None = Field(
        None,
        max_length=MAX_LIST_ITEMS,
        description="The organizers whom the front page names. This gives nobody an organizer's rights.",
    )
    sponsors: list[SponsorBlueprint] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="The sponsors that the front page shows."
    )
    prizes: list[PrizeBlueprint] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="The prizes that the front page lists."
    )
    contact_email: str | None = Field(
        None, max_length=254, description="The email address for questions, which the front page shows."
    )
    citation: Annotated[str, Field(max_length=10_000), AfterValidator(normalize_markdown)] | None = Field(
        None, description="The reference that papers about the challenge should give, as text or BibTeX."
    )
    # This is only for a new challenge, and never read from a file: organizers publish once the checklist
    # passes.
    published: bool = False
    pages: list[PageBlueprint] = Field(
        [], description="Extra pages of the challenge's site, in the order in which they are linked."
    )
    tasks: list[TaskBlueprint] = Field(
        [], description="The challenge's tasks: the problems that participants solve."
    )

    @field_validator("contact_email")
    @classmethod
    def _require_one_address(cls, address: str | None) -> str | None:
        """Catch the usual mistakes here, where their line is known. The site checks the rest."""
        if address and not re.fullmatch(r"[^@\s<>]+@[^@\s<>]+", address):
            raise PydanticCustomError("email", "give one email address, such as organizers@example.org")
        return address
