"""From the judge's answer to a score, by the rules of `green-score` 0.0.12.

Those rules misread some answers. The number stays the official one, and `status` says so.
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
class Verdict:
    matched: int
    significant_errors: dict[str, int]  # By category, `a` to `f`.
    status: Literal["regular", "irregular", "unreadable"]

    @property
    def score(self) -> float:
        return self.matched / (self.matched + sum(self.significant_errors.values())) if self.matched else 0.0


def parse_answer(text: str) -> Verdict:
    """An unreadable answer scores 0."""
    section, matched = _section(text, _SIGNIFICANT), _section(text, _MATCHED)
    lines = _error_lines(section or "")
    counted = [(category, found[1]) for category, line in lines if (found := _COUNT.search(line))]
    errors = dict.fromkeys(CATEGORIES, 0) | {category: _number(count) for category, count in counted}
    opening = re.match(r"(\d+)\.", matched or "")
    if section is None and matched is None:
        return Verdict(0, errors, "unreadable")
    meant = _HEADER.split(text.partition(_SIGNIFICANT)[2])[0]  # Up to the next header, past any blank line.
    regular = (
        section is not None
        and (bool(lines) or section.startswith("No"))
        and len(dict(counted)) == len(lines) == len(re.findall(r"\([a-f1-6]\) .*", meant))
        and (bool(opening) or (matched or "").startswith("No"))
        and text.count(_SIGNIFICANT) == text.count(_MATCHED) == 1
    )
    return Verdict(_number(opening[1]) if opening else 0, errors, "regular" if regular else "irregular")


def tidy(generated: str) -> str:
    """What the package keeps of the model's text, and with its tokenizer's closing of spaces."""
    for loose in _TIGHTENED:
        generated = generated.replace(loose, loose.strip())
    parts = generated.rpartition("<|assistant|>")[2].split("[Explanation]:")
    echoes_the_form = any(part.startswith("\n    <Explanation>\n") for part in parts[1:])
    return parts[1 if echoes_the_form else -1].replace("</s>", "").replace("<unk>", "")


def _section(text: str, header: str) -> str | None:
    _, found, rest = text.partition(header)
    return _BLANK_LINE.split(rest.lstrip(), 1)[0] if found else None


def _error_lines(section: str) -> list[tuple[str, str]]:
    """Each with its category. Of two lines for one category, the one that sorts last counts."""
    for marks in () if section.startswith("No") else ("abcdef", "123456"):
        if lines := sorted(re.findall(rf"\([{marks}]\) .*", section)):
            return [("abcdef"[marks.index(line[1])], line) for line in lines]
    return []


def _number(digits: str) -> int:
    return int(digits[:15])  # A judge that babbles digits must not overflow a sum.
