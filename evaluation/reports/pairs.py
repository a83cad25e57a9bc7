"""Pair each submitted radiology report with its reference, and total the errors that a
language model found.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evaluation.contract import Details
from evaluation.reports.green import CATEGORIES, JudgeCounts, parse_answer
from evaluation.reports.judging.engine import JudgeAnswer


@dataclass
class ReportPair:
    """One section of a submitted report, with its reference and the judging language model's answer about
    them.
    """

    case: str
    region: str
    section: str
    reference: str
    candidate: str
    answer: JudgeAnswer | None = None  # None if no judge was asked.
    verdict: JudgeCounts = parse_answer("")  # noqa: RUF009  It is frozen.

    def set_answer(self, answer: JudgeAnswer | None) -> None:
        """Store the judging language model's answer about this pair of reports, and parse its counts of
        errors.
        """
        self.answer, self.verdict = answer, parse_answer(answer.text if answer else "")

    @property
    def status(self) -> Literal["regular", "irregular", "unreadable", "cut-off", "too-long", "empty"]:
        if self.answer is None:
            return "too-long" if self.candidate else "empty"
        return "cut-off" if self.answer.cut_off else self.verdict.status

    @property
    def irregular(self) -> bool:
        """Return whether a submitted report did not get a complete, well-formed answer from the judging
        model.
        """
        return self.status not in ("regular", "empty")

    def details(self) -> Details:
        errors: Details = {CATEGORIES[key]: count for key, count in self.verdict.significant_errors.items()}
        return {"status": self.status, "matched": self.verdict.matched, "errors": errors}


def sum_counts(pairs: Sequence[ReportPair]) -> Details:
    """Sum the findings and errors that the judging model counted, by report section and body region."""
    sums: dict[tuple[str, str], Counter[str]] = {}
    for pair in pairs:
        counts = {"pairs": 1, "matched": pair.verdict.matched, **pair.verdict.significant_errors}
        sums.setdefault((pair.section, pair.region), Counter()).update(counts)
    return {
        "judged": sum(bool(pair.candidate) for pair in pairs),
        "irregular": sum(pair.irregular for pair in pairs),
        "counts": [
            {
                "section": section,
                "region": region,
                "pairs": counts["pairs"],
                "matched": counts["matched"],
                "errors": {label: counts[key] for key, label in CATEGORIES.items()},
            }
            for (section, region), counts in sorted(sums.items())
        ],
    }
