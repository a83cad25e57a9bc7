"""A task's page, with its leaderboard, starter kit, upload form and the reader's own submissions."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.access.visibility import Leaderboard, SubmissionView
from challenge.domain.common import files, phases
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import snapshots
from challenge.domain.papers import duties
from challenge.domain.participants import quotas, teams
from challenge.domain.protocols import ratings
from challenge.domain.submissions import kits, team_actions, uploads
from challenge.http.visitor_cache import cached_for_visitors
from challenge.models import Phase, Team, User
from challenge.web.challenges import papers_page
from challenge.web.common.requests import Context, challenge_context, current_user, requested_leaderboard
from challenge.web.leaderboards import tables
from challenge.web.operations import wheel
from challenge.web.submissions.forms import DetailsForm, WeightsChoiceForm
from evaluation.algorithms import profiles
from evaluation.pipeline import kinds
from evaluation.sandbox import python_environment


class _SubgroupOption(NamedTuple):
    grouping: str
    value: str
    label: str


class _OwnRank(NamedTuple):
    rank: int
    submission_id: UUID
    page: int  # The page of the leaderboard that has its row.


@require_safe
@cached_for_visitors
def task_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    found = lookups.task(request.user, challenge, task)
    prefetch_related_objects([found], "phases")  # The tabs and the choice of a phase share one query.
    all_phases = found.phases.all()
    context = challenge_context(request, found.challenge) | {
        "task": found,
        "phases": all_phases,
        # These keep their values if the task has no phase, or the phase has no ground truth.
        "phase": None,
        "leaderboard": None,
        "deadline": None,
        "has_unfinished_submissions": False,
    }
    if all_phases:
        slug = request.GET.get("phase")
        phase = next((each for each in all_phases if each.slug == slug), None) or lookups.phase(found, slug)
        context["phase"] = phase
        context |= _getting_started_context(request, phase)
        context |= _paper_context(request, phase)
        if phase.protocol is not None:
            team = teams.team_of(request.user, found.challenge)
            leaderboard = requested_leaderboard(request, phase)
            own = _own_submissions(request, phase, team)
            context |= _leaderboard_context(request, leaderboard)
            context |= _submitting_context(request, phase, team, own, all_phases)
            context |= _own_rank_context(leaderboard, team, own)
    return render(request, "challenges/task.html", context)


def _getting_started_context(request: HttpRequest, phase: Phase) -> Context:
    """Return the template variables for a task's getting-started section: file format, downloads and example
    commands.
    """
    kind = phase.task.kind
    context: Context = {
        "verifier": kinds.load_if_installed(kind),
        "site": request.build_absolute_uri("/").rstrip("/"),
        "wheel": wheel.filename(),
        "client_name": kits.client_name(phase),
        "upload_limit": files.submission_limit(phase),
        "why_no_downloads": "",
        "notes": "",
    }
    if phase.protocol and phase.protocol.algorithm:
        context["profile"] = profiles.PROFILES[phase.protocol.algorithm["profile"]]
        context["packages"] = list(python_environment.PACKAGES.values())
        context["weights_folder"] = profiles.WEIGHTS_FOLDER
    try:
        attachments = visibility.attachments(request.user, phase)
    except Refused as refusal:
        return context | {"why_no_downloads": refusal.message}
    return context | {"attachments": attachments, "notes": kits.notes(current_user(request), phase)}


def _paper_context(request: HttpRequest, phase: Phase) -> Context:
    """Return the template variables for how the reader's team stands with a phase's method paper."""
    own = []
    if phase.paper != Phase.PaperRule.NONE and isinstance(request.user, User):
        own = duties.of_user(request.user, phase.challenge, [phase])
    return {"paper_duty": next(iter(own), None), "missing_papers": papers_page.missing_papers(own)}


def _leaderboard_context(request: HttpRequest, leaderboard: Leaderboard) -> Context:
    """Return the template variables for one page of the leaderboard, sorted as `?sort=` asks."""
    phase = leaderboard.phase
    metrics = leaderboard.protocol.metrics
    scheme = leaderboard.rows.scheme
    sort_parameter = request.GET.get("sort", "")
    sort = next((metric for metric in metrics if metric.name == sort_parameter.removeprefix("-")), None)
    worst_first = sort_parameter.startswith("-")
    if sort:
        leaderboard.rows.sort_by(sort, worst_first=worst_first)
    elif scheme.is_plain:
        sort = scheme.primary
        worst_first = False
    page = Paginator(leaderboard.rows, tables.ROWS_PER_PAGE).get_page(request.GET.get("page"))
    subgroups = [
        _SubgroupOption(subgroup.partition(":")[0], subgroup, tables.short_subgroup_label(subgroup))
        for subgroup in leaderboard.rows.subgroups
    ]
    return tables.context(leaderboard, page, sort.name if sort else "", show_all="all" in request.GET) | {
        "metrics_with_leaderboards": [metric for metric in metrics if metric.own_board],
        "subgroups": subgroups,
        "sort": sort,
        "worst_first": worst_first,
        "correction": phase.rescores.open().filter(announced=True).first(),
        "has_private": phases.private_split(phase, leaderboard.protocol),
        "rates_one_submission": ratings.is_rated(phase) and not ratings.rates_every_submission(phase),
        "descending": sort and sort.higher_is_better != worst_first,
        "pending_reason": tables.pending_reason(leaderboard),
        # The statistics job takes the snapshot as it ends, so ask about the job before the snapshot.
        "awaits_snapshot": phase.revealed_at and phase.jobs.filter(finished_at=None).exists(),
        "snapshot": snapshots.latest_citable(phase),
    }


def _own_submissions(request: HttpRequest, phase: Phase, team: Team | None) -> list[SubmissionView]:
    user = request.user
    if isinstance(user, User) and (team or not visibility.organizes(user, phase.challenge)):
        return visibility.own_submissions(user, phase, team, request.GET.get("split"))
    return []


def _own_rank_context(leaderboard: Leaderboard, team: Team | None, own: Sequence[SubmissionView]) -> Context:
    """Return the template variables that say where the reader's team is on a leaderboard.

    They come from the leaderboard's statistics, which are loaded anyway, and so are empty while those are
    pending.
    """
    context: Context = {"ranked_count": 0, "own_rank": None, "counting_ids": set()}
    standings = leaderboard.rows.standings
    if standings is None:
        return context
    ranks = standings.columns["rank"]
    context["ranked_count"] = len(ranks) - ranks.count(None)
    positions = {
        view.submission.pk: position
        for view in own
        if view.submission.team == team and (position := standings.position(view.submission.pk)) is not None
    }
    context["counting_ids"] = {*positions, *leaderboard.rows.ids_without_paper}
    if positions:
        best, position = min(positions.items(), key=lambda pair: pair[1])
        if ranks[position]:
            context["own_rank"] = _OwnRank(ranks[position], best, position // tables.ROWS_PER_PAGE + 1)
    return context


def _submitting_context(
    request: HttpRequest,
    phase: Phase,
    team: Team | None,
    own: Sequence[SubmissionView],
    all_phases: Iterable[Phase],
) -> Context:
    """Return the template variables for a task page's upload form and its list of the
    user's own submissions.
    """
    user = request.user
    now = timezone.now()
    others = [each for each in all_phases if each.opens_at <= now and each != phase]
    context: Context = {
        "upcoming": now < phase.opens_at,
        "closed": phases.has_closed(phase, at=now),
        "other_open_phases": [each for each in others if not phases.has_closed(each, at=now, team=team)],
        "own_submissions": own,
        "has_unfinished_submissions": not all(view.evaluation.finished for view in own),
        "choosing_for": team_actions.teams_to_choose_for(user, phase) if isinstance(user, User) else [],
    }
    return (
        context if team is None else context | _upload_card_context(phase, current_user(request), team, now)
    )


def _upload_card_context(phase: Phase, user: User, team: Team, now: datetime) -> Context:
    obstacle = None
    quota = None
    try:
        teams.require_may_compete(team)
        teams.require_qualified(team, phase)
        phases.require_open(phase, team, at=now)
        quota = quotas.quota(phase, team, at=now)
        quotas.require_quota(phase, team, at=now)
    except Refused as refusal:
        obstacle = refusal.message
    if obstacle and quota and quota.remaining != 0:  # Do not show quota that the team cannot use.
        quota = None
    return {
        "quota": quota,
        "obstacle": obstacle,
        "deadline": phases.deadline(phase, team),
        "choice_deadline": phases.choice_deadline(phase, team),
        "may_choose": phases.may_choose(phase, team),
        "details_form": DetailsForm(),
        "unfinished_uploads": uploads.unfinished(phase, team).select_related("user"),
        "weights_form": phase.takes_algorithms and WeightsChoiceForm(None, phase, user),
    }
