"""`medalist rank`: the boards' statistics, for a table of one's own."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from challenge.cli.exit_codes import WRONG_USE, stop

if TYPE_CHECKING:
    from evaluation.ranking import Ranking
    from evaluation.ranking.verdicts import Judgement

_MAX_NOTES = 5


def rank(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="With the columns algorithm, case, value and task."),
    ],
    scheme: Annotated[
        str,
        typer.Option(
            help="mean-then-rank, median-then-rank, rank-then-mean, rank-then-median or test-then-rank."
        ),
    ] = "mean-then-rank",
    lower_is_better: Annotated[bool, typer.Option("--lower-is-better", help="As for a distance.")] = False,
    worst: Annotated[float | None, typer.Option(help="What a missing case counts as. By default 0.")] = None,
    holm: Annotated[bool, typer.Option("--holm", help="Adjust the tests of test-then-rank.")] = False,
    task: Annotated[list[str] | None, typer.Option(help="Rank only this task; may be repeated.")] = None,
    bootstrap: Annotated[
        int, typer.Option(min=0, max=100_000, help="How many draws, or 0 for none.")
    ] = 1_000,
    as_json: Annotated[bool, typer.Option("--json", help="Print the ranking as JSON.")] = False,
) -> None:
    """Rank algorithms by their per-case scores, with intervals and tests. Tasks combine by mean rank."""
    import numpy as np

    from evaluation import ranking, wording
    from evaluation.intake import IntakeError, open_bundle
    from evaluation.intake.errors import printable
    from evaluation.ranking.score_files import read_scores

    if scheme not in ranking.SCHEMES:
        raise typer.BadParameter(f"Choose from {wording.listing(ranking.SCHEMES)}.", param_hint="--scheme")
    if worst is not None and not math.isfinite(worst):
        raise typer.BadParameter("It must be a finite number.", param_hint="--worst")
    try:
        with open_bundle(file) as files:
            scores = read_scores(files)
    except IntakeError as error:
        stop(WRONG_USE, error.message)
    for note in scores.notes[:_MAX_NOTES]:
        typer.echo(printable(note), err=True)
    if len(scores.notes) > _MAX_NOTES:
        typer.echo(f"So are the spellings of {len(scores.notes) - _MAX_NOTES:,} more names.", err=True)
    if unknown := [name for name in task or () if name not in scores.tasks]:
        there = wording.listing(filter(None, scores.tasks)) or "none"
        raise typer.BadParameter(f"There is no task {unknown[0]}. The file has {there}.", param_hint="--task")
    grids = {name: grid for name, grid in scores.tasks.items() if not task or name in task}
    gaps = sum(int(np.isnan(grid[~np.isnan(grid).all(axis=1)]).sum()) for grid in grids.values())
    if gaps and worst is None:
        counted = f"{wording.count(gaps, 'case')} with no value"
        if lower_is_better or any((grid < 0).any() for grid in grids.values()):
            stop(WRONG_USE, f"{file.name} has {counted}, and 0 is not the worst here. Give --worst VALUE.")
        typer.echo(f"{counted}: each counts as 0, or ranks last in its case.", err=True)
    if gaps and worst is not None:
        given = np.concatenate([grid[~np.isnan(grid)] for grid in grids.values()])
        if (still_worse := int((given > worst if lower_is_better else given < worst).sum())) == len(given):
            stop(WRONG_USE, f"--worst {worst:g} is better than every value, so a missing case would pay.")
        if still_worse:
            typer.echo(f"--worst {worst:g} is better than {wording.count(still_worse, 'value')}.", err=True)
    if bootstrap and (fewest := min(grid.shape[1] for grid in grids.values())) < 100:
        trust = "mean little" if fewest < 10 else "of single scores tend to be too narrow"
        typer.echo(f"On {wording.count(fewest, 'case')}, the intervals {trust}.", err=True)
    tables = {
        name: ranking.Table.of_values(grid, higher_is_better=not lower_is_better, worst=worst or 0)
        for name, grid in grids.items()
    }

    def described(*names: str) -> dict[str, Any]:
        chosen = [tables[name] for name in names]
        return _described(ranking.rank(chosen, scheme, holm=holm, bootstrap=bootstrap), scores.names)

    found = described(*tables)
    if len(tables) > 1:
        found["tasks"] = {name: described(name) for name in tables}
    if as_json:
        print(json.dumps(found, allow_nan=False))
        return
    for name, each in found.get("tasks", {}).items():
        _print(f"{name}, by {scheme}", each)
    _print("All tasks, by mean rank" if len(tables) > 1 else scheme, found)


def _described(found: "Ranking", names: Sequence[str]) -> dict[str, Any]:
    teams = dict.fromkeys([*found.order, *range(len(names))])
    return {
        "ranking": [
            {"name": names[team], **asdict(found.standings[team]), **_verdict(found.judgements[team])}
            for team in teams
        ],
        "beats": {
            names[team]: [names[other] for other in sorted(beaten)] for team, beaten in found.beats.items()
        },
        "tau_median": found.tau_median,
    }


def _verdict(judgement: "Judgement") -> dict[str, Any]:
    """Name the site's columns so that they leave `rank_low` and `rank_high` to the bootstrap."""
    return {
        f"verdict_{name}" if name.startswith("rank") else name: value
        for name, value in judgement.as_columns().items()
    }


def _print(title: str, found: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from evaluation import wording
    from evaluation.intake.errors import printable
    from evaluation.ranking.verdicts import VERDICT_WORDS

    headings = ("Rank", "Name", "Score", "95% interval", "Ranks", "Verdict")
    table = Table(*headings, title=printable(title), box=box.SIMPLE_HEAD)
    for row in found["ranking"]:
        interval = ranks = ""
        verdict = VERDICT_WORDS.get(row["verdict"], "Leader" if row["verdict"] else "")
        if row["score_low"] is not None:
            interval = f"{wording.score(row['score_low'])} to {wording.score(row['score_high'])}"
        if row["verdict_rank_low"] is not None:
            ranks = wording.span(row["verdict_rank_low"], row["verdict_rank_high"])
        if row["difference_low"] is not None:
            verdict += (
                f" ({wording.signed(row['difference_low'])} to {wording.signed(row['difference_high'])})"
            )
        cells = [str(row["rank"] or "–"), row["name"], wording.score(row["score"]), interval, ranks, verdict]
        table.add_row(*map(printable, cells))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    for name, beaten in found["beats"].items():
        if beaten:
            console.print(
                printable(f"By Wilcoxon's test, {name} wins more often than {wording.listing(beaten, 5)}.")
            )
    if found["tau_median"] is not None:
        console.print(f"Median Kendall's tau of the draws against this ranking: {found['tau_median']:.2f}")
