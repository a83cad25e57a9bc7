"""Download a challenge's report and figures, from which organizers can start writing its paper."""

import base64
import io
import zipfile
from pathlib import Path

from django.contrib.staticfiles import finders
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common import audit, rubrics
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotReady
from challenge.domain.leaderboards import leaderboard_entries, snapshots
from challenge.http.downloads import as_attachment
from challenge.http.limits import rate_limit
from challenge.models import Challenge, Evaluation, Phase, Submission
from challenge.web.common.requests import Context, current_user
from challenge.web.leaderboards import tables
from challenge.web.leaderboards.charts import selection
from challenge.web.manage.access import for_organizers

_STYLES = ("css/site.css", "css/results.css")


@require_safe
@for_organizers
@rate_limit(Rate.REPORTS)
def report_file(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Send a challenge's report as one HTML file, with its participation, rankings and figures."""
    submissions = Submission.objects.filter(phase__task__challenge=challenge, role=Submission.Role.ENTRY)
    context = {
        "challenge": challenge,
        "site": request.build_absolute_uri("/").rstrip("/"),
        "now": timezone.now(),
        "style": mark_safe("".join(Path(str(finders.find(name))).read_text("utf-8") for name in _STYLES)),
        "registered": challenge.registrations.filter(status="approved").count(),
        "teams": challenge.teams.filter(dissolved_at=None).count(),
        "submitted": submissions.aggregate(teams=Count("team", distinct=True), submissions=Count("pk")),
        "sections": [
            _phase_section(request, leaderboard) for leaderboard in _final_leaderboards(request, challenge)
        ],
    }
    return as_attachment(
        render(request, "manage/challenges/report.html", context), f"{challenge.slug}-report.html"
    )


@require_safe
@for_organizers
@rate_limit(Rate.REPORTS)
def figures_file(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Send the charts of all of a challenge's final leaderboards, as a zip of SVG files."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for leaderboard in _final_leaderboards(request, challenge):
            if leaderboard.rows.pending:
                raise NotReady(
                    "pending",
                    f"The statistics of {leaderboard.phase} are still being computed. Try again shortly.",
                )
            for figure in selection.figures(request.user, leaderboard):
                archive.writestr(
                    f"{leaderboard.phase.task.slug}-{leaderboard.phase.slug}-{figure.key}.svg", figure.svg
                )
    return as_attachment(HttpResponse(buffer.getvalue(), "application/zip"), f"{challenge.slug}-figures.zip")


def _final_leaderboards(request: HttpRequest, challenge: Challenge) -> list[visibility.Leaderboard]:
    """Return each phase's final leaderboard, even if it is still secret, and record the access in the audit
    log.
    """
    audit.record(current_user(request), "report.downloaded", challenge)
    leaderboards = []
    for phase in Phase.objects.filter(task__challenge=challenge).order_by("task", "opens_at"):
        if phase.protocol:
            final = leaderboard_entries.final_leaderboard(phase, phase.protocol)
            split = leaderboard_entries.split_of(phase, phase.protocol, final)
            leaderboards.append(visibility.leaderboard_for(request.user, phase, split))
    return leaderboards


def _phase_section(request: HttpRequest, leaderboard: visibility.Leaderboard) -> Context:
    rows = list(leaderboard.rows)
    rubric = rubrics.of(leaderboard.protocol)
    descriptions = dict(
        leaderboard.phase.submissions.exclude(description="").values_list("pk", "description")
    )
    counts = leaderboard.protocol.evaluations.filter(submission__role=Submission.Role.ENTRY).aggregate(
        teams=Count("submission__team", distinct=True),
        sent=Count("pk"),
        scored=Count("pk", filter=Q(status=Evaluation.Status.SCORED)),
        invalid=Count("pk", filter=Q(status=Evaluation.Status.INVALID)),
    )
    figures = [
        (figure, f"data:image/svg+xml;base64,{base64.b64encode(figure.svg.encode()).decode()}")
        for figure in selection.figures(request.user, leaderboard)
    ]
    return tables.context(leaderboard, rows, min_decimals=tables.MIN_DECIMALS_IN_PRINT) | {
        "counts": counts,
        "methods": [(row, descriptions.get(row.submission_id, "")) for row in rows],
        "settings": rubric.public_settings,
        "models": rubric.models,
        "figures": figures,
        "snapshot": snapshots.latest_citable(leaderboard.phase),
    }
