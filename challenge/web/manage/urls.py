"""The URLs of the organizers' pages. Each page's URL is followed by the URLs that its forms post to."""

from django.urls import include, path

from challenge.web.manage import people, submissions, teams
from challenge.web.manage.challenges import (
    audit_log,
    challenge_files,
    copying,
    editing,
    overview,
    report,
)
from challenge.web.manage.front_page import editing as front_page
from challenge.web.manage.front_page import markdown_editor, pictures_page
from challenge.web.manage.paperwork import agreement, questions
from challenge.web.manage.phases import ground_truth, papers, phase_page, qualified_teams, ranking, rating

LIST = "front-page/<slug:list_name>/"
PHASE = "phases/<int:phase>/"
QUESTION = "questions/<slug:question>/"
TEAM = "people/<uuid:team>/"

urlpatterns = [
    path("", overview.overview_page, name="manage"),
    path("publish/", overview.publish, name="manage-publish"),
    path("unpublish/", overview.unpublish, name="manage-unpublish"),
    path("copy/", copying.copy_page, name="manage-copy"),
    path("report.html", report.report_file, name="manage-report"),
    path("figures.zip", report.figures_file, name="manage-figures"),
    path("audit/", audit_log.audit_log_page, name="manage-audit"),
    path("as-files/", challenge_files.import_and_export_page, name="manage-as-files"),
    path("as-files/upload/", challenge_files.upload_changes, name="manage-import-upload"),
    path("as-files/apply/", challenge_files.apply_changes, name="manage-import-apply"),
    path("as-files/export/", challenge_files.export, name="manage-export"),
    # Editing the challenge and its parts
    path("details/", editing.edit_challenge, name="manage-details"),
    path("details/delete/", editing.delete_challenge, name="manage-delete-challenge"),
    path("pages/new/", editing.edit_page, name="manage-page"),
    path("pages/<int:page>/", editing.edit_page, name="manage-page"),
    path("pages/<int:page>/delete/", editing.delete_page, name="manage-delete-page"),
    path("tasks/new/", editing.edit_task, name="manage-task"),
    path("tasks/<int:task>/", editing.edit_task, name="manage-task"),
    path("tasks/<int:task>/delete/", editing.delete_task, name="manage-delete-task"),
    path("tasks/<int:task>/phases/new/", editing.new_phase, name="manage-new-phase"),
    path(f"{PHASE}edit/", editing.edit_phase, name="manage-edit-phase"),
    path(f"{PHASE}edit/delete/", editing.delete_phase, name="manage-delete-phase"),
    # The front page, pictures and the Markdown editor
    path("front-page/", front_page.front_page, name="manage-front-page"),
    path("front-page/banner/", front_page.save_banner, name="manage-banner"),
    path(f"{LIST}new/", front_page.edit_item, name="manage-list-item"),
    path(f"{LIST}<int:item>/", front_page.edit_item, name="manage-list-item"),
    path(f"{LIST}<int:item>/move/", front_page.move_item, name="manage-move-list-item"),
    path(f"{LIST}<int:item>/remove/", front_page.remove_item, name="manage-remove-list-item"),
    path("pictures/", pictures_page.pictures_page, name="manage-pictures"),
    path("pictures/upload/", pictures_page.upload, name="manage-upload-picture"),
    path("pictures/remove/", pictures_page.remove, name="manage-remove-picture"),
    path("markdown/preview/", markdown_editor.preview, name="manage-markdown-preview"),
    path("markdown/picture/", markdown_editor.upload_picture, name="manage-markdown-picture"),
    # Running a phase
    path(PHASE, phase_page.phase_page, name="manage-phase"),
    path(f"{PHASE}upload/", phase_page.upload_test_or_baseline, name="manage-upload"),
    path(f"{PHASE}attach/", phase_page.attach, name="manage-attach"),
    path(f"{PHASE}detach/", phase_page.detach, name="manage-detach"),
    path(f"{PHASE}grant/", phase_page.grant, name="manage-grant"),
    path(f"{PHASE}withdraw-grant/", phase_page.withdraw_grant, name="manage-withdraw-grant"),
    path(f"{PHASE}reveal/", phase_page.reveal, name="manage-reveal"),
    path(f"{PHASE}cancel-reveal/", phase_page.cancel_reveal, name="manage-cancel-reveal"),
    path(f"{PHASE}force-reveal/", phase_page.force_reveal, name="manage-force-reveal"),
    path(f"{PHASE}qualified/", qualified_teams.qualified_teams_page, name="manage-qualified"),
    path(f"{PHASE}qualified/add/", qualified_teams.qualify, name="manage-qualify"),
    path(f"{PHASE}qualified/add-best/", qualified_teams.qualify_best, name="manage-qualify-best"),
    path(f"{PHASE}qualified/withdraw/", qualified_teams.withdraw, name="manage-withdraw-qualification"),
    path(f"{PHASE}papers/", papers.papers_page, name="manage-papers"),
    path(f"{PHASE}papers/extend/", papers.extend, name="manage-extend-paper"),
    path(f"{PHASE}papers/reject/", papers.reject, name="manage-reject-paper"),
    path(f"{PHASE}papers.zip", papers.all_papers_file, name="manage-papers-file"),
    path(f"{PHASE}truth/", include(ground_truth.routes("manage-truth", ground_truth.within_manage))),
    path("protocols/<uuid:protocol>/truth", ground_truth.download, name="manage-ground-truth-file"),
    path("protocols/<uuid:protocol>/inputs", ground_truth.download_inputs, name="manage-inputs-file"),
    path(f"{PHASE}ranking/", ranking.ranking_page, name="manage-ranking"),
    path(f"{PHASE}ranking/preview/", ranking.preview, name="manage-ranking-preview"),
    path(f"{PHASE}ranking/apply/", ranking.apply, name="manage-ranking-apply"),
    path(f"{PHASE}rating/", rating.rating_page, name="manage-rating"),
    path(f"{PHASE}rating/yes/", rating.rate, {"yes": True}, name="manage-rating-yes"),
    path(f"{PHASE}rating/no/", rating.rate, {"yes": False}, name="manage-rating-no"),
    path(f"{PHASE}rating/undo/", rating.undo, name="manage-rating-undo"),
    path(f"{PHASE}rating/freeze/", rating.freeze, name="manage-rating-freeze"),
    path("protocols/<uuid:protocol>/ratings", rating.ratings_file, name="manage-ratings-file"),
    # People and teams
    path("people/", people.people_page, name="manage-people"),
    path("people.csv", people.people_csv, name="manage-people-csv"),
    path("people/approve/", people.approve, name="manage-approve"),
    path("people/decline/", people.decline, name="manage-decline"),
    path("people/invite/", people.invite, name="manage-invite"),
    path("people/withdraw-invitation/", people.withdraw_invitation, name="manage-withdraw-invitation"),
    path("people/add-organizer/", people.add_organizer, name="manage-add-organizer"),
    path("people/remove-organizer/", people.remove_organizer, name="manage-remove-organizer"),
    path(TEAM, teams.team_page, name="manage-team"),
    path(f"{TEAM}decide/", teams.decide, name="manage-decide-team"),
    path(f"{TEAM}remove-member/", teams.remove_member, name="manage-remove-member"),
    path(f"{TEAM}not-for-prize/", teams.decide_prize, {"not_for_prize": True}, name="manage-not-for-prize"),
    path(f"{TEAM}for-prize/", teams.decide_prize, {"not_for_prize": False}, name="manage-for-prize"),
    # The questions of registration, and the data-use agreement
    path("questions/", questions.questions_page, name="manage-questions"),
    path("questions/new/", questions.edit, name="manage-question"),
    path(f"{QUESTION}edit/", questions.edit, name="manage-question"),
    path(f"{QUESTION}move/", questions.move, name="manage-move-question"),
    path(f"{QUESTION}remove/", questions.remove, name="manage-remove-question"),
    path("agreement/", agreement.agreement_page, name="manage-agreement"),
    path("agreement/preview/", agreement.preview, name="manage-preview-agreement"),
    path("agreement/publish/", agreement.publish, name="manage-publish-agreement"),
    path("agreement/withdraw/", agreement.withdraw, name="manage-withdraw-agreement"),
    path("agreement/acceptances/", agreement.acceptances_page, name="manage-acceptances"),
    path("agreement/acceptances.csv", agreement.acceptances_csv, name="manage-acceptances-csv"),
    path("agreement/downloads/", agreement.downloads_page, name="manage-downloads"),
    path("agreement/downloads.csv", agreement.downloads_csv, name="manage-downloads-csv"),
    # Submissions
    path("runs/", submissions.submissions_page, name="manage-submissions"),
    path("runs.csv", submissions.submissions_csv, name="manage-submissions-csv"),
    path("runs/<uuid:submission>/decide/", submissions.decide, name="manage-decide"),
]
