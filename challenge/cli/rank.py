"""The command `medalist rank`, which computes a leaderboard's ranks and statistics from a table of scores."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from challenge.cli.exit_codes import WRONG_USE, stop

if TYPE_CHECKING:
    from evaluation.ranking import Ranking
    from evaluation.ranking.file_rankings import Outcome
    from evaluation.ranking.verdicts import Judgement

_MAX_NOTES = 5


def rank(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help=(
                "A table of scores, with the column team, optionally task, case and region, and either value "
                "or a column for each metric."
            ),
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
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Rank on this metric; may be repeated.")
    ] = None,
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="Rank lower values first, as for a distance.")
    ] = False,
    lower: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Lower is better in this metric or task; may be repeated."),
    ] = None,
    higher: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Higher is better in this metric or task; may be repeated."),
    ] = None,
    worst: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]VALUE",
            help=(
                "The score that an algorithm gets for a case that it has no value for, in one metric or "
                "task, or in all. By default 0."
            ),
        ),
    ] = None,
    empty_is_missing: Annotated[
        bool,
        typer.Option(
            "--empty-is-missing",
            help="In a metric's column, an empty cell is a missing case, not a value that does not apply.",
        ),
    ] = False,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="The weight of a metric's or task's rank. By default 1."),
    ] = None,
    tie_break: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METRIC[:REGION]", help="Order tied algorithms by this mean; may be repeated, in order."
        ),
    ] = None,
    rank_within: Annotated[
        str,
        typer.Option(
            metavar="COLUMN",
            help="Rank on each region, or each subgroup in this column, and average the ranks.",
        ),
    ] = "",
    combine_per_case: Annotated[
        bool,
        typer.Option(
            "--combine-per-case",
            help="Under a scheme that ranks within cases, average the ranks within each case first.",
        ),
    ] = False,
    average: Annotated[
        Literal["parts-first", "cases-first"],
        typer.Option(
            help="Whether the regions of each case are averaged first, or the cases of each region."
        ),
    ] = "parts-first",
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
    """Rank algorithms by their scores, with confidence intervals and significance tests.

    With several metrics or tasks, the ranking uses each algorithm's mean rank over them.
    """
    from evaluation import ranking, wording
    from evaluation.intake import IntakeError, open_bundle
    from evaluation.intake.errors import printable
    from evaluation.ranking import file_rankings

    if scheme not in ranking.SCHEMES:
        raise typer.BadParameter(f"Choose from {wording.listing(ranking.SCHEMES)}.", param_hint="--scheme")
    options = file_rankings.Options(
        scheme=scheme,
        holm=holm,
        bootstrap=bootstrap,
        tasks=task or [],
        metrics=metric or [],
        lower_is_better=lower_is_better,
        lower=lower or [],
        higher=higher or [],
        worst=_named_numbers(worst, "--worst"),
        empty_is_missing=empty_is_missing,
        weights=_named_numbers(weight, "--weight"),
        tie_breaks=list(dict.fromkeys(tie_break or [])),
        rank_within=rank_within,
        combine_per_case=combine_per_case,
        cases_first=average == "cases-first",
    )
    try:
        with open_bundle(file) as files:
            scores = file_rankings.read(files, options)
        _print_spelling_notes(scores.notes)
        outcome = file_rankings.rank_file(scores, options)
    except IntakeError as error:
        stop(WRONG_USE, error.message)
    for note in outcome.notes:
        typer.echo(printable(note), err=True)
    if bootstrap and scores.has_cases:
        _warn_of_few_cases(outcome.fewest_cases)
    if as_json:
        document = _as_json(outcome.overall, scores.teams, options.tie_breaks)
        if outcome.by_task:
            document["tasks"] = {
                name: _as_json(ranked, scores.teams) for name, ranked in outcome.by_task.items()
            }
        print(json.dumps(document, allow_nan=False))
    else:
        _print_outcome(outcome, scores.teams, scheme, options.tie_breaks)


def _named_numbers(texts: Sequence[str] | None, option: str) -> dict[str, float]:
    """Parse an option's values, such as `dice=1/2`. A number without a name gets the empty name."""
    numbers = {}
    for text in texts or ():
        name, _, number = text.rpartition("=")
        try:
            numbers[name] = float(Fraction(number) if "/" in number else number)
        except (ValueError, ArithmeticError):
            numbers[name] = math.nan
        if not math.isfinite(numbers[name]):
            raise typer.BadParameter(
                f"The value in {text!r} must be a finite number, such as 0.5.", param_hint=option
            )
    return numbers


def _print_spelling_notes(notes: Sequence[str]) -> None:
    from evaluation.intake.errors import printable

    for note in notes[:_MAX_NOTES]:
        typer.echo(printable(note), err=True)
    if len(notes) > _MAX_NOTES:
        typer.echo(
            f"{len(notes) - _MAX_NOTES:,} more names in the file have several spellings, which are "
            "treated as the same name.",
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


def _as_json(ranked: "Ranking", names: Sequence[str], tie_breaks: Sequence[str] = ()) -> dict[str, object]:
    rows = []
    for team in _display_order(ranked, names):
        standing = ranked.standings[team]
        row = {"name": names[team], **asdict(standing), **_verdict_columns(ranked.judgements[team])}
        rows.append(
            row | {"tie_break": None if standing.tie_break is None else tie_breaks[standing.tie_break]}
        )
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


def _print_outcome(outcome: "Outcome", names: Sequence[str], scheme: str, tie_breaks: Sequence[str]) -> None:
    from evaluation.intake.errors import printable

    for task, ranked in outcome.by_task.items():
        _print_ranking(f"{task}, by {scheme}", ranked, names)
    _print_ranking(
        "All tasks, by mean rank" if outcome.by_task else scheme, outcome.overall, names, tie_breaks
    )
    if outcome.description:
        print(printable(outcome.description))


def _print_ranking(
    title: str, ranked: "Ranking", names: Sequence[str], tie_breaks: Sequence[str] = ()
) -> None:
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
    for team in ranked.order:
        if (index := ranked.standings[team].tie_break) is not None:
            console.print(
                printable(f"The rank of {names[team]} was decided by the tie-break {tie_breaks[index]}.")
            )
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
