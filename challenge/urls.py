from django.contrib import admin
from django.urls import include, path

from challenge.api import api
from challenge.web.accounts import openid, views
from challenge.web.challenges import joining, materials, pages
from challenge.web.leaderboards import analysis, exports
from challenge.web.manage.challenge_files import import_new
from challenge.web.manage.setup import new_challenge
from challenge.web.operations import health, metrics, wheel
from challenge.web.submissions import submission_pages

CHALLENGE = "challenges/<slug:challenge>/"
TASK = f"{CHALLENGE}tasks/<slug:task>/"
RUN = "submissions/<uuid:submission>/"

urlpatterns = [
    path("", pages.home, name="home"),
    path("new/", new_challenge, name="new-challenge"),
    path("new/import/", import_new, name="import-challenge"),
    path(CHALLENGE, joining.challenge_page, name="challenge"),
    path(f"{CHALLENGE}join/", joining.join, name="join"),
    path(f"{CHALLENGE}invitation/", joining.answer_invitation, name="invitation"),
    path(f"{CHALLENGE}team/", joining.team_page, name="team"),
    path(f"{CHALLENGE}overall/", analysis.overall_page, name="overall"),
    path(f"{CHALLENGE}pages/<slug:page>/", pages.markdown_page, name="page"),
    path(f"{CHALLENGE}manage/", include("challenge.web.manage.urls")),
    path(TASK, pages.task_page, name="task"),
    path(f"{TASK}history/", pages.history, name="history"),
    path(f"{TASK}analysis/", analysis.analysis_page, name="analysis"),
    path(f"{TASK}analysis/<slug:figure>.svg", analysis.chart_file, name="chart"),
    path(f"{TASK}compare/", analysis.head_to_head, name="compare"),
    path(f"{TASK}board.<slug:form>", exports.board_file, name="board-file"),
    path(f"{TASK}cases.<slug:form>", exports.cases_file, name="cases-file"),
    path(f"{TASK}kit/", materials.kit, name="kit"),
    path(f"{TASK}sample/", materials.sample, name="sample"),
    path(f"{TASK}attachments/<int:attachment>/", materials.attachment, name="attachment"),
    path(f"{TASK}upload/", submission_pages.upload, name="upload"),
    path(RUN, submission_pages.submission_page, name="submission"),
    path(f"{RUN}act/", submission_pages.act, name="run-act"),
    path(f"{RUN}file", submission_pages.run_file, name="run-file"),
    path(f"{RUN}result.json", submission_pages.result_file, name="result"),
    path(f"{RUN}artifacts/<path:name>", submission_pages.artifact, name="artifact"),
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
