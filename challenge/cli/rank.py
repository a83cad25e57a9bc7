"""The command `medalist rank`, which computes a leaderboard's ranks and statistics from a table of scores."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE, stop

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from evaluation.ranking import Ranking
    from evaluation.ranking.verdicts import Judgement

_MAX_NOTES = 5


def rank(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="A file of scores, as a table with the columns algorithm, case, value and task.",
        ),
    ],
    scheme: Annotated[
        str,
        typer.Option(
            help=(
                "The ranking scheme: mean-then-rank, median-then-rank, rank-then-mean, "
                "rank-then-median or test-then-rank."
            )
        ),
    ] = "mean-then-rank",
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="Rank lower values first, as for a distance.")
    ] = False,
    worst: Annotated[
        float | None,
        typer.Option(
            help="The score that an algorithm gets for a case that it has no value for. By default 0."
        ),
    ] = None,
    holm: Annotated[
        bool,
        typer.Option(
            "--holm",
            help=(
                "Correct the significance tests of the scheme test-then-rank for multiple comparisons, "
                "by Holm's method."
            ),
        ),
    ] = False,
    task: Annotated[list[str] | None, typer.Option(help="Rank only this task; may be repeated.")] = None,
    bootstrap: Annotated[
        int, typer.Option(min=0, max=100_000, help="How many bootstrap samples to draw, or 0 for none.")
    ] = 1_000,
    as_json: Annotated[bool, typer.Option("--json", help="Print the ranking as JSON.")] = False,
) -> None:
    """Rank algorithms by their per-case scores, with confidence intervals and significance tests.

    With several tasks, the overall ranking uses each algorithm's mean rank over the tasks.
    """
    from evaluation import ranking, wording
    from evaluation.intake import IntakeError, open_bundle
    from evaluation.intake.errors import printable
    from evaluation.ranking.score_files import read_scores

    if scheme not in ranking.SCHEMES:
        raise typer.BadParameter(f"Choose from {wording.listing(ranking.SCHEMES)}.", param_hint="--scheme")
    if worst is not None and not math.isfinite(worst):
        raise typer.BadParameter("The worst value must be a finite number.", param_hint="--worst")
    try:
        with open_bundle(file) as files:
            scores = read_scores(files)
    except IntakeError as error:
        stop(WRONG_USE, error.message)
    for note in scores.notes[:_MAX_NOTES]:
        typer.echo(printable(note), err=True)
    if len(scores.notes) > _MAX_NOTES:
        typer.echo(
            f"{len(scores.notes) - _MAX_NOTES:,} more names in the file have several spellings, which are "
            "treated as the same name.",
            err=True,
        )
    if unknown := [name for name in task or () if name not in scores.tasks]:
        known = wording.listing(filter(None, scores.tasks)) or "none"
        raise typer.BadParameter(f"There is no task {unknown[0]}. The file has {known}.", param_hint="--task")
    grids = {name: grid for name, grid in scores.tasks.items() if not task or name in task}
    _check_missing_values(grids.values(), file, worst=worst, lower_is_better=lower_is_better)
    if bootstrap:
        _warn_of_few_cases(min(grid.shape[1] for grid in grids.values()))
    tables = {
        name: ranking.Table.of_values(grid, higher_is_better=not lower_is_better, worst=worst or 0)
        for name, grid in grids.items()
    }

    def rank_tasks(*names: str) -> "Ranking":
        return ranking.rank([tables[name] for name in names], scheme, holm=holm, bootstrap=bootstrap)

    overall = rank_tasks(*tables)
    by_task = {name: rank_tasks(name) for name in tables} if len(tables) > 1 else {}
    if as_json:
        document = _as_json(overall, scores.names)
        if by_task:
            document["tasks"] = {name: _as_json(ranked, scores.names) for name, ranked in by_task.items()}
        print(json.dumps(document, allow_nan=False))
        return
    for name, ranked in by_task.items():
        _print_ranking(f"{name}, by {scheme}", ranked, scores.names)
    _print_ranking("All tasks, by mean rank" if by_task else scheme, overall, scores.names)


def _check_missing_values(
    grids: "Collection[NDArray[np.float64]]", file: Path, *, worst: float | None, lower_is_better: bool
) -> None:
    """Print how missing scores will be counted, and exit if an algorithm could gain by leaving a case out.

    Each array in `grids` has a row for each algorithm and a column for each case, with NaN for a missing
    score.
    """
    import numpy as np

    from evaluation import wording

    missing = 0
    for grid in grids:
        takes_part = ~np.isnan(grid).all(axis=1)
        missing += int(np.isnan(grid[takes_part]).sum())
    if not missing:
        return
    if worst is None:
        cases = f"{wording.count(missing, 'case')} with no value"
        if lower_is_better or any((grid < 0).any() for grid in grids):
            stop(
                WRONG_USE,
                f"{file.name} has {cases}, and the default of 0 is not this metric's worst value. Give "
                "--worst VALUE for missing cases.",
            )
        typer.echo(
            f"The file has {cases}. A missing value counts as 0, or as the last rank if the ranking scheme "
            "ranks the algorithms case by case.",
            err=True,
        )
        return
    values = np.concatenate([grid[~np.isnan(grid)] for grid in grids])
    still_worse = int((values > worst if lower_is_better else values < worst).sum())
    if still_worse == len(values):
        message = (
            f"--worst {worst:g}, the score for a missing case, is better than every value in the file, so "
            "leaving a case out would improve a score. Give the metric's worst value."
        )
        stop(WRONG_USE, message)
    if still_worse:
        typer.echo(
            f"--worst {worst:g}, the score for a missing case, is better than "
            f"{wording.count(still_worse, 'value')} in the file, so leaving a case out could improve a "
            "score.",
            err=True,
        )


def _warn_of_few_cases(count: int) -> None:
    from evaluation import wording

    cases = wording.count(count, "case")
    if count < 10:
        typer.echo(f"With only {cases}, the confidence intervals are not reliable.", err=True)
    elif count < 100:
        typer.echo(
            f"With only {cases}, the confidence interval of each score tends to be too narrow.", err=True
        )


def _display_order(ranked: "Ranking", names: Sequence[str]) -> list[int]:
    """Return the algorithms' indexes from best to worst, followed by those of any unranked algorithms."""
    return list(dict.fromkeys([*ranked.order, *range(len(names))]))


def _as_json(ranked: "Ranking", names: Sequence[str]) -> dict[str, object]:
    rows = [
        {"name": names[team], **asdict(ranked.standings[team]), **_verdict_columns(ranked.judgements[team])}
        for team in _display_order(ranked, names)
    ]
    return {"ranking": rows, "beats": _beaten_by_name(ranked, names), "tau_median": ranked.tau_median}


def _beaten_by_name(ranked: "Ranking", names: Sequence[str]) -> dict[str, list[str]]:
    return {names[team]: [names[other] for other in sorted(beaten)] for team, beaten in ranked.beats.items()}


def _verdict_columns(judgement: "Judgement") -> dict[str, object]:
    """Return the JSON fields that say how an algorithm compares with the top-ranked one.

    `rank_low` and `rank_high` get the prefix `verdict_`, because the bootstrap's rank interval has those
    names.
    """
    return {
        f"verdict_{name}" if name.startswith("rank") else name: value
        for name, value in judgement.as_columns().items()
    }


def _print_ranking(title: str, ranked: "Ranking", names: Sequence[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from evaluation import wording
    from evaluation.intake.errors import printable
    from evaluation.ranking.verdicts import VERDICT_WORDS

    headings = ("Rank", "Name", "Score", "95% interval", "Ranks", "Verdict")
    table = Table(*headings, title=printable(title), box=box.SIMPLE_HEAD)
    for team in _display_order(ranked, names):
        standing, judgement = ranked.standings[team], ranked.judgements[team]
        interval = ranks = ""
        verdict = VERDICT_WORDS.get(judgement.verdict, "Leader" if judgement.verdict else "")
        if standing.score_low is not None:
            interval = f"{wording.score(standing.score_low)} to {wording.score(standing.score_high)}"
        if judgement.rank_low is not None and judgement.rank_high is not None:
            ranks = wording.span(judgement.rank_low, judgement.rank_high)
        difference = judgement.to_leader
        if difference.low is not None and difference.high is not None:
            low, high = wording.signed(difference.low), wording.signed(difference.high)
            verdict += f" ({low} to {high})"
        cells = [
            str(standing.rank or "–"),
            names[team],
            wording.score(standing.score),
            interval,
            ranks,
            verdict,
        ]
        table.add_row(*map(printable, cells))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    for name, beaten in _beaten_by_name(ranked, names).items():
        if beaten:
            console.print(
                printable(
                    f"Case by case, {name} tends to score better than {wording.listing(beaten, 5)}. "
                    "This is significant by Wilcoxon's test."
                )
            )
    if ranked.tau_median is not None:
        console.print(f"Median Kendall's tau of the draws against this ranking: {ranked.tau_median:.2f}")
