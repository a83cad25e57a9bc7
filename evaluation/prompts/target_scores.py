"""A target's score, from people's ratings where there are any, and else from the probe."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from evaluation.contract import Values, Votes
from evaluation.prompts.submitted_prompts import count_words

_PROMPT = "prompt:"


def prompt_key(prompt: str) -> str:
    return _PROMPT + hashlib.sha256(prompt.encode()).hexdigest()


@dataclass(frozen=True)
class Verdict:
    """On one image."""

    credit: float | None
    source: str  # "rated", "provisional" or "unrated".

    @classmethod
    def of(cls, votes: Votes | None, probe_sees: bool | None) -> "Verdict":
        if votes:
            return cls(0.5 if votes.yes == votes.no else float(votes.yes > votes.no), "rated")
        return cls(None, "unrated") if probe_sees is None else cls(float(probe_sees), "provisional")


def counts(ratings: Mapping[str, Votes], *, has_probe: bool) -> bool:
    """Whether a target is scored. It depends on no run, so all are scored over the same targets."""
    return has_probe or any(not key.startswith(_PROMPT) for key in ratings)


def mark(
    prompt: str,
    verdicts: Sequence[Verdict],
    *,
    par: int,
    on_prompt: Votes | None,
    counted: bool,
    weight: float,
) -> Values:
    off_target = on_prompt is not None and on_prompt.no >= on_prompt.yes
    conciseness = 0.0 if off_target else min(1.0, par / count_words(prompt))
    accuracy = fmean(verdict.credit or 0 for verdict in verdicts) if counted else None
    # The prompt is an item too, or a run could borrow another's rated images for a prompt that nobody read.
    sources = [*(verdict.source for verdict in verdicts), "rated" if on_prompt else "provisional"]
    return {
        "score": None if accuracy is None else accuracy * (1 - weight + weight * conciseness),
        "accuracy": accuracy,
        "conciseness": conciseness,
        "provisional": sources.count("provisional") / len(sources),
        "unrated": sources.count("unrated") / len(sources),
    }
