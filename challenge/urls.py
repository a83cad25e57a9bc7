from django.contrib import admin
from django.urls import include, path

from challenge.api import api
from challenge.web.accounts import openid, views
from challenge.web.challenges import front_page, materials, task_page
from challenge.web.leaderboards import analysis, exports
from challenge.web.manage.challenges.challenge_files import import_new
from challenge.web.manage.challenges.editing import new_challenge
from challenge.web.operations import health, metrics, wheel
from challenge.web.submissions import submission_page

CHALLENGE = "challenges/<slug:challenge>/"
TASK = f"{CHALLENGE}tasks/<slug:task>/"
RUN = "submissions/<uuid:submission>/"

urlpatterns = [
    path("", task_page.home, name="home"),
    path("new/", new_challenge, name="new-challenge"),
    path("new/import/", import_new, name="import-challenge"),
    path(CHALLENGE, front_page.challenge_page, name="challenge"),
    path(f"{CHALLENGE}join/", front_page.join, name="join"),
    path(f"{CHALLENGE}invitation/", front_page.answer_invitation, name="invitation"),
    path(f"{CHALLENGE}team/", front_page.team_page, name="team"),
    path(f"{CHALLENGE}overall/", analysis.overall_page, name="overall"),
    path(f"{CHALLENGE}pages/<slug:page>/", task_page.markdown_page, name="page"),
    path(f"{CHALLENGE}manage/", include("challenge.web.manage.urls")),
    path(TASK, task_page.task_page, name="task"),
    path(f"{TASK}history/", task_page.history, name="history"),
    path(f"{TASK}analysis/", analysis.analysis_page, name="analysis"),
    path(f"{TASK}analysis/<slug:figure>.svg", analysis.chart_file, name="chart"),
    path(f"{TASK}compare/", analysis.head_to_head, name="compare"),
    path(f"{TASK}board.<slug:form>", exports.board_file, name="board-file"),
    path(f"{TASK}cases.<slug:form>", exports.cases_file, name="cases-file"),
    path(f"{TASK}kit/", materials.kit, name="kit"),
    path(f"{TASK}sample/", materials.sample, name="sample"),
    path(f"{TASK}attachments/<int:attachment>/", materials.attachment, name="attachment"),
    path(f"{TASK}upload/", submission_page.upload, name="upload"),
    path(RUN, submission_page.submission_page, name="submission"),
    path(f"{RUN}act/", submission_page.act, name="run-act"),
    path(f"{RUN}file", submission_page.run_file, name="run-file"),
    path(f"{RUN}result.json", submission_page.result_file, name="result"),
    path(f"{RUN}artifacts/<path:name>", submission_page.artifact, name="artifact"),
    path("snapshots/<uuid:snapshot>/", analysis.snapshot_page, name="snapshot"),
    path("snapshots/<uuid:snapshot>.json", analysis.snapshot_file, name="snapshot-file"),
    path("account/", views.account, name="account"),
    path("account/mail/", views.mail_preference, name="mail-preference"),
    path("account/delete/", views.delete_account, name="delete-account"),
    path("account/tokens/<int:token>/revoke/", views.revoke_token, name="revoke-token"),
    path("accounts/oidc/<str:provider_id>/login/callback/", openid.callback, name="openid_connect_callback"),
    path("accounts/", include("allauth.urls")),
    path("setup/<str:code>/", views.setup, name="setup"),
    path("client/<str:wheel>", wheel.client_wheel, name="wheel"),
    path("healthz", health.healthz, name="healthz"),
    path("metrics", metrics.metrics, name="metrics"),
    path("api/v1/", api.urls),
    path("admin/", admin.site.urls),
]
handler429 = "challenge.web.common.middleware.too_many_attempts"
handler500 = "challenge.web.common.middleware.server_error"
