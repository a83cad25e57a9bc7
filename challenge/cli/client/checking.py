"""The site's check of a run, on one's own machine."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from challenge.cli.client.errors import Stop
from evaluation.contract import Unavailable
from evaluation.intake import IntakeError, open_bundle, read_json
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.packing import bundle_sources, write_zip
from evaluation.pipeline.rubric import Brief
from evaluation.runtime.local_context import local_context

_UPGRADE = "Install the client again as the task's page shows, with --force-reinstall."


@contextmanager
def packed(run: Path) -> Iterator[Path]:
    """What is uploaded for `run`. A folder that cannot be packed is left for `check` to say why."""
    with ExitStack() as stack:
        if run.is_dir():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-run-")))
            with suppress(IntakeError), open_bundle(run) as files:
                run = write_zip(folder / f"{run.resolve().name or 'run'}.zip", bundle_sources(files))
        yield run


def read_manifest(path: Path) -> Any:
    try:
        with open_bundle(path) as files:
            entry = files.find("manifest.json") or files.entries[0]
            return read_json(files, entry.name)
    except IntakeError as error:
        raise Stop("bad-manifest", error.message) from None


def check(manifest: Any, file: Path) -> dict[str, Any]:
    try:
        brief = Brief.model_validate(manifest)
    except ValidationError:
        raise Stop("bad-manifest", "That is not a starter kit's manifest.json.") from None
    try:
        if brief.format > 1:
            raise Unavailable(f"The manifest has format {brief.format}, which is newer than this client.")
        with redirect_stdout(sys.stderr), local_context(brief.kind) as context:
            problems = scoring.check(brief, file, context)
    except (Unavailable, kinds.UnknownKind, kinds.BadSettings) as error:
        raise Stop("cannot-check", f"{error} {_UPGRADE}") from None
    return {"valid": not scoring.has_error(problems), "problems": [each.model_dump() for each in problems]}
