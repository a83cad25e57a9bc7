"""Build the organizers' checklist: what a challenge needs before it is published, and what needs their
attention.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from django.db.models import Count, Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from challenge.domain.challenges import reveals
from challenge.domain.common import disclosures, phases, rubrics
from challenge.domain.leaderboards import statistics
from challenge.domain.papers import duties
from challenge.domain.protocols import ratings, rescoring
from challenge.domain.submissions import kits
from challenge.models import Challenge, Evaluation, Feedback, Job, Phase, Protocol, Rescore, TruthUpload
from evaluation import wording
from evaluation.pipeline import kinds

PAST_REVEAL = (
    "the date for revealing the phase's final results has passed, so publishing the challenge would reveal "
    "them. Change or clear that date."
)


@dataclass(frozen=True)
class Item:
    """One thing that a challenge's organizers should do or know, with a link to the page for it."""

    text: str
    url: str
    blocks: bool = False  # Whether the challenge cannot be published until this is done.


@dataclass(frozen=True)
class _Exceptions:
    """The ids of those phases of a challenge that may need a closer look.

    They are found for all phases at once, so that a phase in which all is well costs the checklist no query.
    """

    with_changing_ground_truth: set[int]
    with_failed_jobs: set[int]
    without_scores: set[int]
    with_failed_evaluations: set[int]
    without_qualified_teams: set[int]
    teams_without_paper: dict[int, int]  # By the id of a phase that requires papers, if any team lacks one.

    @classmethod
    def of(cls, challenge: Challenge) -> Self:
        def phases_with(condition: Q) -> set[int]:
            return set(
                Phase.objects.filter(condition, task__challenge=challenge).values_list("pk", flat=True)
            )

        rescores = Rescore.objects.open().filter(phase=OuterRef("pk"))
        uploads = TruthUpload.objects.filter(phase=OuterRef("pk")).exclude(status=TruthUpload.Status.ACCEPTED)
        failed_jobs = Job.objects.filter(
            Q(phase=OuterRef("pk")) | Q(protocol=OuterRef("protocol")), failed=True
        )
        evaluations = Evaluation.objects.filter(protocol=OuterRef("protocol"))
        scored = evaluations.filter(status=Evaluation.Status.SCORED)
        failed = evaluations.filter(status=Evaluation.Status.FAILED)
        return cls(
            with_changing_ground_truth=phases_with(Q(Exists(rescores)) | Q(Exists(uploads))),
            with_failed_jobs=phases_with(Q(Exists(failed_jobs))),
            without_scores=phases_with(~Q(Exists(scored))),
            with_failed_evaluations=phases_with(Q(Exists(failed))),
            without_qualified_teams=phases_with(Q(qualified_only=True, qualifications=None)),
            teams_without_paper=dict(
                duties.entries_without_paper()
                .filter(phase__task__challenge=challenge)
                .values_list("phase")
                .annotate(Count("team", distinct=True))
            ),
        )


def of(challenge: Challenge) -> list[Item]:
    """Return a challenge's checklist, with the items that block publishing first."""
    return sorted(_items(challenge), key=lambda item: not item.blocks)


def version_notice(phase: Phase) -> str:
    """Explain to organizers what happens to a phase if another version of its scoring code is installed.

    Return an empty string if the versions agree.
    """
    protocol = phases.active_protocol(phase)
    if (version := _other_version(phase, protocol)) is None:
        return ""
    if version < protocol.verifier_version:
        return (
            f"Submissions cannot be scored, because this site has only the older version {version} of "
            "the scoring code (verifier). Ask an admin to upgrade it."
        )
    rescore = rescoring.under_way(phase)
    if rescore and rescore.organizers_asked:
        return (
            f"Version {version} of the scoring code (verifier) gives some submissions different results. "
            "Review them on the phase's Ground truth page, and switch to them. Until then the leaderboard "
            "stays as it was, and new submissions are shown only to their teams."
        )
    if rescoring.is_changing(phase):
        return f"The phase is being re-scored by version {version} of the scoring code (verifier)."
    if rescoring.upgrade_was_refused(phase, version):
        return (
            f"Submissions cannot be scored, because version {version} of the scoring code (verifier) "
            "did not accept the ground truth. Upload corrected ground truth."
        )
    if rescoring.may_keep_old_scores(phase) or phase.revealed_at:
        return (
            f"The phase keeps its scores from version {protocol.verifier_version} of the scoring code "
            f"(verifier). To re-score it with version {version}, start a re-score on its Ground truth page, "
            "without uploading a file."
        )
    return f"A worker is about to re-score the phase with version {version} of the scoring code (verifier)."


def missing_papers_notice(phase: Phase, teams: int) -> str:
    """Tell organizers that a number of teams lack the paper that a phase requires."""
    has = "has" if teams == 1 else "have"
    consequence = f"{has} no final rank" if phase.revealed_at else "would get no final rank"
    return f"{wording.count(teams, 'team')} {has} not sent the required method paper, and {consequence}."


def _other_version(phase: Phase, protocol: Protocol) -> int | None:
    """Return the installed version of a phase's scoring code, or None if the phase
    already uses that version.
    """
    kind = phase.task.kind
    version = kinds.load(kind).version if kind in kinds.installed() else protocol.verifier_version
    return None if version == protocol.verifier_version else version


def _items(challenge: Challenge) -> Iterator[Item]:
    details = reverse("manage-details", args=[challenge.slug])
    if not challenge.description:
        yield Item("The challenge has no description.", details, blocks=True)
    if not challenge.rules:
        yield Item("The challenge has no rules.", details, blocks=True)
    tasks = challenge.tasks.prefetch_related("phases__protocol")
    if not tasks:
        yield Item("The challenge has no task.", reverse("manage-task", args=[challenge.slug]), blocks=True)
    exceptions = _Exceptions.of(challenge)
    for task in tasks:
        if not task.phases.all():
            url = reverse("manage-new-phase", args=[challenge.slug, task.pk])
            yield Item(f"{task.title} has no phase.", url, blocks=True)
        for number, phase in enumerate(task.phases.all()):
            yield from _phase_items(phase, exceptions, first=number == 0)


def _ground_truth_notice(phase: Phase) -> str:
    if rescore := rescoring.under_way(phase):
        progress = rescoring.progress(rescore)
        if progress.done < progress.total:
            return f"a re-score is under way, with {progress.done:,} of {progress.total:,} submissions done."
        return (
            "the submissions have been re-scored. Review their new scores on the Ground truth page, then "
            "switch to them or cancel the re-score."
        )
    last = phase.truth_uploads.last()
    if last and last.status == TruthUpload.Status.VALIDATING:
        return f"the uploaded ground truth {last.filename} is being validated."
    if last and last.status in (TruthUpload.Status.REFUSED, TruthUpload.Status.FAILED):
        return f"{last.filename} was not accepted, so the earlier ground truth is still in use."
    return ""


def _reveal_notice(phase: Phase, protocol: Protocol) -> str:
    now = timezone.now()
    if phase.revealed_at:
        return ""
    may_be_due = phase.reveal_requested_at or (phase.reveal_at and phase.reveal_at <= now)
    if may_be_due and reveals.is_due(phase, at=now):
        return (
            "its final results are due to be revealed, but have to wait. "
            f"{' '.join(reveals.obstacles(phase, at=now))}"
        ).strip()
    withholds = phases.private_split(phase, protocol) or phase.board_hidden or phase.frozen_at
    # A missing paper costs a team its rank only from the reveal on.
    if (
        (withholds or phase.paper == Phase.PaperRule.REQUIRED)
        and phase.reveal_at is None
        and phases.has_closed(phase, at=now)
    ):
        return "the phase has closed, and its final ranking waits for you to reveal it."
    return ""


def _phase_items(phase: Phase, exceptions: _Exceptions, *, first: bool) -> Iterator[Item]:
    name, protocol = f"{phase.task.title}, {phase.title}", phase.protocol
    page = reverse("manage-phase", args=[phase.challenge.slug, phase.pk])
    ground_truth_page = reverse("manage-truth", args=[phase.challenge.slug, phase.pk])
    has_past_reveal = phase.reveal_at and phase.reveal_at <= timezone.now() and not phase.revealed_at
    if has_past_reveal and not phase.challenge.published:
        yield Item(f"{name}: {PAST_REVEAL}", page, blocks=True)
    if not phase.challenge.published and phases.has_closed(phase, at=timezone.now()):
        yield Item(f"{name}: its deadline has passed, so it will take no submissions.", page)
    if phase.pk in exceptions.without_qualified_teams and not phase.revealed_at:
        url = reverse("manage-qualified", args=[phase.challenge.slug, phase.pk])
        yield Item(f"{name} is only for qualified teams, and no team has qualified yet.", url)
    # A later phase may get its ground truth after the challenge is published.
    if protocol is None:
        yield Item(f"{name} has no ground truth.", ground_truth_page, blocks=first)
        return
    may_be_changing = phase.pk in exceptions.with_changing_ground_truth
    if notice := version_notice(phase) or (may_be_changing and _ground_truth_notice(phase)):
        yield Item(f"{name}: {notice}", ground_truth_page)
    if notice := _reveal_notice(phase, protocol):
        yield Item(f"{name}: {notice}", page)
    if lacking := exceptions.teams_without_paper.get(phase.pk):
        url = reverse("manage-papers", args=[phase.challenge.slug, phase.pk])
        yield Item(f"{name}: {missing_papers_notice(phase, lacking)}", url)
    if phase.pk in exceptions.with_failed_evaluations:
        failed = protocol.evaluations.filter(status=Evaluation.Status.FAILED).count()
        yield Item(
            f"{name}: {wording.count(failed, 'submission')} could not be scored because of an error on the "
            "site, and can be retried.",
            ground_truth_page,
        )
    if phase.pk in exceptions.with_failed_jobs and kits.has_failed(protocol):
        yield Item(
            f"{name}: its starter kit could not be built. An admin can read why on the Status page.", page
        )
    if phase.pk in exceptions.without_scores:
        yield Item(
            f"{name}: no submission has been scored. Upload a test submission to check that scoring works.",
            page,
        )
    if phase.pk in exceptions.with_failed_jobs and statistics.has_failed(phase):
        yield Item(
            f"{name}: the statistics for its leaderboard could not be computed. Ask an admin to read the "
            "failed job's log.",
            page,
        )
    if phases.private_split(phase, protocol) and phase.closes_at is None:
        yield Item(
            f"{name} has private scores, but no deadline after which to reveal them. Give the phase a "
            "deadline.",
            page,
        )
    if phase.private and phases.public_split(phase, protocol):
        yield Item(
            f"{name} is marked private, but its splits.csv makes some cases public.", ground_truth_page
        )
    if phase.takes_algorithms and phase.feedback in (Feedback.CASES, Feedback.FULL):
        yield Item(f"{name} shows teams their scores per case. {disclosures.CASE_SCORES_OF_ALGORITHMS}", page)
    if ratings.is_rated(phase) and ((rated := ratings.progress_of(phase)).left or rated.changed):
        state = f"{wording.count(rated.left, 'item')} to rate" if rated.left else "ratings to freeze"
        url = reverse("manage-rating", args=[phase.challenge.slug, phase.pk])
        yield Item(
            f"{name} has {state}. Until the human rating is finished, its leaderboard is not final.", url
        )
    warnings = rubrics.warnings(protocol)
    for warning in warnings[:5]:
        yield Item(f"{name}: {warning.message}", ground_truth_page)
    if len(warnings) > 5:
        yield Item(f"{name}: its ground truth has {len(warnings) - 5:,} more warnings.", ground_truth_page)
