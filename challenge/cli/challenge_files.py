"""`medalist challenge init`, `import` and `export`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE
from challenge.cli.site.commands import Data, enter
from challenge.config.data_folder import DEFAULT
from challenge.domain.errors import NotFound, Refused

if TYPE_CHECKING:
    from challenge.domain.definitions.plans import Plan

app = typer.Typer(help="Keep a challenge as files.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(file_okay=False, metavar="DIR", help="The challenge's folder.")]


@app.command()
def init(
    template: Annotated[str, typer.Argument(help="amos, medvqa-gi, dicom-viewers or blank.")], folder: Folder
) -> None:
    """Write a commented challenge.yaml with its pages. The folder's name becomes the slug."""
    from challenge.domain.definitions.challenge_files import folders, writing
    from challenge.presets import PRESETS

    with _refusals():
        if template not in PRESETS:
            raise NotFound(
                "no-template", f"There is no template {template}. Choose from {', '.join(PRESETS)}."
            )
        name = folder.resolve().name
        slug = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:50] or "challenge"
        _, preset = PRESETS[template]
        blueprint = preset(slug, _plain(name)[:200] or slug)
        files = writing.write(blueprint, writing.with_starters(blueprint))
        for path in folders.save(files, folder, may_replace=lambda _: False, cure="Choose another folder."):
            _say(f"Wrote {folder / path}")
    _say(f"Edit challenge.yaml, then run: medalist challenge import {folder}")


@app.command("import")
def import_(
    path: Annotated[Path, typer.Argument(exists=True, help="A folder, its challenge.yaml, or a zip of it.")],
    data: Data = Path(DEFAULT),
    yes: Annotated[bool, typer.Option("--yes", help="Apply the changes without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    reason: Annotated[str, typer.Option(help="Needed for a re-score. Teams are told.")] = "",
    organizer: Annotated[
        str | None, typer.Option(metavar="USERNAME", help="A user to add as an organizer.")
    ] = None,
) -> None:
    """Show what a challenge's files would change on a site, and apply all of it or nothing."""
    _open_site(data, create=True)
    from challenge.domain.definitions import applying
    from challenge.domain.definitions.challenge_files import importing

    with _refusals(), importing.prepare(path, by=None, organizer=organizer) as prepared:
        _print_plan(prepared.plan)
        if dry_run or not prepared.plan.changes:
            return
        if prepared.plan.needs_reason and not reason.strip():
            raise Refused("no-reason", "This import re-scores runs. Give --reason: teams are told.")
        if not yes:
            typer.confirm("Apply these changes?", abort=True)
        prepared.store()
        done = applying.apply(prepared.proposal, prepared.plan, by=None, reason=_plain(reason))
    _say(f"Imported {prepared.proposal.blueprint.slug}." if done.changes else "It was imported meanwhile.")
    if done.validates:
        _say("A worker validates the truth while the site runs. Each phase's Truth page shows the outcome.")


@app.command()
def export(
    slug: Annotated[str, typer.Argument(help="The challenge's name in addresses.")],
    folder: Folder,
    data: Data = Path(DEFAULT),
    truth: Annotated[bool, typer.Option("--truth", help="Also write the truth, which git ignores.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite any file in the way.")] = False,
) -> None:
    """Write a challenge's files. In its own folder, they replace their earlier versions."""
    _open_site(data, create=False)
    from challenge.domain.definitions.challenge_files import exporting, folders
    from challenge.models import Challenge

    with _refusals():
        challenge = Challenge.objects.filter(slug=_plain(slug)).first()
        if challenge is None:
            known = ", ".join(Challenge.objects.values_list("slug", flat=True)) or "none"
            raise NotFound("not-found", f"There is no challenge {slug}. This site has {known}.")
        earlier = folders.earlier(folder, slug, with_truth=truth)
        files = exporting.export(challenge, by=None, with_truth=truth, earlier=earlier)
        folders.require_truths_spared(files, earlier)
        cure = "Choose another folder, or give --force."
        written = folders.save(
            files, folder, may_replace=lambda path: force or path in earlier.paths, cure=cure
        )
        named = folders.earlier(folder, slug, with_truth=False).truths.values()
    for path in written:
        _say(f"Wrote {folder / path}")
    for path in sorted(earlier.paths - files.keys()):
        _say(f"challenge.yaml no longer names {path}. You can delete it.")
    for path in sorted({*earlier.truths.values()} - {*named}):
        _say(f"challenge.yaml no longer names the truth {path}. An import will not read it.")
    if not written:
        _say(f"{folder} is up to date.")


def _open_site(data: Path, *, create: bool) -> None:
    if not (create or data.expanduser().is_dir() or os.environ.get("DATABASE_URL")):
        raise typer.BadParameter(f"There is no site in {data}.", param_hint="--data")
    enter(data)
    from challenge.cli.site.serving import open_database

    open_database(create=create)


def _print_plan(plan: "Plan") -> None:
    for change in plan.changes:
        _say(f"{change.verb} {change.subject}")
        for detail in change.details:
            _say(f"    {detail}")
    if not plan.changes:
        _say("Nothing to change.")
    for note in [*(each.text for each in plan.disclosures), *plan.notes]:
        _say(f"Note: {note}")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (Refused, OSError) as error:
        for line in str(error).split("\n"):
            print(_plain(line), file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None


def _say(line: str) -> None:
    print(_plain(line))


def _plain(text: str) -> str:
    from evaluation.intake.errors import printable

    return printable(text)
