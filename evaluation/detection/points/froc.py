"""Match marks with lesions by LUNA16's rules, and compute the sensitivity at given false-positive rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evaluation.common.curves import Booleans, ratio, running_totals
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.groups import pairs_in_groups, places_in_groups
from evaluation.detection.points.reading import Findings, Marks


@dataclass(frozen=True)
class Matches:
    """What became of each lesion and of each mark."""

    hits: Indices  # For each lesion, the number of marks inside it.
    best_scores: Floats  # For each lesion, the highest score of those marks, or minus infinity.
    is_excluded: Booleans  # For each mark, whether it is in an excluded finding and in no lesion.
    is_false: Booleans  # For each mark, whether it is in neither.


def best_marks(marks: Marks, limit: int) -> Marks:
    """Keep at most `limit` marks in each scan: those that score strictly above the first one too many."""
    ranked = marks.take(np.lexsort((-marks.scores, marks.cases)))
    first_too_many = places_in_groups(ranked.cases) == limit
    floors = np.full(ranked.cases.max(initial=0) + 1, -np.inf)
    floors[ranked.cases[first_too_many]] = ranked.scores[first_too_many]
    return ranked.take(np.flatnonzero(ranked.scores > floors[ranked.cases]))


def match(marks: Marks, lesions: Findings, excluded: Sequence[Findings]) -> Matches:
    """Find the marks inside each lesion. One mark may be inside two lesions, and then finds both."""
    hits, best_scores = np.zeros(len(lesions.cases), np.intp), np.full(len(lesions.cases), -np.inf)
    in_lesion, in_excluded = np.zeros((2, len(marks.cases)), bool)
    for mark, lesion in _inside(marks, lesions):
        in_lesion[mark] = True
        np.add.at(hits, lesion, 1)
        np.maximum.at(best_scores, lesion, marks.scores[mark])
    for findings in excluded:
        for mark, _ in _inside(marks, findings):
            in_excluded[mark] = True
    return Matches(hits, best_scores, in_excluded & ~in_lesion, ~in_excluded & ~in_lesion)


def sensitivities(
    scores: Floats, is_lesion: Booleans, weights: Floats, scans: Floats, rates: Sequence[float]
) -> Floats:
    """Return the sensitivity at each number of false positives per scan, as rates × draws.

    The rows are the lesions and the false marks, from the highest score to the lowest. A missed lesion has
    the score minus infinity. `weights` is rows × draws, and `scans` has each draw's number of scans. The
    result is NaN in a draw without lesions.

    The curve has a point for each distinct score, with straight lines between them. So a lesion counts in
    full once the false marks with at least its score are allowed, and in part while those that tie with it
    are.
    """
    is_found = is_lesion & (scores > -np.inf)
    false_totals, false_scores = running_totals(weights[~is_lesion]), -scores[~is_lesion]
    above = false_totals[np.searchsorted(false_scores, -scores[is_found], "left")]
    tied = false_totals[np.searchsorted(false_scores, -scores[is_found], "right")] - above
    found_weights, lesions = weights[is_found], weights[is_lesion].sum(axis=0)
    by_rate = []
    for rate in rates:
        spare = rate * scans - above
        shares = np.divide(spare, tied, out=(spare >= 0).astype(np.float64), where=tied > 0)
        by_rate.append(ratio((found_weights * shares.clip(0, 1)).sum(axis=0), lesions))
    return np.array(by_rate)


def _inside(marks: Marks, findings: Findings) -> Iterator[tuple[Indices, Indices]]:
    """Yield, in blocks, the pairs of a mark and a finding whose distance is strictly below the radius."""
    for mark, finding in pairs_in_groups(marks.cases, findings.cases):
        squared = ((marks.positions[mark] - findings.centres[finding]) ** 2).sum(axis=1)
        inside = squared < (findings.diameters[finding] / 2) ** 2
        yield mark[inside], finding[inside]
