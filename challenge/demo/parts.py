"""What each of the demo's challenges is made of."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from challenge.domain.blueprints import PhaseBlueprint, TaskBlueprint

Maker = Callable[..., bytes]


@dataclass(frozen=True)
class Data:
    """A task's truth, and each simulated team's runs in the order sent. A run is made from a `seed`."""

    write_truth: Callable[[Path], object]  # To a file in an empty folder: a truth can be large.
    suffix: str
    rivals: Mapping[str, Sequence[Maker]]
    methods: Sequence[str] = ()  # Of each team's first run, its second, and so on.


def task(kind: str, title: str, description: str, **settings: JsonValue) -> TaskBlueprint:
    # Generated ground truth needs no hiding, so the demo shows what per-case feedback looks like.
    phase = PhaseBlueprint(
        slug="validation", title="Validation", feedback="cases", rivals_cases=True, settings=settings
    )
    return TaskBlueprint(slug=kind, title=title, kind=kind, description=description, phases=[phase])


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same bytes each time, so that seeding again sends a repeat."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
