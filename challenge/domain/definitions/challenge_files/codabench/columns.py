"""Translate a bundle's leaderboard into the metrics and the ranking of each phase."""

from dataclasses import dataclass

from challenge.domain.definitions.challenge_files.codabench.competition import Competition
from challenge.domain.definitions.challenge_files.document import YamlDocument
from evaluation import wording

_MAX_TIE_BREAKS = 10
_RESERVED_KEYS = ("rank", "team", "method", "submission")  # A leaderboard's CSV file starts with these.


@dataclass(frozen=True)
class Columns:
    """The keys of the leaderboard's columns. The first ranks the teams, and the others break ties."""

    keys: list[str]
    lower_is_better: list[str]
    titles: dict[str, str]
    is_hidden: bool

    @property
    def tie_breaks(self) -> list[str]:
        return self.keys[1 : 1 + _MAX_TIE_BREAKS]


def translate(competition: Competition, document: YamlDocument, left_out: list[str]) -> Columns:
    """Return the columns of the first leaderboard, or refuse one whose ranking cannot be kept."""
    board, *others = competition.leaderboards
    primary = next((column for column in board.columns if column.index == board.primary_index), None)
    if primary is None:
        message = f"no column has the index {board.primary_index}, by which teams are ranked (primary_index)."
        raise document.refusal_at(("leaderboards", 0, "columns"), message)
    if primary.computation or primary.hidden:
        fault = "is computed from other columns" if primary.computation else "is hidden"
        raise document.refusal_at(
            ("leaderboards", 0, "columns", board.columns.index(primary)),
            f"teams are ranked by the column {primary.key}, which {fault}. That is not supported. Have the "
            "scoring program write this score, and remove `computation` and `hidden` from the column.",
        )
    ordered = sorted(board.columns, key=lambda column: (column is not primary, column.index))
    kept = [column for column in ordered if not (column.computation or column.hidden)]
    for column in kept:
        place = ("leaderboards", 0, "columns", board.columns.index(column), "key")
        if column.key in _RESERVED_KEYS:
            message = f"the leaderboard has a column {column.key} of its own. Rename it in the program too."
            document.add_problem(place, message)
        if set(column.key) & set(":,="):
            document.add_problem(
                place, "a column's key cannot have : , or =. Rename it, also in the program."
            )
    if dropped := [column.key for column in ordered if column not in kept]:
        left_out.append(f"the hidden or computed columns {wording.listing(dropped)}.")
    if others:
        left_out.append(f"{wording.count(len(others), 'leaderboard')} after the first.")
    if board.submission_rule != "Force_Best":
        left_out.append(
            f"submission_rule {board.submission_rule}. The leaderboard shows each team's best submission. In "
            "a private phase, a team chooses its final one."
        )
    lower_is_better = [column.key for column in kept if column.sorting == "asc"]
    titles = {column.key: column.title for column in kept if column.title}
    return Columns([column.key for column in kept], lower_is_better, titles, bool(board.hidden))
