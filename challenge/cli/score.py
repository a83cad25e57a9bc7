"""The command `medalist score`, which scores a submission locally with the same code that the site uses."""

import atexit
import gc
import json
import sys
import typing
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import FAILED, INVALID, WRONG_USE, stop
from evaluation.runtime.call_stack import reserve_stack

if TYPE_CHECKING:
    from pydantic import JsonValue

    from evaluation.contract import Result, Settings
    from evaluation.pipeline.rubric import Rubric

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def _collecting_garbage_seldom() -> Iterator[None]:
    """Keep the garbage collector from walking all imported modules again and again, and once more at exit."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_collecting_garbage_seldom()
def score(
    kind: Annotated[str, typer.Argument(help="The task's kind, such as segmentation.")],
    submission: Annotated[
        Path, typer.Argument(exists=True, help="The submission: a folder, archive or single file.")
    ],
    truth: Annotated[
        Path, typer.Option(exists=True, help="The ground truth: a folder, archive or single file.")
    ],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A scoring setting, as KEY=VALUE. May be repeated."),
    ] = None,
    split: Annotated[
        str,
        typer.Option(help="The cases to score: all, or public or private if the ground truth has splits."),
    ] = "all",
    threads: Annotated[
        int | None, typer.Option(min=1, help="How many threads to use. By default one per core, up to 8.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the scores and any problems as JSON.")
    ] = False,
    csv_file: Annotated[
        Path | None,
        typer.Option(
            "--csv", dir_okay=False, metavar="FILE", help="Also write a table with a row per case and region."
        ),
    ] = None,
) -> None:
    """Score a submission against the ground truth, without a site.

    Exits with 0 when scored, 3 if the submission is invalid, 2 for wrong usage or unusable ground truth, and
    1 if scoring itself fails.
    """
    from challenge.cli.result_csv import write_csv
    from challenge.cli.result_tables import print_result
    from evaluation.contract import BadTruth, Unavailable
    from evaluation.intake import IntakeError
    from evaluation.pipeline import kinds

    if csv_file and not csv_file.parent.is_dir():
        raise typer.BadParameter(f"The folder {csv_file.parent} does not exist.", param_hint="--csv")
    try:
        with redirect_stdout(sys.stderr):  # A library that prints must not spoil the JSON.
            values = read_assignments(assignments or [], kinds.load(kind).settings_model)
            rubric, result = _score(kind, submission, truth, values, split, threads)
    except (kinds.UnknownKind, kinds.BadSettings, PermissionError) as error:
        stop(WRONG_USE, str(error))
    except (BadTruth, IntakeError) as error:
        stop(WRONG_USE, f"The ground truth cannot be used.\n{error}")
    except Unavailable as error:
        stop(FAILED, str(error))
    if as_json:
        print(json.dumps(result.model_dump(mode="json"), allow_nan=False))
    else:
        print_result(result, rubric.metrics)
    if csv_file and not any(metric.has_case_values for metric in rubric.metrics):
        stop(
            WRONG_USE, f"{csv_file} was not written, because none of these metrics has a value for each case."
        )
    if csv_file:
        try:
            # An invalid submission gives only the header, so that no earlier table passes for its scores.
            write_csv(result, rubric.metrics, csv_file)
        except OSError as error:
            stop(WRONG_USE, f"{csv_file} could not be written: {error.strerror}.")
    raise typer.Exit(0 if result.valid else INVALID)


def read_assignments(assignments: Iterable[str], model: "type[Settings]") -> "dict[str, JsonValue]":
    """Parse KEY=VALUE arguments into settings. A value is read as JSON if possible, and otherwise as text.

    A setting that is a list also accepts a single value, or several that are separated by commas.
    """
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(
                f"{assignment!r} is not a valid setting. Write it as KEY=VALUE.", param_hint="--set"
            )
        field = model.model_fields.get(key)
        value = _json_or_text(text)
        if field and _is_list(field.annotation) and not isinstance(value, list | None):
            if isinstance(value, dict) or text.startswith('"'):
                value = [value]
            else:
                # The items stay text for the model to convert, since the id 1.10 is not the number 1.1.
                value = [item.strip() for item in text.split(",") if item.strip()]
        values[key] = value
    return values


def _json_or_text(text: str) -> "JsonValue":
    try:
        value: JsonValue = json.loads(text)
    except ValueError:
        return text
    return value


def _is_list(annotation: object) -> bool:
    return typing.get_origin(annotation) is list or any(map(_is_list, typing.get_args(annotation)[:1]))


@reserve_stack
def _score(
    kind: str,
    submission: Path,
    ground_truth: Path,
    values: "dict[str, JsonValue]",
    split: str,
    threads: int | None,
) -> "tuple[Rubric, Result]":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from evaluation.intake import open_bundle
    from evaluation.pipeline import kinds, scoring
    from evaluation.pipeline.rubric import make_rubric
    from evaluation.runtime.local_context import local_context

    verifier = kinds.load(kind)
    console = Console(stderr=True)
    ratings = Path(str(values.pop("ratings"))) if verifier.rated and "ratings" in values else None
    if ratings and not ratings.is_file():
        raise typer.BadParameter(f"The ratings file {ratings} does not exist.", param_hint="--set ratings")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        local_context(kind, threads=threads) as context,
        open_bundle(ground_truth) as ground_truth_files,
        open_bundle(ratings) if ratings else nullcontext() as rating_files,
    ):
        verifier.fetch_models(kinds.read_settings(kind, values), context.config, print)
        task = bar.add_task("Scoring", total=None)
        context = replace(context, progress=lambda done, total: bar.update(task, completed=done, total=total))
        rubric = make_rubric(kind, ground_truth_files, values, context, ratings=rating_files)
        splits = dict.fromkeys(["all", *rubric.splits])
        if split not in splits:
            message = f"This ground truth has no such split of its cases. Choose from {', '.join(splits)}."
            raise typer.BadParameter(message, param_hint="--split")
        for warning in rubric.warnings:
            console.print(f"Ground truth: {warning.message}", markup=False, emoji=False, style="yellow")
        scored = scoring.score_with_records(rubric, submission, ground_truth_files, context, splits=[split])
    if scored[split].program_failed:
        stop(FAILED, scored[split].log)
    if scored[split].log:
        print(f"{scored[split].log}\n", file=sys.stderr)
    return rubric, scored[split].result
