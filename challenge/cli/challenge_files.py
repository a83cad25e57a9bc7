"""The commands `medalist challenge init`, `import` and `export`, which keep a challenge as files."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE
from challenge.cli.site.commands import DataFolder, load_settings, require_server
from challenge.config.data_folder import DEFAULT
from challenge.domain.errors import NotFound, Refused

if TYPE_CHECKING:
    from challenge.domain.definitions.plans import Plan

app = typer.Typer(help="Create, import and export a challenge as a folder of files.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(file_okay=False, metavar="DIR", help="The challenge's folder.")]


@app.command()
def init(
    template: Annotated[
        str | None,
        typer.Argument(
            help="The template: blank, amos, medvqa-gi, dicom-viewers, or a scoring preset such as kits23. "
            "Leave it out with --kind."
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Argument(file_okay=False, metavar="DIR", help="The challenge's folder.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(help="Start with one task of this kind. The kind program comes with a working example."),
    ] = None,
) -> None:
    """Start a new challenge in a folder, by writing a commented challenge.yaml and its text pages.

    The folder's name becomes the challenge's name in URLs. With --kind, it is my-challenge by default.
    """
    from challenge.cli import new_challenge
    from challenge.domain.definitions.challenge_files import folders

    if kind is not None and folder is None:
        template, folder = None, Path(template or "my-challenge")
    elif kind is not None or folder is None:
        raise typer.BadParameter("Give either a template and a folder, or --kind and a folder.")
    with _exit_on_refusal():
        name = folder.resolve().name
        slug = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:50] or "challenge"
        files = new_challenge.files_of(template, kind, slug=slug, title=_printable(name)[:200] or slug)
        for path in folders.save(files, folder, may_replace=lambda _: False, fix="Choose another folder."):
            _print(f"Wrote {folder / path}")
    _print(f"Edit challenge.yaml, then run: medalist challenge import {folder}")


@app.command("import")
def import_(
    path: Annotated[
        Path,
        typer.Argument(
            exists=True,
            help="A challenge's folder, its challenge.yaml, a zip of the folder, or a Codabench bundle.",
        ),
    ],
    data: DataFolder = Path(DEFAULT),
    yes: Annotated[bool, typer.Option("--yes", help="Apply the changes without asking.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what the import would change, without applying it.")
    ] = False,
    reason: Annotated[
        str, typer.Option(help="The reason that teams are shown if the import re-scores their submissions.")
    ] = "",
    organizer: Annotated[
        str | None,
        typer.Option(metavar="USERNAME", help="A user to add as an organizer of the imported challenge."),
    ] = None,
) -> None:
    """Show what a challenge's files would change on a site, then apply either all changes or none."""
    _open_site(data, create=True)
    from challenge.domain.definitions import applying
    from challenge.domain.definitions.challenge_files import importing

    with _exit_on_refusal(), importing.prepare(path, by=None, organizer=organizer) as prepared:
        _print_plan(prepared.plan)
        if dry_run or not prepared.plan.changes:
            return
        if prepared.plan.needs_reason and not reason.strip():
            raise Refused(
                "no-reason", "This import re-scores submissions. Give --reason, which teams will see."
            )
        if not yes:
            typer.confirm("Apply these changes?", abort=True)
        prepared.store()
        applied = applying.apply(prepared.proposal, prepared.plan, by=None, reason=_printable(reason))
    if applied.changes:
        _print(f"Imported {prepared.proposal.blueprint.slug}.")
    else:
        _print("Nothing was changed, because someone has just imported the same files.")
    if applied.validates:
        _print(
            "The imported ground truth is validated in the background, while the site runs. Each phase's "
            "Ground truth page shows the outcome."
        )


@app.command()
def export(
    slug: Annotated[str, typer.Argument(help="The challenge's slug, which is its name in URLs.")],
    folder: Folder,
    data: DataFolder = Path(DEFAULT),
    truth: Annotated[
        bool,
        typer.Option(
            "--truth",
            help="Also export the ground truth and hidden inputs. A .gitignore file keeps them out of git.",
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Overwrite existing files in the folder, even if no earlier export wrote them."
        ),
    ] = False,
) -> None:
    """Write a challenge from the site into a folder. Files from an earlier export of it are replaced."""
    _open_site(data, create=False)
    from challenge.domain.definitions.challenge_files import exporting, folders
    from challenge.models import Challenge

    with _exit_on_refusal():
        challenge = Challenge.objects.filter(slug=_printable(slug)).first()
        if challenge is None:
            known = ", ".join(Challenge.objects.values_list("slug", flat=True)) or "none"
            raise NotFound("not-found", f"There is no challenge {slug}. This site has {known}.")
        existing = folders.describe_existing(folder, slug, with_truth=truth)
        files = exporting.export(challenge, by=None, with_truth=truth, existing=existing)
        folders.require_outside_ground_truth(files, existing)
        fix = "Choose another folder, or give --force."
        written = folders.save(
            files, folder, may_replace=lambda path: force or path in existing.paths, fix=fix
        )
        still_named = folders.describe_existing(folder, slug, with_truth=False).secret_paths
    for path in written:
        _print(f"Wrote {folder / path}")
    for path in sorted(existing.paths - files.keys()):
        _print(f"The exported challenge.yaml no longer names {path}. You can delete that file.")
    for path in sorted(existing.secret_paths - still_named):
        _print(
            f"challenge.yaml no longer names the ground truth {path}, so importing this folder will "
            "not read that ground truth."
        )
    if not written:
        _print(f"{folder} is up to date.")


def _open_site(data: Path, *, create: bool) -> None:
    require_server()
    if not (create or data.expanduser().is_dir() or os.environ.get("DATABASE_URL")):
        raise typer.BadParameter(
            f"There is no Medalist site in {data}. Give the site's data folder.", param_hint="--data"
        )
    load_settings(data)
    from challenge.cli.site.serving import open_database

    open_database(create=create)


def _print_plan(plan: "Plan") -> None:
    for change in plan.changes:
        _print(f"{change.verb} {change.subject}")
        for detail in change.details:
            _print(f"    {detail}")
    if not plan.changes:
        _print("Nothing to change.")
    for note in [*(each.text for each in plan.disclosures), *plan.notes]:
        _print(f"Note: {note}")


@contextmanager
def _exit_on_refusal() -> Iterator[None]:
    try:
        yield
    except (Refused, OSError) as error:
        for line in str(error).split("\n"):
            print(_printable(line), file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None


def _print(line: str) -> None:
    print(_printable(line))


def _printable(text: str) -> str:
    from evaluation.intake.errors import printable

    return printable(text)
