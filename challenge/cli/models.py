"""`medalist models fetch`: what verifiers need besides their code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE

if TYPE_CHECKING:
    from evaluation.runtime.models import Model

Folder = Annotated[
    Path | None, typer.Option("--from", exists=True, file_okay=False, help="A folder with the model's files.")
]

app = typer.Typer(help="Get the pretrained models that some tasks are scored with.", no_args_is_help=True)
fetch = typer.Typer()
app.add_typer(fetch, name="fetch")


@fetch.callback(invoke_without_command=True)
def encoders(context: typer.Context) -> None:
    """Download a model, or take it from local files. Without a name, both image encoders.

    They go into MEDALIST_VERIFIER_MODELS, or ~/.cache/medalist/models.
    """
    if context.invoked_subcommand is None:
        dinov2()
        inception()


@fetch.command()
def inception(
    source: Annotated[
        Path | None, typer.Option("--from", exists=True, help="weights-inception-2015-12-05-6726825d.pth")
    ] = None,
) -> None:
    """The weights for FID, IS and KID."""
    from evaluation.synthesis.features import weights

    with _fetching() as config:
        _announce(weights.fetch_inception(config, source))


@fetch.command()
def dinov2(
    model: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="By default facebook/dinov2-small.")
    ] = None,
    source: Folder = None,
) -> None:
    """The encoder for the other image metrics, copy detection and the probe."""
    from evaluation.synthesis.features import weights
    from evaluation.synthesis.settings import DINOV2_SMALL

    with _fetching() as config:
        _announce(weights.fetch_dinov2(config, model or DINOV2_SMALL, source))


@fetch.command()
def green(
    model: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Another judge than GREEN's.")
    ] = None,
    weights: Annotated[bool, typer.Option(help="A judge on a server needs none here.")] = True,
    source: Folder = None,
    sdist: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="green_score-0.0.12.tar.gz, for the prompt."),
    ] = None,
    index_url: Annotated[str | None, typer.Option(help="By default pip's package index, else PyPI.")] = None,
) -> None:
    """The prompt and the judge for reports."""
    from evaluation.reports.judging import fetching
    from evaluation.reports.settings import GREEN_MODEL
    from evaluation.runtime.models import models_folder

    with _fetching() as config:
        fetching.fetch_prompt(root := models_folder(config), sdist=sdist, index_url=index_url)
        print(f"GREEN's prompt is in {root}", flush=True)
        _announce(fetching.fetch_judge(root, model or GREEN_MODEL, source=source, weights=weights))


@contextmanager
def _fetching() -> Iterator[dict[str, str]]:
    from evaluation.runtime.local_context import verifier_config
    from evaluation.runtime.models import CannotFetch

    try:
        yield verifier_config()
    except (CannotFetch, OSError) as error:
        print(error, file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None


def _announce(model: "Model") -> None:
    print(f"{model.name} is in {model.folder}", flush=True)
