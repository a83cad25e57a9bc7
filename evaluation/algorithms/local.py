"""Run an image on your own machine, with the code that a site uses."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evaluation import wording
from evaluation.algorithms import collecting, running
from evaluation.algorithms.code_submissions import archives as code_archives
from evaluation.algorithms.kit.writing import EXAMPLES_FOLDER, RUNS_FILE
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import EXAMPLE, AlgorithmSettings, ProfileName, takes_code
from evaluation.contract import Context, Problem
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.pipeline.rubric import Brief
from evaluation.runtime.local_context import cache_folder
from evaluation.sandbox import engines, images
from evaluation.sandbox.description import Cause, Limits, Outcome

_CACHE_BYTES = 100 * 10**9  # For unpacked images and weights. The least recently used are deleted first.
_SITE_ARCHITECTURES = ("amd64", "arm64")


class NoExamples(Exception):
    """Raised when a starter kit's manifest.json has been parted from its examples."""


@contextmanager
def open_runner(
    image: Path, weights: Path | None, *, profile: ProfileName, limits: Limits, gpu: bool
) -> Iterator[running.Runner]:
    """Unpack an image and its weights, unless they are cached. Raise ImageRefused or Unavailable."""

    def supervise() -> None:
        """Nothing but Ctrl-C stops a local run."""

    images.inspect(image, image.name, needs_command=PROFILES[profile].needs_command)
    engine = engines.find(cache_folder() / "images", _CACHE_BYTES)
    with ExitStack() as stack:
        ready = stack.enter_context(engine.image(_sha256(image), lambda: image, supervise))
        folder = weights
        if weights is not None and not weights.is_dir():
            folder = stack.enter_context(engine.folder(_sha256(weights), lambda: weights, supervise))
        yield running.Runner(
            engine=engine,
            image=ready,
            weights=folder,
            profile=profile,
            limits=limits,
            gpu=gpu,
            supervise=supervise,
        )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_folder(runner: running.Runner, inputs: Path, outputs: Path) -> Outcome:
    """Run once on a folder. With sockets, run each of its folders that has an inputs.json instead."""
    outputs.mkdir(parents=True, exist_ok=True)
    if PROFILES[runner.profile].has_sockets and not (inputs / "inputs.json").exists():
        cases = sorted(path.parent for path in inputs.glob("*/inputs.json"))
        if cases:
            return runner.run([(case, outputs / case.name) for case in cases])
    return runner.run([(inputs, outputs)])


def check_archive(brief: Brief, image: Path) -> list[Problem]:
    """Return the error that a site would find in an image's archive, whichever processors it has."""
    if takes_code(brief.algorithm):
        return code_archives.check(image, image.name)
    if image.is_dir():
        message = f"{image.name} is a folder, but this phase takes an image. Save one with docker save."
        return [Problem.error("not-an-image", message)]
    needs_command = PROFILES[AlgorithmSettings.model_validate(brief.algorithm).profile].needs_command
    refusals = []
    for architecture in _SITE_ARCHITECTURES:
        try:
            images.inspect(image, image.name, needs_command=needs_command, architecture=architecture)
        except images.ImageRefused as refusal:
            refusals.append(Problem.error(refusal.code, refusal.message))
            if refusal.code != "architecture":
                return refusals[-1:]
        else:
            return []
    return refusals[:1]


def run_examples(
    brief: Brief,
    kit: Path,
    image: Path,
    weights: Path | None,
    context: Context,
    *,
    show_log: Callable[[str], object],
) -> list[Problem]:
    """Run an image on the examples of a starter kit, and return what the site would find.

    `kit` is the kit's folder, its zip or its manifest.json. Raise Unavailable if this machine has no sandbox.
    """
    algorithm = AlgorithmSettings.model_validate(brief.algorithm)
    problems, runs = [], []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-check-")))
        kit = _unpacked(kit, scratch / "kit")
        try:
            runner = stack.enter_context(
                open_runner(
                    image, weights, profile=algorithm.profile, limits=algorithm.limits, gpu=algorithm.gpu
                )
            )
        except images.ImageRefused as refusal:
            return [Problem.error(refusal.code, refusal.message)]
        for number, (name, cases) in enumerate(json.loads((kit / RUNS_FILE).read_bytes()).items()):
            outputs = scratch / f"outputs-{number}"
            outcome = run_folder(runner, kit / EXAMPLES_FOLDER / name, outputs)
            named = wording.listing(cases, 3)
            show_log(f"The log of the example {named}:\n{outcome.log}")
            if outcome.cause == Cause.SUCCEEDED:
                packed = write_zip(outputs.with_suffix(".zip"), folder_sources(outputs))
                runs.append(collecting.Run(EXAMPLE, cases, packed))
            else:
                message = f"The algorithm failed on the example {named}. {outcome.cause.sentence}"
                problems.append(Problem.error(outcome.cause, message))
        collected = collecting.collect(brief, runs, scratch, context)
    return problems + [problem for found in collected.problems for problem in found]


def _unpacked(kit: Path, spare_folder: Path) -> Path:
    """Return the folder of a starter kit, or raise NoExamples."""
    if zipfile.is_zipfile(kit):
        with zipfile.ZipFile(kit) as archive:
            archive.extractall(spare_folder)
        kit = spare_folder
    elif kit.is_file():
        kit = kit.parent
    if not ((kit / RUNS_FILE).is_file() and (kit / EXAMPLES_FOLDER).is_dir()):
        raise NoExamples
    return kit
