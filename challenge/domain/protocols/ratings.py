"""The blinded rating queue, and how its answers reach a board."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass

from django.core.files.base import ContentFile
from django.db.models import Count, Q, QuerySet

from challenge.domain.common import files, phases, rubrics
from challenge.domain.errors import Conflict, NotFound
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.protocols import ground_truth_uploads
from challenge.models import Phase, RatedItem, Rating, Sanction, Submission, TruthUpload, User
from evaluation import wording
from evaluation.contract import Votes
from evaluation.pipeline import kinds
from evaluation.pipeline.ratings import Agreement, agreement, as_file

Key = tuple[str, str]  # An item's case and key.


def is_rated(phase: Phase) -> bool:
    return phase.task.kind in kinds.installed() and kinds.load(phase.task.kind).rated


def rates_every_submission(phase: Phase) -> bool:
    return is_rated(phase) and kinds.load(phase.task.kind).rates_every_submission


@dataclass(frozen=True)
class Standing:
    runs: int
    items: int
    left: int  # That nobody has rated.
    cases: dict[str, tuple[int, int]]  # For each, how many items are left, and of how many.
    agreement: Agreement | None
    frozen: dict[str, dict[str, Votes]]  # What freezing now would give.
    changed: bool  # Whether that differs from the active protocol's.

    @property
    def done(self) -> int:
        return self.items - self.left

    @property
    def fully_rated_cases(self) -> int:
        return sum(not left for left, _ in self.cases.values())

    @property
    def reopened_cases(self) -> list[str]:
        """List the cases of an earlier freeze to which later submissions have added unrated items."""
        return [case for case, (left, _) in self.cases.items() if left and case in self.frozen]


def queue(phase: Phase) -> QuerySet[RatedItem]:
    """Return the items of the baselines and of one submission per team, or all where the kind says so."""
    protocol = phases.active_protocol(phase)
    items = RatedItem.objects.filter(evaluation__protocol=protocol).order_by("pk")
    if not rates_every_submission(phase):
        return items.filter(evaluation__submission__in=leaderboard_entries.chosen_or_latest(phase, protocol))
    competing = Q(team__sanction=Sanction.NONE) & ~Q(team__in=phase.departed.all())
    counting = phase.submissions.filter(competing | Q(role=Submission.Role.BASELINE), sanction=Sanction.NONE)
    return items.filter(evaluation__submission__in=counting, evaluation__held=False)


def reveal_obstacles(phase: Phase) -> list[str]:
    """Say what ratings a reveal must wait for, where any submission could still overtake its team's best."""
    if not rates_every_submission(phase):
        return []
    now = standing(phase)
    if now.left:
        return [f"{wording.count(now.left, 'item')} still to be rated."]
    return ["Ratings still to be frozen."] if now.changed else []


def standing(phase: Phase) -> Standing:
    rows, votes = list(queue(phase).values_list("evaluation", "case", "key")), _votes(phase)
    keys = dict.fromkeys((case, key) for _, case, key in rows)
    totals, left = (
        Counter(case for case, _ in keys),
        Counter(case for case, key in keys if (case, key) not in votes),
    )
    # A case that is rated for some teams only would count against the others.
    present = rubrics.of(phases.active_protocol(phase)).ratings
    frozen: dict[str, dict[str, Votes]] = defaultdict(dict)
    for (case, key), given in votes.items():
        if case in present or (case in totals and not left[case]):
            frozen[case][key] = given
    return Standing(
        runs=len({evaluation for evaluation, _, _ in rows}),
        items=len(keys),
        left=left.total(),
        cases={case: (left[case], total) for case, total in totals.items()},
        agreement=agreement(votes.values()),
        frozen=dict(frozen),
        changed=bool(frozen) and frozen != present,
    )


def next_item(phase: Phase, rater: User) -> tuple[RatedItem | None, int]:
    """With how many this rater has yet to see. What nobody has rated comes first, case by case.

    Within a case the order is shuffled for each rater, with texts last, so that they hint at no picture.
    """
    rows = list(queue(phase).values_list("pk", "case", "key", "picture"))
    seen, votes = set(phase.ratings.filter(rater=rater).values_list("case", "key")), _votes(phase)
    place = {case: number for number, case in enumerate(dict.fromkeys(row[1] for row in rows))}
    order = {
        (case, key): ((case, key) in votes, place[case], not picture, _shuffled(rater, key), pk)
        for pk, case, key, picture in rows
        if (case, key) not in seen
    }
    first = min(order.values(), default=None)
    return (RatedItem.objects.get(pk=first[-1]) if first else None), len(order)


def rate(phase: Phase, *, case: str, key: str, yes: bool, by: User) -> None:
    """A run may have left the queue since its item was shown. The answer is kept all the same."""
    items = RatedItem.objects.filter(evaluation__protocol=phases.active_protocol(phase))
    if "\0" in case + key or not items.filter(case=case, key=key).exists():
        raise NotFound("not-found", "That item is no longer there to rate.")
    phase.ratings.update_or_create(rater=by, case=case, key=key, defaults={"yes": yes})


def last_answer(phase: Phase, rater: User) -> Rating | None:
    return phase.ratings.filter(rater=rater).order_by("given_at", "pk").last()


def undo(phase: Phase, *, key: str, by: User) -> RatedItem | None:
    """Take back the rater's last answer, if it is the one they mean. Returns its item, to be asked again."""
    last = last_answer(phase, by)
    if last is None or last.key != key:
        return None
    last.delete()
    return queue(phase).filter(case=last.case, key=last.key).first()


def freeze(phase: Phase, *, reason: str, by: User) -> TruthUpload:
    """Start the re-score that puts the ratings in place of provisional scores."""
    now = standing(phase)
    if not now.changed:
        raise Conflict("no-change", "There is nothing new to freeze. First rate all the items of one case.")
    file = files.store(ContentFile(as_file(now.frozen)))
    settings = ground_truth_uploads.current_settings(phase)
    return ground_truth_uploads.upload_truth(
        phase=phase, by=by, content=None, settings=settings, reason=reason, ratings=file
    )


def _votes(phase: Phase) -> dict[Key, Votes]:
    counted = (
        phase.ratings.order_by()
        .values_list("case", "key")
        .annotate(said=Count("pk", filter=Q(yes=True)), total=Count("pk"))
    )
    return {(case, key): Votes(yes, total - yes) for case, key, yes, total in counted}


def _shuffled(rater: User, key: str) -> bytes:
    return hashlib.sha256(f"{rater.pk} {key}".encode()).digest()
