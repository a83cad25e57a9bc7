"""Find the engine that runs sandboxes on this host."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from evaluation.contract import Unavailable
from evaluation.sandbox.description import Description, Image, Outcome, Supervise


class Session(Protocol):
    def invoke(self, inputs: Path, output_folder: Path) -> Outcome: ...


class Engine(Protocol):
    name: str

    def image(
        self, key: str, fetch: Callable[[], Path], supervise: Supervise
    ) -> AbstractContextManager[Image]: ...

    def folder(
        self, key: str, fetch: Callable[[], Path], supervise: Supervise
    ) -> AbstractContextManager[Path]: ...

    def run(self, description: Description, supervise: Supervise) -> Outcome: ...

    def serve(
        self, description: Description, supervise: Supervise, *, input_target: str, port: int = 4743
    ) -> AbstractContextManager[Session]: ...


def find(cache_folder: Path, budget_bytes: int) -> Engine:
    """Return this host's engine. Raise Unavailable, with what to install, if it has none."""
    raise Unavailable("This host has no sandbox.")
