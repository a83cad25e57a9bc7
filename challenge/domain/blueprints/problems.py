"""The errors in a challenge's definition, each with its place in challenge.yaml."""

from collections.abc import Sequence
from dataclasses import dataclass

from challenge.domain.blueprints.base import Location
from challenge.domain.errors import Refused


@dataclass(frozen=True)
class BlueprintProblem:
    """One error in a challenge's definition, with the place in challenge.yaml where it is."""

    place: Location
    message: str


class InvalidBlueprint(Refused):
    """A challenge's definition has one or more errors."""

    def __init__(self, problems: Sequence[BlueprintProblem]) -> None:
        super().__init__("invalid", " ".join(problem.message for problem in problems))
        self.problems = problems
