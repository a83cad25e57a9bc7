"""Compare the cases of two versions of a phase's ground truth."""

from dataclasses import dataclass

from challenge.models import Phase
from evaluation.pipeline.rubric import Rubric
from evaluation.pipeline.splits import ALL, PRIVATE


@dataclass(frozen=True)
class CaseChanges:
    before: int  # How many ids there were.
    dropped: list[str]
    added: list[str]
    made_public: list[str]
    made_private: list[str]
    changes_splits: bool  # It can be so with nothing made public or private, as when splits.csv is new.


def between(phase: Phase, old: Rubric, new: Rubric) -> CaseChanges:
    was, will_be = _splits_by_case(old), _splits_by_case(new)
    kept = [case for case in was if case in will_be]

    def is_private(split: str) -> bool:
        return split == PRIVATE or (split == ALL and phase.private)

    return CaseChanges(
        before=len(was),
        dropped=[case for case in was if case not in will_be],
        added=[case for case in will_be if case not in was],
        made_public=[case for case in kept if is_private(was[case]) and not is_private(will_be[case])],
        made_private=[case for case in kept if not is_private(was[case]) and is_private(will_be[case])],
        changes_splits=any(was[case] != will_be[case] for case in kept),
    )


def _splits_by_case(rubric: Rubric) -> dict[str, str]:
    return {case: split for split, cases in rubric.splits.items() for case in cases}
