"""Compare the cases and splits of two versions of a phase's ground truth."""

from dataclasses import dataclass

from challenge.models import Phase
from evaluation.pipeline.rubric import Rubric
from evaluation.pipeline.splits import ALL, PRIVATE


@dataclass(frozen=True)
class CaseChanges:
    """The ids of the cases that new ground truth drops, adds, or moves between the public and the private
    split.
    """

    before: int  # The number of cases in the old ground truth.
    dropped: list[str]
    added: list[str]
    made_public: list[str]
    made_private: list[str]
    # This can be true although no case becomes public or private, as when splits.csv is added.
    changes_splits: bool


def between(phase: Phase, old: Rubric, new: Rubric) -> CaseChanges:
    old_splits, new_splits = _splits_by_case(old), _splits_by_case(new)
    kept = [case for case in old_splits if case in new_splits]

    def is_private(split: str) -> bool:
        return split == PRIVATE or (split == ALL and phase.private)

    return CaseChanges(
        before=len(old_splits),
        dropped=[case for case in old_splits if case not in new_splits],
        added=[case for case in new_splits if case not in old_splits],
        made_public=[
            case for case in kept if is_private(old_splits[case]) and not is_private(new_splits[case])
        ],
        made_private=[
            case for case in kept if not is_private(old_splits[case]) and is_private(new_splits[case])
        ],
        changes_splits=any(old_splits[case] != new_splits[case] for case in kept),
    )


def _splits_by_case(rubric: Rubric) -> dict[str, str]:
    return {case: split for split, cases in rubric.splits.items() for case in cases}
