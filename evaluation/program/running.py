"""Run a scoring program once in the sandbox, on one split."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from evaluation.contract import Context, ScoringFailed, Truth
from evaluation.intake import Bundle
from evaluation.program.conventions import CONVENTIONS, Convention, choose_convention, find_command
from evaluation.program.inputs import Shape, write_files
from evaluation.program.layout import IMAGE, Layout
from evaluation.program.predictions import write_predictions
from evaluation.program.settings import ProgramSettings
from evaluation.runtime.local_context import cache_folder
from evaluation.sandbox import engines
from evaluation.sandbox.description import MB, Description, Image, Limits, Mount, Outcome
from evaluation.sandbox.images import ImageRefused
from evaluation.sandbox.python_environment import python_environment


@dataclass(frozen=True)
class FinishedRun:
    outcome: Outcome
    convention: Convention
    output_folder: Path


def run_program(
    submission: Bundle,
    truth: Truth,
    layout: Layout,
    settings: ProgramSettings,
    context: Context,
    *,
    ids: Collection[str],
    folder: Path,
) -> FinishedRun:
    """Run the program on the cases in `truth.manifest`. `ids` are all cases, and `folder` is empty."""
    left_out = set(ids).difference(truth.manifest.case_ids)
    engine = engines.find(context.image_cache or cache_folder() / "images", context.image_cache_mb * MB)
    with _environment(engine, truth, layout, folder) as (image, mounts):
        convention = CONVENTIONS[choose_convention(layout, settings, image.labels)]
        reference = write_files(truth.files, layout.reference, folder / "truth", ids=ids, left_out=left_out)
        mounts.append(Mount(reference, convention.truth_folder))
        if layout.program:
            program = write_files(truth.files, layout.program, folder / "program")
            mounts.append(Mount(program, convention.program_folder, writable=True))
        submitted = folder / "submission"
        if not (convention.lists_jobs and write_predictions(submission, truth, submitted)):
            paths = Shape.model_validate(truth.manifest.details).arrange(submission)
            write_files(submission, paths, submitted, ids=ids, left_out=left_out)
        is_server = not layout.program and convention.server_label in list(image.labels.items())
        if not is_server:
            mounts.append(Mount(submitted, convention.submission_folder, convention.writable_submission))
        description = Description(
            image=image,
            mounts=mounts,
            output_target=convention.output_folder,
            output_folder=folder / "output",
            limits=Limits(seconds=settings.time_limit_seconds, memory_mb=settings.memory_limit_mb),
            command=find_command(truth.files, layout, convention),
            # Python looks for modules beside the script, so no submitted file can stand in for one.
            working_directory=convention.program_folder if layout.program else None,
        )
        if is_server:
            with engine.serve(description, _go_on, input_target=convention.submission_folder) as session:
                outcome = session.invoke(submitted, description.output_folder)
        else:
            outcome = engine.run(description, _go_on)
    return FinishedRun(outcome, convention, description.output_folder)


@contextmanager
def _environment(
    engine: engines.Engine, truth: Truth, layout: Layout, folder: Path
) -> Iterator[tuple[Image, list[Mount]]]:
    """Yield the organizers' image, or else this host's Python with its mounts."""
    if (name := layout.image) is None:
        with python_environment(engine, _go_on) as python:
            yield python.image, list(python.mounts)
        return

    def fetch() -> Path:
        return write_files(truth.files, {IMAGE: name}, folder / "image") / IMAGE

    with ExitStack() as stack:
        key = truth.digests[name.removeprefix(truth.files.root)]
        try:
            image = stack.enter_context(engine.image(key, fetch, _go_on))
        except ImageRefused as refusal:
            raise ScoringFailed(refusal.message) from None
        yield image, []


def _go_on() -> None:
    """Let the sandbox go on. To stop it, a worker ends this whole process."""
