"""`medalist score`: the site's scoring, on one's own machine."""

import json
import sys
import typing
from collections.abc import Iterable
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from challenge.cli.exit_codes import INVALID, OUR_FAULT, WRONG_USE, stop

if TYPE_CHECKING:
    from evaluation.contract import Result, Settings
    from evaluation.pipeline.rubric import Rubric


def score(
    kind: Annotated[str, typer.Argument(help="The task's kind, such as segmentation.")],
    submission: Annotated[Path, typer.Argument(exists=True, help="A folder, archive or single file.")],
    truth: Annotated[Path, typer.Option(exists=True, help="A folder, archive or single file.")],
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting; may be repeated.")
    ] = None,
    split: Annotated[str, typer.Option(help="all, or public or private if the truth has splits.")] = "all",
    threads: Annotated[int | None, typer.Option(min=1, help="By default one per core, up to 8.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the Result as JSON.")] = False,
) -> None:
    """Score a submission against a truth, without a site.

    Exits 0 when scored, 3 when the submission is invalid, 2 on wrong usage or bad truth, 1 on our fault.
    """
    from challenge.cli.result_tables import print_result
    from evaluation.contract import BadTruth, Unavailable
    from evaluation.intake import IntakeError
    from evaluation.pipeline import kinds

    try:
        with redirect_stdout(sys.stderr):  # A library that prints must not spoil the JSON.
            values = read_assignments(assignments or [], kinds.load(kind).settings_model)
            rubric, result = _score(kind, submission, truth, values, split, threads)
    except (kinds.UnknownKind, kinds.BadSettings, PermissionError) as error:
        stop(WRONG_USE, str(error))
    except (BadTruth, IntakeError) as error:
        stop(WRONG_USE, f"The truth cannot be used.\n{error}")
    except Unavailable as error:
        stop(OUR_FAULT, str(error))
    if as_json:
        print(json.dumps(result.model_dump(mode="json"), allow_nan=False))
    else:
        print_result(result, rubric.metrics)
    raise typer.Exit(0 if result.valid else INVALID)


def read_assignments(assignments: Iterable[str], model: "type[Settings]") -> dict[str, Any]:
    """A value is JSON, else text. A list also takes one value, or several between commas."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"{assignment!r} is not KEY=VALUE.", param_hint="--set")
        field = model.model_fields.get(key)
        value = _json_or_text(text)
        if field and _is_list(field.annotation) and not isinstance(value, list | None):
            # The items stay text, which the model converts: the id 1.10 is not the number 1.1.
            one = isinstance(value, dict) or text.startswith('"')
            value = [value] if one else [item.strip() for item in text.split(",") if item.strip()]
        values[key] = value
    return values


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _is_list(annotation: Any) -> bool:
    return typing.get_origin(annotation) is list or any(map(_is_list, typing.get_args(annotation)[:1]))


def _score(
    kind: str, submission: Path, truth: Path, values: dict[str, Any], split: str, threads: int | None
) -> "tuple[Rubric, Result]":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from evaluation.intake import open_bundle
    from evaluation.pipeline import kinds, scoring
    from evaluation.pipeline.rubric import make_rubric
    from evaluation.runtime.local_context import local_context

    verifier, console = kinds.load(kind), Console(stderr=True)
    ratings = Path(str(values.pop("ratings"))) if verifier.rated and "ratings" in values else None
    if ratings and not ratings.is_file():
        raise typer.BadParameter(f"There is no file {ratings}.", param_hint="--set ratings")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        local_context(kind, threads=threads) as context,
        open_bundle(truth) as truth_files,
        open_bundle(ratings) if ratings else nullcontext() as frozen,
    ):
        verifier.fetch_models(kinds.read_settings(kind, values), context.config, print)
        task = bar.add_task("Scoring", total=None)
        context = replace(context, progress=lambda done, total: bar.update(task, completed=done, total=total))
        rubric = make_rubric(kind, truth_files, values, context, ratings=frozen)
        if split not in (splits := dict.fromkeys(["all", *rubric.splits])):
            raise typer.BadParameter(f"This truth has the splits {', '.join(splits)}.", param_hint="--split")
        for warning in rubric.warnings:
            console.print(f"Truth: {warning.message}", markup=False, emoji=False, style="yellow")
        return rubric, scoring.score(rubric, submission, truth_files, context, splits=[split])[split]
