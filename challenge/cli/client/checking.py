"""Check a submission on the participant's own machine, with the same code that the site uses."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path

from pydantic import ValidationError

from challenge.cli.client.api_types import CheckReport
from challenge.cli.client.errors import ClientError
from evaluation.contract import Context, Problem, Unavailable
from evaluation.intake import IntakeError, open_bundle, read_json
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.packing import bundle_sources, write_zip
from evaluation.pipeline.rubric import Brief
from evaluation.runtime.local_context import local_context

_HOW_TO_UPGRADE = "To update the client, run the install command on the task's page with --force-reinstall."


@contextmanager
def packed(submission: Path) -> Iterator[Path]:
    """Provide the file to upload for a submission, packing a folder into a temporary zip.

    A folder that cannot be packed is passed on as it is, so that `check` can report the reason.
    """
    with ExitStack() as stack:
        if submission.is_dir():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-run-")))
            with suppress(IntakeError), open_bundle(submission) as files:
                submission = write_zip(
                    folder / f"{submission.resolve().name or 'run'}.zip", bundle_sources(files)
                )
        yield submission


def read_manifest(path: Path) -> object:
    """Read a starter kit's manifest.json, given either that file or the kit's zip."""
    try:
        with open_bundle(path) as files:
            entry = files.find("manifest.json") or files.entries[0]
            return read_json(files, entry.name)
    except IntakeError as error:
        raise ClientError("bad-manifest", error.message) from None


def takes_algorithms(manifest: object) -> bool:
    """Return whether a starter kit's manifest.json is that of a phase that takes algorithms."""
    return isinstance(manifest, dict) and manifest.get("algorithm") is not None


def check(
    manifest: object, file: Path, *, kit: Path | None = None, weights: Path | None = None
) -> CheckReport:
    """Check a submission's format against the manifest.json of a task's starter kit, and return the problems
    found.

    If the phase takes algorithms, `file` is an image. It is run on the examples if `kit` is given, as the
    kit's folder, its zip or its manifest.json.
    """
    try:
        brief = Brief.model_validate(manifest)
    except ValidationError:
        raise ClientError(
            "bad-manifest",
            "That file is not a starter kit's manifest.json. Give the one from the task's starter kit.",
        ) from None
    try:
        if brief.format > 1:
            raise Unavailable(
                f"The task's manifest.json has format {brief.format}, which needs a newer version of this "
                "client."
            )
        with redirect_stdout(sys.stderr), local_context(brief.kind) as context:
            if brief.algorithm is None:
                problems = scoring.check(brief, file, context)
            else:
                problems = _check_image(brief, file, kit, weights, context)
    except (Unavailable, kinds.UnknownKind, kinds.BadSettings) as error:
        raise ClientError("cannot-check", f"{error} {_HOW_TO_UPGRADE}") from None
    return {
        "valid": not scoring.has_error(problems),
        "problems": [json.loads(problem.model_dump_json()) for problem in problems],
    }


def _check_image(
    brief: Brief, image: Path, kit: Path | None, weights: Path | None, context: Context
) -> list[Problem]:
    from evaluation.algorithms import local
    from evaluation.algorithms.settings import takes_code

    problems = local.check_archive(brief, image)
    if problems or kit is None or takes_code(brief.algorithm):
        return problems
    try:
        return local.run_examples(brief, kit, image, weights, context, show_log=print)
    except local.NoExamples:
        raise ClientError(
            "no-examples",
            f"The starter kit's examples are missing from {kit}. Unpack the whole kit, or name its zip.",
        ) from None
    except Unavailable as error:
        raise ClientError(
            "no-sandbox", f"The image is well formed, but cannot be run here. {error}"
        ) from None
