"""The challenge report: one file to start the paper from."""

import base64
import io
import zipfile
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common import audit, rubrics
from challenge.domain.errors import NotReady
from challenge.domain.leaderboards import leaderboard_entries, snapshots
from challenge.models import Challenge, Evaluation, Phase, Submission
from challenge.web.common.requests import attached, signed_in
from challenge.web.leaderboards import tables
from challenge.web.leaderboards.charts import selection
from challenge.web.manage.access import for_organizers


@require_safe
@for_organizers
def report(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    entries = Submission.objects.filter(phase__task__challenge=challenge, role=Submission.Role.ENTRY)
    context = {
        "challenge": challenge,
        "site": request.build_absolute_uri("/").rstrip("/"),
        "now": timezone.now(),
        "style": mark_safe(Path(str(finders.find("site.css"))).read_text("utf-8")),
        "registered": challenge.registrations.filter(status="approved").count(),
        "teams": challenge.teams.filter(dissolved_at=None).count(),
        "entered": entries.aggregate(teams=Count("team", distinct=True), runs=Count("pk")),
        "sections": [_section(request, board) for board in _boards(request, challenge)],
    }
    return attached(
        render(request, "manage/challenges/report.html", context), f"{challenge.slug}-report.html"
    )


@require_safe
@for_organizers
def figures_file(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for board in _boards(request, challenge):
            if board.rows.pending:
                raise NotReady("pending", f"The statistics of {board.phase} are pending. Try again shortly.")
            for figure in selection.figures(request.user, board):
                archive.writestr(f"{board.phase.task.slug}-{board.phase.slug}-{figure.key}.svg", figure.svg)
    return attached(HttpResponse(buffer.getvalue(), "application/zip"), f"{challenge.slug}-figures.zip")


def _boards(request: HttpRequest, challenge: Challenge) -> list[visibility.Leaderboard]:
    """Each phase's final one, revealed or not. Like any download of private scores, it is audited."""
    audit.record(signed_in(request), "report.downloaded", challenge)
    return [
        visibility.leaderboard_for(
            request.user,
            phase,
            leaderboard_entries.split_of(
                phase, protocol, leaderboard_entries.final_leaderboard(phase, protocol)
            ),
        )
        for phase in Phase.objects.filter(task__challenge=challenge).order_by("task", "opens_at")
        if (protocol := phase.protocol)
    ]


def _section(request: HttpRequest, board: visibility.Leaderboard) -> dict[str, Any]:
    rows, rubric = list(board.rows), rubrics.of(board.protocol)
    notes = dict(board.phase.submissions.exclude(description="").values_list("pk", "description"))
    runs = board.protocol.evaluations.filter(submission__role=Submission.Role.ENTRY).aggregate(
        teams=Count("submission__team", distinct=True),
        sent=Count("pk"),
        scored=Count("pk", filter=Q(status=Evaluation.Status.SCORED)),
        invalid=Count("pk", filter=Q(status=Evaluation.Status.INVALID)),
    )
    figures = [
        (figure, f"data:image/svg+xml;base64,{base64.b64encode(figure.svg.encode()).decode()}")
        for figure in selection.figures(request.user, board)
    ]
    return tables.of_board(board, rows) | {
        "runs": runs,
        "methods": [(row, notes.get(row.submission_id, "")) for row in rows],
        "settings": rubric.public_settings,
        "models": rubric.models,
        "figures": figures,
        "snapshot": snapshots.latest_citable(board.phase),
    }
