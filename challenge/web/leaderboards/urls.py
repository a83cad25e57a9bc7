"""The URLs of the pages and files that analyse, compare and preserve leaderboards."""

from django.urls import path

from challenge.web.leaderboards import analysis, exports, history, overall, snapshots

CHALLENGE = "challenges/<slug:challenge>/"
TASK = f"{CHALLENGE}tasks/<slug:task>/"

urlpatterns = [
    path(f"{CHALLENGE}overall/", overall.overall_page, name="overall"),
    path(f"{TASK}history/", history.history_page, name="history"),
    path(f"{TASK}analysis/", analysis.analysis_page, name="analysis"),
    path(f"{TASK}analysis/<slug:figure>.svg", analysis.chart_file, name="chart"),
    path(f"{TASK}compare/", analysis.comparison_page, name="compare"),
    path(f"{TASK}board.<slug:extension>", exports.leaderboard_file, name="leaderboard-file"),
    path(f"{TASK}cases.<slug:extension>", exports.cases_file, name="cases-file"),
    path("snapshots/<uuid:snapshot>/", snapshots.snapshot_page, name="snapshot"),
    path("snapshots/<uuid:snapshot>.json", snapshots.snapshot_file, name="snapshot-file"),
]
