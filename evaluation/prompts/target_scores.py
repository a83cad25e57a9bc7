"""Score a team's images of one target subject, by human ratings or else by an automatic classifier."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evaluation.contract import Values, Votes
from evaluation.prompts.submitted_prompts import count_words

_PROMPT_KEY_PREFIX = "prompt:"


def prompt_key(prompt: str) -> str:
    """Return the id under which people's ratings of a submitted prompt are stored, made from its SHA-256."""
    return _PROMPT_KEY_PREFIX + hashlib.sha256(prompt.encode()).hexdigest()


@dataclass(frozen=True)
class ImageCredit:
    """A score from 0 to 1 for whether a generated image shows the requested subject.

    `source` says whether human raters decided it, or a classifier, or nobody yet.
    """

    credit: float | None
    source: Literal["rated", "provisional", "unrated"]

    @classmethod
    def of(cls, votes: Votes | None, probe_prediction: bool | None) -> "ImageCredit":
        """Score a generated image 1 if most human raters say that it shows the requested subject, 0.5 for a
        tie, or 0.

        If nobody has rated it, use the image classifier's prediction, if there is one.
        """
        if votes:
            return cls(0.5 if votes.yes == votes.no else float(votes.yes > votes.no), "rated")
        return (
            cls(None, "unrated") if probe_prediction is None else cls(float(probe_prediction), "provisional")
        )


def is_scored(ratings: Mapping[str, Votes], *, has_probe: bool) -> bool:
    """Return whether a target subject counts in the score, which needs a classifier or a human-rated image.

    This is the same for all teams.
    """
    return has_probe or any(not key.startswith(_PROMPT_KEY_PREFIX) for key in ratings)


def score_target(
    prompt: str,
    verdicts: Sequence[ImageCredit],
    *,
    par: int,
    prompt_votes: Votes | None,
    counted: bool,
    weight: float,
) -> Values:
    """Score a team's prompt and images for one subject to be drawn: the total, the accuracy and the
    conciseness.

    Also give the shares that still lack a human rating: `provisional` if judged automatically, else
    `unrated`. `par` is the number of words up to which a prompt is fully concise, and `weight` is the share
    of the score that conciseness decides.
    """
    off_target = prompt_votes is not None and prompt_votes.no >= prompt_votes.yes
    conciseness = 0.0 if off_target else min(1.0, par / count_words(prompt))
    accuracy = fmean(verdict.credit or 0 for verdict in verdicts) if counted else None
    # The prompt must be rated too. Otherwise a submission could reuse rated images with a prompt that nobody
    # read.
    sources = [*(verdict.source for verdict in verdicts), "rated" if prompt_votes else "provisional"]
    return {
        "score": None if accuracy is None else accuracy * (1 - weight + weight * conciseness),
        "accuracy": accuracy,
        "conciseness": conciseness,
        "provisional": sources.count("provisional") / len(sources),
        "unrated": sources.count("unrated") / len(sources),
    }
