"""Let organizers rate pictures and texts from submissions without knowing the team, and turn their ratings
into scores.
"""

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
from evaluation.pipeline.ratings import RaterAgreement, measure_agreement, to_json_lines

Key = tuple[str, str]  # An item's case and key.


def is_rated(phase: Phase) -> bool:
    """Return whether a phase's scoring needs people to rate parts of the submissions."""
    return phase.task.kind in kinds.installed() and kinds.load(phase.task.kind).rated


def rates_every_submission(phase: Phase) -> bool:
    """Return whether organizers must manually rate every submission to a phase, and not only one from each
    team.
    """
    return is_rated(phase) and kinds.load(phase.task.kind).rates_every_submission


@dataclass(frozen=True)
class RatingProgress:
    """How far the organizers have come in rating a phase's submissions."""

    submissions: int
    items: int
    left: int  # The items that nobody has rated yet.
    cases: dict[str, tuple[int, int]]  # For each case, the items left and the items in total.
    agreement: RaterAgreement | None
    frozen: dict[str, dict[str, Votes]]  # The ratings that would be used if they were frozen now.
    changed: bool  # Whether those differ from the ratings of the active protocol.

    @property
    def done(self) -> int:
        return self.items - self.left

    @property
    def fully_rated_cases(self) -> int:
        return sum(not left for left, _ in self.cases.values())

    @property
    def reopened_cases(self) -> list[str]:
        """List the test cases whose manual ratings already count in the scores, but for which newer
        submissions need rating.
        """
        return [case for case, (left, _) in self.cases.items() if left and case in self.frozen]


def queue(phase: Phase) -> QuerySet[RatedItem]:
    """Return the images and texts from a phase's submissions that organizers must rate by hand.

    They come from the baselines and one submission of each team, or from all submissions if the type of task
    requires that.
    """
    protocol = phases.active_protocol(phase)
    items = RatedItem.objects.filter(evaluation__protocol=protocol).order_by("pk")
    if not rates_every_submission(phase):
        return items.filter(evaluation__submission__in=leaderboard_entries.chosen_or_latest(phase, protocol))
    competing = Q(team__sanction=Sanction.NONE) & ~Q(team__in=phase.departed.all())
    counting = phase.submissions.filter(competing | Q(role=Submission.Role.BASELINE), sanction=Sanction.NONE)
    return items.filter(evaluation__submission__in=counting, evaluation__held=False)


def reveal_obstacles(phase: Phase) -> list[str]:
    """List the human ratings that must be done before a phase's final results are revealed, if its scoring
    needs every submission to be rated.
    """
    if not rates_every_submission(phase):
        return []
    progress = progress_of(phase)
    if progress.left:
        return [
            f"{wording.count(progress.left, 'item')} of the submissions still to be rated by people, "
            "before the final results can be revealed."
        ]
    return (
        ["The human ratings do not count in the scores yet. Freeze the ratings to apply them."]
        if progress.changed
        else []
    )


def progress_of(phase: Phase) -> RatingProgress:
    """Count the submitted images and texts that organizers have and have not yet rated by hand in a phase.

    Also collect the ratings that are complete enough to be applied to the scores.
    """
    rows = list(queue(phase).values_list("evaluation", "case", "key"))
    votes = _votes(phase)
    keys = dict.fromkeys((case, key) for _, case, key in rows)
    totals = Counter(case for case, _ in keys)
    left = Counter(case for case, key in keys if (case, key) not in votes)
    # A case is frozen only when it is rated for every team. Otherwise it would count against the others.
    present = rubrics.of(phases.active_protocol(phase)).ratings
    frozen: dict[str, dict[str, Votes]] = defaultdict(dict)
    for (case, key), given in votes.items():
        if case in present or (case in totals and not left[case]):
            frozen[case][key] = given
    return RatingProgress(
        submissions=len({evaluation for evaluation, _, _ in rows}),
        items=len(keys),
        left=left.total(),
        cases={case: (left[case], total) for case, total in totals.items()},
        agreement=measure_agreement(votes.values()),
        frozen=dict(frozen),
        changed=bool(frozen) and frozen != present,
    )


def next_item(phase: Phase, rater: User) -> tuple[RatedItem | None, int]:
    """Return the next submitted image or text for an organizer to rate by hand, and how many they have left.

    Those that nobody has rated come first, case by case. Within a case, the order is shuffled for each
    organizer, and texts come last so that they give no hint about the images.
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
    """Store an organizer's yes-or-no rating of an image or text from a submission, even one that no longer
    needs rating.
    """
    items = RatedItem.objects.filter(evaluation__protocol=phases.active_protocol(phase))
    if "\0" in case + key or not items.filter(case=case, key=key).exists():
        raise NotFound(
            "not-found", "Your rating was not saved, because that item of a submission no longer needs one."
        )
    phase.ratings.update_or_create(rater=by, case=case, key=key, defaults={"yes": yes})


def last_answer(phase: Phase, rater: User) -> Rating | None:
    return phase.ratings.filter(rater=rater).order_by("given_at", "pk").last()


def undo(phase: Phase, *, key: str, by: User) -> RatedItem | None:
    """Delete an organizer's latest manual rating if it is of the image or text with this key.

    Return that image or text so that it can be rated again, or else None.
    """
    last = last_answer(phase, by)
    if last is None or last.key != key:
        return None
    last.delete()
    return queue(phase).filter(case=last.case, key=last.key).first()


def freeze(phase: Phase, *, reason: str, by: User) -> TruthUpload:
    """Start scoring a phase's submissions again, using the organizers' manual ratings in place of the
    automatic estimates.
    """
    progress = progress_of(phase)
    if not progress.changed:
        raise Conflict(
            "no-change",
            "There are no new ratings to freeze (apply to the scores). First rate all the items of at "
            "least one case.",
        )
    file = files.store(ContentFile(to_json_lines(progress.frozen)))
    settings = ground_truth_uploads.current_settings(phase)
    return ground_truth_uploads.upload_ground_truth(
        phase=phase, by=by, content=None, settings=settings, reason=reason, ratings=file
    )


def _votes(phase: Phase) -> dict[Key, Votes]:
    counted = (
        phase.ratings.order_by()
        .values_list("case", "key")
        .annotate(yes_count=Count("pk", filter=Q(yes=True)), total=Count("pk"))
    )
    return {(case, key): Votes(yes, total - yes) for case, key, yes, total in counted}


def _shuffled(rater: User, key: str) -> bytes:
    return hashlib.sha256(f"{rater.pk} {key}".encode()).digest()
