from django.urls import path

from challenge.web.manage import people, submissions
from challenge.web.manage.challenges import challenge_files, copying, editing, report
from challenge.web.manage.phases import ground_truth, phase_page, ranking, rating

urlpatterns = [
    path("", editing.overview, name="manage"),
    path("details/", editing.details, name="manage-details"),
    path("as-files/", challenge_files.files_page, name="manage-as-files"),
    path("copy/", copying.copy_page, name="manage-copy"),
    path("pages/new/", editing.page, name="manage-page"),
    path("pages/<int:page>/", editing.page, name="manage-page"),
    path("tasks/new/", editing.task, name="manage-task"),
    path("tasks/<int:task>/", editing.task, name="manage-task"),
    path("tasks/<int:task>/phases/new/", editing.new_phase, name="manage-new-phase"),
    path("phases/<int:phase>/", phase_page.phase_page, name="manage-phase"),
    path("phases/<int:phase>/edit/", phase_page.edit_phase, name="manage-edit-phase"),
    path("phases/<int:phase>/truth/", ground_truth.truth_page, name="manage-truth"),
    path("phases/<int:phase>/ranking/", ranking.ranking_page, name="manage-ranking"),
    path("phases/<int:phase>/rating/", rating.rating_page, name="manage-rating"),
    path("protocols/<uuid:protocol>/ratings", rating.ratings_file, name="manage-ratings-file"),
    path("protocols/<uuid:protocol>/truth", ground_truth.truth_file, name="manage-truth-file"),
    path("people/", people.people, name="manage-people"),
    path("people/<uuid:team>/", people.team_page, name="manage-team"),
    path("runs/", submissions.runs, name="manage-runs"),
    path("runs.csv", submissions.runs_csv, name="manage-runs-csv"),
    path("runs/<uuid:submission>/decide/", submissions.decide_run, name="manage-decide"),
    path("announcements/", submissions.announcements, name="manage-announcements"),
    path("report.html", report.report, name="manage-report"),
    path("figures.zip", report.figures_file, name="manage-figures"),
    path("audit/", submissions.audit_log, name="manage-audit"),
]
