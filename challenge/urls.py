from django.contrib import admin
from django.urls import include, path

from challenge.api import api
from challenge.web import accounts, health, pages, runs

TASK = "challenges/<slug:challenge>/tasks/<slug:task>/"

urlpatterns = [
    path("", pages.home, name="home"),
    path("challenges/<slug:challenge>/", pages.challenge_page, name="challenge"),
    path("challenges/<slug:challenge>/join/", pages.join, name="join"),
    path(TASK, pages.task_page, name="task"),
    path(f"{TASK}sample/", pages.sample, name="sample"),
    path(f"{TASK}upload/", runs.upload, name="upload"),
    path("submissions/<uuid:submission>/", runs.submission_page, name="submission"),
    path("submissions/<uuid:submission>/result.json", runs.result_file, name="result"),
    path("submissions/<uuid:submission>/artifacts/<path:name>", runs.artifact, name="artifact"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/<int:token>/revoke/", accounts.revoke_token, name="revoke-token"),
    path("accounts/", include("allauth.urls")),
    path("setup/<str:code>/", accounts.setup, name="setup"),
    path("healthz", health.healthz, name="healthz"),
    path("api/v1/", api.urls),
    path("admin/", admin.site.urls),
]
