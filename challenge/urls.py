"""The site's routes. Those below a challenge or a submission are in the packages of `challenge.web`."""

from django.contrib import admin
from django.urls import include, path

from challenge import api
from challenge.web.accounts import openid
from challenge.web.accounts import views as accounts
from challenge.web.home import challenge_list, identity, my_page
from challenge.web.manage.challenges import challenge_files, creating
from challenge.web.operations import health, metrics, wheel

OPENID = "accounts/oidc/<str:provider_id>/"

urlpatterns = [
    path("", challenge_list.home, name="home"),
    path("my/", my_page.my_page, name="my-page"),
    path("logo", identity.logo, name="logo"),
    path("new/", creating.new_challenge, name="new-challenge"),
    path("new/import/", challenge_files.new_import_page, name="import-challenge"),
    path("new/import/upload/", challenge_files.upload_new, name="import-challenge-upload"),
    path("new/import/apply/", challenge_files.apply_new, name="import-challenge-apply"),
    path("", include("challenge.web.challenges.urls")),
    path("", include("challenge.web.forum.urls")),
    path("", include("challenge.web.leaderboards.urls")),
    path("", include("challenge.web.submissions.urls")),
    path("challenges/<slug:challenge>/", include("challenge.web.paperwork.urls")),
    path("challenges/<slug:challenge>/manage/", include("challenge.web.manage.urls")),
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
