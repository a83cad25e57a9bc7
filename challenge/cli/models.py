"""`medalist models fetch`: what verifiers need besides their code."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exits import WRONG_USE

app = typer.Typer(help="Get the pretrained models that some tasks are scored with.", no_args_is_help=True)
fetch = typer.Typer(help="Download a model, or take it from local files.", no_args_is_help=True)
app.add_typer(fetch, name="fetch")


@fetch.command()
def green(
    model: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Another judge than GREEN's.")
    ] = None,
    weights: Annotated[bool, typer.Option(help="A judge on a server needs none here.")] = True,
    source: Annotated[
        Path | None,
        typer.Option("--from", exists=True, file_okay=False, help="A folder with the model's files."),
    ] = None,
    sdist: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="green_score-0.0.12.tar.gz, for the prompt."),
    ] = None,
    index_url: Annotated[str | None, typer.Option(help="By default pip's package index, else PyPI.")] = None,
) -> None:
    """The prompt and the judge for reports, into MEDALIST_VERIFIER_MODELS or ~/.cache/medalist/models."""
    from evaluation.local import verifier_config
    from evaluation.models import CannotFetch, models_folder
    from evaluation.reports.judging import fetching
    from evaluation.reports.settings import GREEN_MODEL

    root = models_folder(verifier_config())
    try:
        fetching.fetch_prompt(root, sdist=sdist, index_url=index_url)
        print(f"GREEN's prompt is in {root}", flush=True)
        judge = fetching.fetch_judge(root, model or GREEN_MODEL, source=source, weights=weights)
    except (CannotFetch, OSError) as error:
        print(error, file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None
    print(f"{judge.name} is in {judge.folder}")
