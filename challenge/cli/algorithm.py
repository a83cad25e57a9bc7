"""`medalist algorithm run`: run a container image in the sandbox, without a site."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import FAILED, INVALID, WRONG_USE, stop

if TYPE_CHECKING:
    from evaluation.sandbox.description import Outcome

app = typer.Typer(help="Run algorithms as a site does.", no_args_is_help=True)


@app.command()
def run(
    image: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="An image, from docker save or as an OCI archive."),
    ],
    inputs: Annotated[
        Path,
        typer.Option(
            "--input", exists=True, file_okay=False, help="The folder of inputs. It is not changed."
        ),
    ],
    outputs: Annotated[
        Path, typer.Option("--output", file_okay=False, help="A new or empty folder for the outputs.")
    ],
    profile: Annotated[str, typer.Option(help="medalist, grand-challenge, amos22 or flare.")] = "medalist",
    weights: Annotated[
        Path | None, typer.Option(exists=True, help="An archive or a folder, to be seen at /opt/ml/model.")
    ] = None,
    timeout: Annotated[
        int | None, typer.Option(min=1, max=7 * 24 * 3600, help="The time limit in seconds. By default, 600.")
    ] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Give the algorithm this machine's GPU.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome and the log as JSON.")] = False,
) -> None:
    """Run an image on a folder, without network and within limits. Exits with 3 if it does not succeed."""
    from evaluation.algorithms import local
    from evaluation.algorithms.profiles import PROFILES
    from evaluation.algorithms.settings import CODE_PROFILE
    from evaluation.contract import Unavailable
    from evaluation.sandbox.description import Cause, Limits
    from evaluation.sandbox.images import ImageRefused

    for_images = [name for name in PROFILES if name != CODE_PROFILE]
    chosen = next((name for name in for_images if name == profile), None)
    if chosen is None:
        stop(WRONG_USE, f"There is no profile {profile!r}. Choose one of {', '.join(for_images)}.")
    if outputs.exists() and any(outputs.iterdir()):
        stop(
            WRONG_USE,
            f"{outputs} is not empty. Name a new folder, so that no earlier output passes for a new one.",
        )
    limits = Limits() if timeout is None else Limits(seconds=timeout)
    try:
        with local.open_runner(image, weights, profile=chosen, limits=limits, gpu=gpu) as runner:
            outcome = local.run_folder(runner, inputs, outputs)
    except ImageRefused as refusal:
        if as_json:
            print(json.dumps(_report(refusal.code, refusal.message, None), indent=1))
        stop(INVALID, refusal.message)
    except (Unavailable, OSError) as error:
        stop(FAILED, f"The image could not be run on this machine. {error}")
    if as_json:
        print(json.dumps(_report(outcome.cause, outcome.cause.sentence, outcome), indent=1))
    else:
        _print(outcome)
    raise typer.Exit(0 if outcome.cause == Cause.SUCCEEDED else INVALID)


def _report(cause: str, message: str, outcome: "Outcome | None") -> dict[str, object]:
    measured = ("exit_status", "seconds", "peak_memory_bytes", "log")
    return {"succeeded": cause == "succeeded", "cause": cause, "message": message} | {
        name: getattr(outcome, name, None) for name in measured
    }


def _print(outcome: "Outcome") -> None:
    from evaluation import wording

    if outcome.log:
        print(outcome.log.rstrip("\n"), file=sys.stderr)
    status = f", exit status {outcome.exit_status}" if outcome.exit_status else ""
    used = f"{outcome.seconds:.1f} s, {wording.size(outcome.peak_memory_bytes)} of memory"
    print(f"{outcome.cause.sentence} ({outcome.cause}{status}, {used})")
