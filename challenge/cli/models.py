"""The command `medalist models fetch`, which installs the pretrained models that scoring needs."""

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
    Path | None,
    typer.Option(
        "--from",
        exists=True,
        file_okay=False,
        help="A local folder with the model's files, to use instead of downloading them.",
    ),
]

app = typer.Typer(help="Get the pretrained models that some tasks are scored with.", no_args_is_help=True)
fetch = typer.Typer()
app.add_typer(fetch, name="fetch")


@fetch.callback(invoke_without_command=True)
def encoders(context: typer.Context) -> None:
    """Download a model, or install it from local files. By default, fetch DINOv2 and Inception.

    Models go into the folder MEDALIST_VERIFIER_MODELS, or by default into ~/.cache/medalist/models.
    """
    if context.invoked_subcommand is None:
        dinov2()
        inception()


@fetch.command()
def inception(
    source: Annotated[
        Path | None,
        typer.Option("--from", exists=True, help="A local copy of weights-inception-2015-12-05-6726825d.pth"),
    ] = None,
) -> None:
    """Fetch the Inception weights, which the image metrics FID, IS and KID need."""
    from evaluation.synthesis.features import weights

    with _fetching() as config:
        _announce(weights.fetch_inception(config, source))


@fetch.command()
def dinov2(
    model: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/NAME", help="The DINOv2 model to fetch. By default facebook/dinov2-small."
        ),
    ] = None,
    source: Folder = None,
) -> None:
    """Fetch the DINOv2 image encoder, which is used to score generated images and to detect copies."""
    from evaluation.synthesis.features import weights
    from evaluation.synthesis.settings import DINOV2_SMALL

    with _fetching() as config:
        _announce(weights.fetch_dinov2(config, model or DINOV2_SMALL, source))


@fetch.command()
def green(
    model: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/NAME",
            help="The language model that judges radiology reports. By default, the GREEN metric's own.",
        ),
    ] = None,
    weights: Annotated[
        bool,
        typer.Option(
            help=(
                "Also fetch the weights of the language model that judges reports. They are not needed "
                "if another server runs that model."
            )
        ),
    ] = True,
    source: Folder = None,
    sdist: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help=(
                "A local copy of green_score-0.0.12.tar.gz, the package that holds the GREEN metric's prompt."
            ),
        ),
    ] = None,
    index_url: Annotated[
        str | None,
        typer.Option(
            help=(
                "The Python package index from which to download the GREEN metric's prompt. By default "
                "pip's, or else PyPI."
            )
        ),
    ] = None,
) -> None:
    """Fetch the prompt and the language model with which the GREEN metric scores radiology reports."""
    from evaluation.reports.judging import fetching
    from evaluation.reports.settings import GREEN_MODEL
    from evaluation.runtime.models import models_folder

    with _fetching() as config:
        root = models_folder(config)
        fetching.fetch_prompt(root, sdist=sdist, index_url=index_url)
        print(f"GREEN's prompt is in {root}", flush=True)
        _announce(fetching.fetch_judge(root, model or GREEN_MODEL, source=source, weights=weights))


@contextmanager
def _fetching() -> Iterator[dict[str, str]]:
    """Yield the `MEDALIST_VERIFIER_*` settings for a model download, and exit with a message if it fails."""
    from evaluation.runtime.local_context import verifier_config
    from evaluation.runtime.models import CannotFetch

    try:
        yield verifier_config()
    except (CannotFetch, OSError) as error:
        print(error, file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None


def _announce(model: "Model") -> None:
    print(f"{model.name} is in {model.folder}", flush=True)
