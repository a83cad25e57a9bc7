"""The commands `medalist viewer generate` and `medalist viewer annotations`."""

import json
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exit_codes import INVALID

app = typer.Typer(
    help="Generate the DICOM viewer tasks, and read the annotation files that viewers save.",
    no_args_is_help=True,
)


@app.command()
def generate(
    out: Annotated[
        Path,
        typer.Option(
            file_okay=False,
            help=(
                "The output folder. It gets the participants' files in packs/, the ground truth in "
                "truth/ and a perfect submission in solution/."
            ),
        ),
    ],
    seed: Annotated[
        int | None,
        typer.Option(help="The random seed, by default 128 random bits. A site rejects guessable seeds."),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(help="A task to generate, such as T03. May be repeated. By default, all tasks."),
    ] = None,
) -> None:
    """Generate the DICOM viewer tasks: the participants' files, the ground truth and a perfect solution.

    The same seed gives the same files.
    """
    from evaluation import wording
    from evaluation.pipeline import kinds
    from evaluation.runtime.local_context import available_threads
    from evaluation.viewer.generator import generate as generating
    from evaluation.viewer.tasks.catalog import CATALOG

    tasks = sorted(
        {kinds.load("viewer").case_id(each) for text in task or CATALOG for each in text.split(",")}
    )
    if unknown := [each for each in tasks if each not in CATALOG]:
        raise typer.BadParameter(
            f"There is no task {unknown[0]}. Choose from {wording.listing(CATALOG)}.", param_hint="--task"
        )
    # Never overwrite a ground truth, since it often holds the only copy of its seed.
    if taken := [name for name in generating.FOLDERS if any((out / name).glob("*"))]:
        raise typer.BadParameter(f"{out / taken[0]} is not empty. Choose another folder.", param_hint="--out")
    generating.generate(
        tasks, secrets.randbits(128) if seed is None else seed, out, processes=available_threads()
    )
    print(
        f"Wrote {wording.count(len(tasks), 'task')} into {out}. Give packs/ to the participants, and keep "
        "truth/ and solution/ secret."
    )


@app.command()
def annotations(
    file: Annotated[
        Path,
        typer.Argument(exists=True, help="A file saved by a DICOM viewer, or a folder or archive of them."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the shapes as JSON.")] = False,
) -> None:
    """List the annotations in a file saved by a DICOM viewer. Exit with status 3 if it cannot be read."""
    from evaluation.intake import IntakeError, open_bundle
    from evaluation.intake.errors import printable
    from evaluation.viewer.readers import read_shapes

    try:
        with open_bundle(file) as files:
            shapes = list(
                dict.fromkeys(shape for entry in files.entries for shape in read_shapes(files, entry.name))
            )
    except IntakeError as error:
        print(error.message, file=sys.stderr)
        raise typer.Exit(INVALID) from None
    if as_json:
        fields = ("kind", "points", "text", "sop_instance_uid", "frame", "index", "patient")
        print(json.dumps({"shapes": [{name: getattr(shape, name) for name in fields} for shape in shapes]}))
        return
    for shape in shapes:
        points = " ".join(
            f"({', '.join(f'{value:g}' for value in point)})" for point in shape.points or shape.patient
        )
        print(printable(f"{shape.kind} {points} {shape.text}").rstrip())
    if not shapes:
        print(f"{file} holds no annotations in a supported format.")
