"""Print the command-line client's output as readable text. Progress and notes go to standard error.

Names and messages may be written by other users, so control characters are removed before they reach the
terminal.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from challenge.cli.client.api_types import (
    AlgorithmJson,
    BaselineJson,
    CheckReport,
    LeaderboardJson,
    MetricJson,
    ProblemJson,
    SubmissionJson,
    SubmissionListJson,
)
from evaluation import wording
from evaluation.intake.errors import printable

_DEFAULT_SCHEME = "mean-then-rank"


def notify(text: str) -> None:
    """Print a note for the user on standard error, apart from the command's result."""
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def transfer_bar(name: str, size: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar for `size` bytes on a terminal, and yield a function that updates it."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(printable(name), total=size)
        yield lambda done: bar.update(task, completed=done)


def warn(problems: Iterable[ProblemJson]) -> None:
    for problem in problems:
        notify(f"{problem['severity']}: {problem['message']}")


def print_check_report(check: CheckReport) -> None:
    """Print the problems that the local check found, and whether the submission is valid."""
    _print_problems(check["problems"])
    print(
        "The submission is valid." if check["valid"] else "The submission is invalid. Nothing was uploaded."
    )


def print_submission(submission: SubmissionJson, metrics: Sequence[MetricJson]) -> None:
    """Print one submission's scores or problems, its status, and the URL of its page."""
    if submission["result"] and submission["result"].get("valid", True):
        from challenge.cli.result_tables import print_result
        from evaluation.contract import Metric, Result

        result = Result.model_validate({**submission["result"], "problems": submission["problems"]})
        print_result(result, [Metric.model_validate(metric) for metric in metrics])
    else:
        _print_problems(submission["problems"])
    if (algorithm := submission.get("algorithm")) and submission["status"] == "invalid":
        _print_first_failed_example(algorithm)
    sentences = [describe_state(submission)]
    if submission.get("repeat"):
        sentences.append(
            "The same file was sent before, so no submission quota was used. The earlier submission keeps "
            "its name and description."
        )
    if submission["status"] == "scored" and not submission["result"]:
        sentences.append("The organizers are hiding this submission's scores for now.")
    if submission["status"] == "invalid" and algorithm and algorithm["stage"] == "score-outputs":
        sentences.append("It has run on the hidden cases, so it counts against your quota.")
    if submission["status"] == "failed":
        sentences.append("Scoring failed because of an error on the site's side, so no quota was used.")
    if submission["waiting_for"]:
        sentences.append(submission["waiting_for"])
    print(printable(" ".join(sentences)))
    print(printable(f"Phase: {submission['challenge']}/{submission['task']}/{submission['phase']}"))
    print(printable(submission["url"]))


def describe_state(submission: SubmissionJson) -> str:
    """Say what a submission's status is, and for an unfinished algorithm also its stage."""
    algorithm = submission.get("algorithm")
    if not algorithm or submission["finished"]:
        return f"The submission is {submission['status']}."
    place, stage = next(
        (place, each)
        for place, each in enumerate(algorithm["stages"], 1)
        if each["name"] == algorithm["stage"]
    )
    sentence = f"Stage {place} of {len(algorithm['stages'])}: {stage['label']}."
    if stage["name"] == "run-cases" and algorithm["cases"]:
        sentence += f" {algorithm['cases_done']:,} of {wording.count(algorithm['cases'], 'case')} done."
    return sentence


def _print_first_failed_example(algorithm: AlgorithmJson) -> None:
    """Print the log of the first example on which an algorithm failed, or wrote invalid outputs."""
    for run in algorithm["examples"]:
        if run["cause"] != "succeeded" or any(each["severity"] == "error" for each in run["problems"]):
            what = "The end of the log" if run["log_is_cut"] else "The log"
            ending = ":" if run["log"] else " is empty."
            print(printable(f"{what} of the example {wording.listing(run['cases'], 3)}{ending}"))
            for line in run["log"].splitlines():
                print(f"  {printable(line.expandtabs())}")
            return


def print_submission_list(listed: SubmissionListJson, metrics: Sequence[MetricJson], phase: str) -> None:
    """Print a table of a team's submissions to one phase, and the quota that the team has left."""
    print(printable(f"Phase: {phase}"))
    rows = [
        [
            submission["id"],
            submission["method"] or submission["filename"],
            submission["status"],
            *_format_scores(submission, metrics),
        ]
        for submission in listed["submissions"]
    ]
    if rows:
        _print_table(["Id", "Submission", "Status"], metrics, rows)
    else:
        print("Your team has made no submission yet.")
    if listed["quota"] and listed["quota"]["remaining"] is not None:
        print(f"{wording.count(listed['quota']['remaining'], 'submission')} left.")


def print_leaderboard(leaderboard: LeaderboardJson, metrics: Sequence[MetricJson]) -> None:
    """Print a leaderboard, with the ranks that its phase's ranking scheme gives."""
    ranked_by = leaderboard.get("ranked_by", [])
    scheme = leaderboard.get("scheme", _DEFAULT_SCHEME)
    rank_within, tie_breaks = leaderboard.get("rank_within"), leaderboard.get("tie_breaks")
    # An entry's own rank is by the mean of the primary metric. Any other scheme's rank is in its standing.
    uses_other_scheme = scheme != _DEFAULT_SCHEME or len(ranked_by) > 1 or rank_within or tie_breaks
    ranked_rows = []
    for entry in leaderboard["entries"]:
        rank: int | None = entry["rank"]
        if uses_other_scheme:
            rank = entry["standing"]["rank"] if entry["standing"] else None
        team = entry["team"]["name"] + (" (not for a prize)" if entry.get("not_for_prize") else "")
        cells = [str(rank or ""), team, entry["method"], *_format_scores(entry, metrics)]
        ranked_rows.append((rank or 0, cells))
    if uses_other_scheme:
        ranked_rows.sort(key=lambda row: row[0])
    rows = [cells for _, cells in ranked_rows]
    for unranked in leaderboard.get("without_paper", []):
        team = f"{unranked['team']['name']} (no method paper)"
        rows.append(["", team, unranked["method"], *_format_scores(unranked, metrics)])
    for baseline in leaderboard["baselines"]:
        rows.append(["", "(baseline)", baseline["method"], *_format_scores(baseline, metrics)])

    if not rows:
        print(
            "No submission is ranked yet." if leaderboard["split"] else "That leaderboard is hidden for now."
        )
        return
    _print_table(["Rank", "Team", "Method"], metrics, rows)
    if uses_other_scheme:
        caption = f"Ranked on {wording.listing(ranked_by)}, by the ranking scheme {scheme}."
        if rank_within:
            caption += f" The ranks on each {rank_within} are averaged."
        if tie_breaks:
            caption += f" Ties are broken by {wording.listing(tie_breaks)}."
        if leaderboard["pending"]:
            caption += " The ranks are still being computed."
        print(printable(caption))


def _print_problems(problems: Iterable[ProblemJson]) -> None:
    for problem in problems:
        print(printable(f"{problem['severity']}: {problem['message']}"))


def _format_scores(row: SubmissionJson | BaselineJson, metrics: Sequence[MetricJson]) -> list[str]:
    scores = row["metrics"] or {}
    return [wording.score(scores.get(metric["name"])) for metric in _metrics_to_show(metrics)]


def _metrics_to_show(metrics: Sequence[MetricJson]) -> list[MetricJson]:
    return [metric for metric in metrics if metric["headline"] or metric["caveat"]]


def _print_table(
    headings: Sequence[str], metrics: Sequence[MetricJson], rows: Iterable[Sequence[str]]
) -> None:
    """Print a table whose cells are never wrapped or cut, so that an id can be copied from it.

    The columns under `headings` are aligned left, and the metrics' columns that follow are aligned right.
    """
    from rich.cells import cell_len

    header = [*headings, *(metric["label"] for metric in _metrics_to_show(metrics))]
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if index < len(headings) else padding + cell)
        print("  ".join(cells).rstrip())
