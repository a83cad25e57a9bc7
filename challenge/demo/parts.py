"""The building blocks that the demo's challenges share."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from challenge.domain.blueprints import PhaseBlueprint, TaskBlueprint

SubmissionBuilder = Callable[..., bytes]  # It takes the keyword argument `seed`.


@dataclass(frozen=True)
class DemoTaskData:
    """How to generate one demo task's ground truth, and each simulated team's submissions to that task."""

    write_ground_truth: Callable[[Path], object]  # It writes to a file, because ground truth can be large.
    suffix: str
    rivals: Mapping[str, Sequence[SubmissionBuilder]]  # By team name, in the order in which they are sent.
    methods: Sequence[str] = ()  # The method names of each team's first submission, its second, and so on.
    phase: str = "validation"
    ground_truth_suffix: str = ""  # If it differs from that of the submissions.
    inputs: bytes | None = None  # If the task takes algorithms, the zip of its hidden inputs.


def task(
    kind: str,
    title: str,
    description: str,
    *,
    feedback: Literal["cases", "full"] = "cases",
    days: int | None = None,
    **settings: JsonValue,
) -> TaskBlueprint:
    """Return the definition of a demo task with one validation phase, which closes in `days` days."""
    # Generated ground truth needs no hiding, so the demo shows what per-case feedback looks like.
    phase = PhaseBlueprint(
        slug="validation",
        title="Validation",
        closes_at=None if days is None else end_of_day_in(days),
        feedback=feedback,
        rivals_cases=True,
        scans_public=feedback == "full",
        settings=settings,
    )
    return TaskBlueprint(slug=kind, title=title, kind=kind, description=description, phases=[phase])


def end_of_day_in(days: int) -> datetime:
    """Return 23:59 UTC on the day that is this many days from now."""
    return datetime.combine(datetime.now(UTC).date() + timedelta(days=days), time(23, 59), UTC)


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Pack files into a zip without timestamps, so that the same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
