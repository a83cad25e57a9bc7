"""Compute a radiology report's GREEN score from a language model's comparison of it with the reference
report.

The model's answer is parsed as `green-score` 0.0.12 does it, which misreads some answers. The score then
stays the official one, and the field `status` of `JudgeCounts` marks the answer.
"""

import re
from dataclasses import dataclass
from typing import Literal

CATEGORIES = {
    "a": "False finding",
    "b": "Missed finding",
    "c": "Wrong location",
    "d": "Wrong severity",
    "e": "Invented comparison",
    "f": "Omitted comparison",
}
_SIGNIFICANT, _MATCHED = "[Clinically Significant Errors]:", "[Matched Findings]:"
_HEADER = re.compile(r"\[(?:Clinically (?:Ins|S)ignificant Errors|Matched Findings)\]:")
_BLANK_LINE = re.compile(r"\n\s*\n")
_COUNT = re.compile(r": (\d+)\.")
_TIGHTENED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


@dataclass(frozen=True)
class JudgeCounts:
    """The matched findings and clinically significant errors that the judging language model counted in a
    report.
    """

    matched: int
    significant_errors: dict[str, int]  # By category, `a` to `f`.
    status: Literal["regular", "irregular", "unreadable"]

    @property
    def score(self) -> float:
        """Return the GREEN score: matched findings divided by those plus the errors, or 0 without a match."""
        return self.matched / (self.matched + sum(self.significant_errors.values())) if self.matched else 0.0


def parse_answer(text: str) -> JudgeCounts:
    """Read the counts of findings and errors from the report-judging model's answer.

    An unreadable one scores 0.
    """
    section, matched = _section(text, _SIGNIFICANT), _section(text, _MATCHED)
    lines = _error_lines(section or "")
    counted = []
    for category, line in lines:
        if count := _COUNT.search(line):
            counted.append((category, count[1]))
    errors = dict.fromkeys(CATEGORIES, 0) | {category: _number(digits) for category, digits in counted}
    opening = re.match(r"(\d+)\.", matched or "")
    if section is None and matched is None:
        return JudgeCounts(0, errors, "unreadable")
    # The section as the judge meant it runs to the next header, past any blank line.
    whole_section = _HEADER.split(text.partition(_SIGNIFICANT)[2])[0]
    regular = (
        section is not None
        and (bool(lines) or section.startswith("No"))
        and len(dict(counted)) == len(lines) == len(re.findall(r"\([a-f1-6]\) .*", whole_section))
        and (bool(opening) or (matched or "").startswith("No"))
        and text.count(_SIGNIFICANT) == text.count(_MATCHED) == 1
    )
    return JudgeCounts(_number(opening[1]) if opening else 0, errors, "regular" if regular else "irregular")


def clean_answer(generated: str) -> str:
    """Clean the report-judging model's raw output before parsing, exactly as the
    `green-score` package does.
    """
    for loose in _TIGHTENED:
        generated = generated.replace(loose, loose.strip())
    parts = generated.rpartition("<|assistant|>")[2].split("[Explanation]:")
    echoes_the_form = any(part.startswith("\n    <Explanation>\n") for part in parts[1:])
    return parts[1 if echoes_the_form else -1].replace("</s>", "").replace("<unk>", "")


def _section(text: str, header: str) -> str | None:
    _, found, rest = text.partition(header)
    return _BLANK_LINE.split(rest.lstrip(), 1)[0] if found else None


def _error_lines(section: str) -> list[tuple[str, str]]:
    """Find the lines in a section of the judging model's answer that list a report's errors.

    Return each with its category letter, in sorted order.
    """
    if section.startswith("No"):
        return []
    for marks in ("abcdef", "123456"):
        if lines := sorted(re.findall(rf"\([{marks}]\) .*", section)):
            return [("abcdef"[marks.index(line[1])], line) for line in lines]
    return []


def _number(digits: str) -> int:
    return int(digits[:15])  # An endless run of digits from the judge must not overflow a sum.
