"""Read and write the file of human ratings that scoring uses, and measure how well the raters agree."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evaluation.contract import Ratings, Votes
from evaluation.intake import Bundle, find_data

_KEY = re.compile("([a-z]+:)?[0-9a-f]{64}")


def read_ratings(files: Bundle, case_id: Callable[[str], str]) -> tuple[dict[str, dict[str, Votes]], str]:
    """Read a table of human raters' yes and no votes on submitted pictures and texts.

    Return the votes by test case and rated item, and a SHA-256 of them that does not depend on the file
    format.
    """
    table = find_data(files)
    votes: dict[str, dict[str, Votes]] = defaultdict(dict)
    for place, row in table.rows(("case|target", "key|sha256", "yes", "no")):
        case, key = case_id(row["case"]), row["key"].casefold()
        counts = [(row[answer] or "0").removesuffix(".0") for answer in ("yes", "no")]
        counts_are_valid = all(count.isdecimal() and len(count) < 7 for count in counts)
        if not (case and _KEY.fullmatch(key) and counts_are_valid):
            raise table.fault(f"{place} needs a case, a SHA-256 as its key, and how many said yes and no")
        if key in votes[case]:
            raise table.fault(f"{place} rates an item for the second time. Add the two rows up")
        row_votes = Votes(*map(int, counts))
        if not any(row_votes):
            raise table.fault(f"{place} has no vote. Remove it")
        votes[case][key] = row_votes
    return dict(votes), hashlib.sha256(to_json_lines(votes)).hexdigest()


def to_json_lines(ratings: Ratings) -> bytes:
    """Serialize human raters' yes and no votes as JSON Lines, with one line per rated picture or text,
    sorted.
    """
    rows = (
        {"case": case, "key": key, "yes": votes.yes, "no": votes.no}
        for case in sorted(ratings)
        for key, votes in sorted(ratings[case].items())
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


@dataclass(frozen=True)
class RaterAgreement:
    """How well human raters agree on the submitted pictures and texts that more than one of them rated."""

    items: int  # The number of items with several ratings.
    share: float  # How often two ratings of one item are the same.
    # Krippendorff's alpha, which corrects for chance. It is None if every answer was the same.
    alpha: float | None


def measure_agreement(items: Iterable[Votes]) -> RaterAgreement | None:
    """Measure the agreement between raters. Return None if no item was rated more than once."""
    shared = [votes for votes in items if sum(votes) > 1]
    if not shared:
        return None
    yes, no = sum(votes.yes for votes in shared), sum(votes.no for votes in shared)
    observed = sum(2 * votes.yes * votes.no / (sum(votes) - 1) for votes in shared) / (yes + no)
    by_chance = 2 * yes * no / ((yes + no) * (yes + no - 1))
    return RaterAgreement(len(shared), 1 - observed, 1 - observed / by_chance if by_chance else None)
