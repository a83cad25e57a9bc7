"""The site's routes. Those of the organizers' pages are in `challenge.web.manage.urls`."""

from django.contrib import admin
from django.urls import include, path

from challenge import api
from challenge.web.accounts import openid
from challenge.web.accounts import views as accounts
from challenge.web.challenges import front_page, materials, pages, task_page, team_page
from challenge.web.leaderboards import analysis, exports, history, overall, snapshots
from challenge.web.manage.challenges import challenge_files, creating
from challenge.web.operations import health, metrics, wheel
from challenge.web.submissions import changing, submission_page, uploading

CHALLENGE = "challenges/<slug:challenge>/"
TEAM = f"{CHALLENGE}team/"
TASK = f"{CHALLENGE}tasks/<slug:task>/"
SUBMISSION = "submissions/<uuid:submission>/"
OPENID = "accounts/oidc/<str:provider_id>/"

urlpatterns = [
    path("", pages.home, name="home"),
    path("new/", creating.new_challenge, name="new-challenge"),
    path("new/import/", challenge_files.new_import_page, name="import-challenge"),
    path("new/import/upload/", challenge_files.upload_new, name="import-challenge-upload"),
    path("new/import/apply/", challenge_files.apply_new, name="import-challenge-apply"),
    # A challenge
    path(CHALLENGE, front_page.challenge_page, name="challenge"),
    path(f"{CHALLENGE}join/", front_page.join, name="join"),
    path(f"{CHALLENGE}invitation/claim/", front_page.claim_invitation, name="invitation-claim"),
    path(f"{CHALLENGE}invitation/accept/", front_page.accept_invitation, name="invitation-accept"),
    path(f"{CHALLENGE}invitation/decline/", front_page.decline_invitation, name="invitation-decline"),
    path(f"{CHALLENGE}overall/", overall.overall_page, name="overall"),
    path(f"{CHALLENGE}pages/<slug:page>/", pages.markdown_page, name="page"),
    path(f"{CHALLENGE}manage/", include("challenge.web.manage.urls")),
    # One's own team
    path(TEAM, team_page.team_page, name="team"),
    path(f"{TEAM}invite/", team_page.invite, name="team-invite"),
    path(f"{TEAM}withdraw-invitation/", team_page.withdraw_invitation, name="team-withdraw-invitation"),
    path(f"{TEAM}rename/", team_page.rename, name="team-rename"),
    path(f"{TEAM}leave/", team_page.leave, name="team-leave"),
    # A task and its leaderboards
    path(TASK, task_page.task_page, name="task"),
    path(f"{TASK}history/", history.history_page, name="history"),
    path(f"{TASK}analysis/", analysis.analysis_page, name="analysis"),
    path(f"{TASK}analysis/<slug:figure>.svg", analysis.chart_file, name="chart"),
    path(f"{TASK}compare/", analysis.comparison_page, name="compare"),
    path(f"{TASK}board.<slug:extension>", exports.leaderboard_file, name="leaderboard-file"),
    path(f"{TASK}cases.<slug:extension>", exports.cases_file, name="cases-file"),
    path(f"{TASK}kit/", materials.kit, name="kit"),
    path(f"{TASK}sample/", materials.sample, name="sample"),
    path(f"{TASK}attachments/<int:attachment>/", materials.attachment, name="attachment"),
    path(f"{TASK}upload/", uploading.upload, name="upload"),
    path(f"{TASK}upload/discard/", uploading.discard, name="upload-discard"),
    path("snapshots/<uuid:snapshot>/", snapshots.snapshot_page, name="snapshot"),
    path("snapshots/<uuid:snapshot>.json", snapshots.snapshot_file, name="snapshot-file"),
    # A submission
    path(SUBMISSION, submission_page.submission_page, name="submission"),
    path(f"{SUBMISSION}cancel/", changing.cancel, name="submission-cancel"),
    path(f"{SUBMISSION}choose/", changing.choose, name="submission-choose"),
    path(f"{SUBMISSION}unchoose/", changing.unchoose, name="submission-unchoose"),
    path(f"{SUBMISSION}describe/", changing.describe, name="submission-describe"),
    path(f"{SUBMISSION}file", submission_page.submitted_file, name="submission-file"),
    path(f"{SUBMISSION}result.json", submission_page.result_file, name="result"),
    path(f"{SUBMISSION}artifacts/<path:name>", submission_page.artifact, name="artifact"),
    # Accounts. The two OpenID routes come first, so that they replace allauth's.
    path("account/", accounts.account_page, name="account"),
    path("account/mail/", accounts.save_mail_preference, name="mail-preference"),
    path("account/delete/", accounts.delete_account, name="delete-account"),
    path("account/tokens/<int:token>/revoke/", accounts.revoke_token, name="revoke-token"),
    path(f"{OPENID}login/", openid.login, name="openid_connect_login"),
    path(f"{OPENID}login/callback/", openid.callback, name="openid_connect_callback"),
    path("accounts/", include("allauth.urls")),
    path("setup/<str:code>/", accounts.create_first_admin, name="setup"),
    # The client, monitoring, the API and the admin panel
    path("client/<str:wheel>", wheel.client_wheel, name="wheel"),
    path("healthz", health.healthz, name="healthz"),
    path("metrics", metrics.metrics, name="metrics"),
    path("api/v1/", api.urls()),
    path("admin/", admin.site.urls),
]
handler429 = "challenge.web.common.middleware.too_many_attempts"
handler500 = "challenge.web.common.middleware.server_error"
