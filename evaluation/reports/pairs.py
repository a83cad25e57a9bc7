"""A reference and its candidate, and what they score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.contract import Details
from evaluation.reports.green import CATEGORIES, Verdict, parse_answer
from evaluation.reports.judging.engine import Answer


@dataclass
class Pair:
    case: str
    region: str
    section: str
    reference: str
    candidate: str
    answer: Answer | None = None  # None if no judge was asked.
    verdict: Verdict = parse_answer("")  # noqa: RUF009  It is frozen.

    def judged(self, answer: Answer | None) -> None:
        self.answer, self.verdict = answer, parse_answer(answer.text if answer else "")

    @property
    def status(self) -> str:
        if self.answer is None:
            return "too-long" if self.candidate else "empty"
        return "cut-off" if self.answer.cut_off else self.verdict.status

    @property
    def irregular(self) -> bool:
        return self.status not in ("regular", "empty")

    def details(self) -> Details:
        errors: Details = {CATEGORIES[key]: count for key, count in self.verdict.significant_errors.items()}
        return {"status": self.status, "matched": self.verdict.matched, "errors": errors}


def totals(pairs: Sequence[Pair]) -> Details:
    """For each section and region, the sums of the judge's counts."""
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
