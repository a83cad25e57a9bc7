import base64
import re
import subprocess

import pytest
from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.apps import apps
from django.contrib import admin
from django.core import serializers
from django.core.management import CommandError, call_command
from django.test import Client

from challenge.domain.participants import accounts
from challenge.models import AuditEvent, Challenge
from tests.site.support.signing_in import PROMPT, SET_UP, give_password, is_in, passes, protect, turn_on
from tests.site.support.world import MANAGE, Person, api
from tests.support.running_site import MEDALIST, clean_environment
from tests.support.totp import code, code_at

pytestmark = pytest.mark.commits
PHRASE = "a long and odd phrase"
NEW = {"username": "ann", "email": "ann@example.org", "password1": PHRASE, "password2": PHRASE}
TURN_OFF = "/accounts/2fa/totp/deactivate/"


@pytest.fixture
def required(settings):
    settings.REQUIRE_TOTP = True


def link(mail):
    return re.search(r"http://testserver(\S+)", mail.body)[1]


def test_the_tests_own_app_gives_the_codes_of_rfc_6238():
    key = base64.b32encode(b"12345678901234567890")
    appendix_b = {59: "94287082", 1111111109: "07081804", 1234567890: "89005924", 20000000000: "65353130"}
    assert [code_at(key, seconds) for seconds in appendix_b] == [each[2:] for each in appendix_b.values()]


def test_a_login_needs_a_current_code_and_each_code_works_once():
    key, recovery = protect(Person("ann"))
    client = give_password("ann")
    assert not is_in(client)
    assert not passes(client, code(key, periods_ahead=4))
    assert len(set(recovery)) == 10
    for each in (code(key, periods_ahead=1), recovery[0]):
        assert [passes(give_password("ann"), each) for _ in range(2)] == [True, False]


def test_five_wrong_codes_lock_the_second_step_even_after_the_password_is_given_again():
    key, _ = protect(Person("ann"))
    assert not any(passes(give_password("ann"), "wrong") for _ in range(5))
    assert not passes(give_password("ann"), code(key))


def test_an_old_session_gives_the_password_before_it_sets_totp_up():
    ann = Person("ann")
    assert ann.browser.get(SET_UP).url.startswith("/accounts/reauthenticate/")
    ann.browser.post("/accounts/reauthenticate/", {"password": "secret"})
    assert len(turn_on(ann.browser)[1]) == 10


def test_turning_totp_on_ends_other_sessions_and_copies_of_this_one(settings):
    Person("ann")
    here, elsewhere, upload, copy = *(give_password("ann") for _ in range(3)), Client()
    copy.cookies[settings.SESSION_COOKIE_NAME] = here.session.session_key
    turn_on(here)
    assert elsewhere.get("/accounts/2fa/recovery-codes/").url.startswith("/accounts/login/")
    assert upload.get("/api/v1/openapi.json").json()["code"] == "not-logged-in"
    assert [is_in(each) for each in (here, elsewhere, upload, copy)] == [True, False, False, False]


def test_a_password_reset_does_not_skip_the_code(mailoutbox):
    key, _ = protect(Person("ann"))
    client = Client()
    client.post("/accounts/password/reset/", {"email": "ann@example.org"})
    client.post(client.get(link(mailoutbox[0])).url, {"password1": PHRASE, "password2": PHRASE})
    assert not is_in(client)
    client = give_password("ann", PHRASE)
    assert not is_in(client)
    assert passes(client, code(key))


def test_totp_needs_no_verified_address_and_confirming_one_does_not_skip_the_code(mailoutbox):
    (client := Client()).post("/accounts/signup/", NEW)
    turn_on(client)
    assert not EmailAddress.objects.get().verified
    client = give_password("ann", PHRASE)
    client.post(link(mailoutbox[0]))
    assert (EmailAddress.objects.get().verified, is_in(client)) == (True, False)


@pytest.mark.usefixtures("required")
def test_organizers_and_admins_reach_nothing_until_they_have_set_it_up(world):
    phase = world.phase(None)
    pages = [MANAGE, "/challenges/c/", "/challenges/c/tasks/gap/", "/account/"]
    for person, own in ((world.organizer(phase), []), (world.admin(), ["/admin/", "/admin/challenge/user/"])):
        assert {person.browser.get(url).url for url in pages + own} == {SET_UP}
        for client in (person.api, person.browser):
            refused = client.get(f"{api(phase)}/leaderboard")
            assert (refused.status_code, refused.json()["code"]) == (403, "totp-required")
        protect(person)
        assert {person.browser.get(url).status_code for url in pages + own} == {200}
        assert person.api.get(f"{api(phase)}/leaderboard").json().get("code") != "totp-required"


@pytest.mark.usefixtures("required")
def test_it_is_required_from_the_moment_one_organizes_and_a_form_sent_then_is_not_done():
    ann = Person("ann")
    ann.browser = give_password("ann")
    assert is_in(ann.browser)
    Challenge.objects.create(slug="c", title="The challenge").organizers.add(ann.user)
    page = ann.browser.post("/account/", {"name": "Another token"}, follow=True).text
    assert ("Your form was not applied" in page, "This site requires two-factor authentication" in page) == (
        True,
        True,
    )
    assert ann.user.tokens.count() == 1
    assert ann.browser.get(MANAGE, headers={"HX-Request": "true"}).status_code == 403
    ann.browser.post("/accounts/logout/")
    assert ann.browser.get("/").status_code == 200


@pytest.mark.usefixtures("required")
def test_the_first_admin_is_led_to_set_it_up():
    client = Client()
    response = client.post(f"/setup/{accounts.setup_code()}/", NEW, follow=True)
    assert response.redirect_chain[-1][0] == SET_UP
    turn_on(client)
    assert client.get("/admin/").status_code == 200


@pytest.mark.usefixtures("required")
def test_only_those_of_whom_it_is_not_required_turn_it_off(world):
    root, ann = world.admin(), Person("ann")
    protect(root), protect(ann)
    assert "ask an admin to reset it" in root.attempt(TURN_OFF)
    ann.do(TURN_OFF)
    assert is_in(ann.browser)
    assert [is_in(give_password(name)) for name in ("root", "ann")] == [False, True]


def test_secrets_are_in_neither_the_database_nor_the_admin_panel():
    key, recovery = protect(Person("ann"))
    rows = serializers.serialize("json", [row for model in apps.get_models() for row in model.objects.all()])
    assert [secret for secret in (key, *recovery) if secret in rows] == []
    shown = {model._meta.app_label for model in apps.get_models() if admin.site.is_registered(model)}
    assert shown == {"challenge"}


def test_after_a_change_of_the_secret_key_the_prompt_says_what_to_do(settings):
    key, _ = protect(Person("ann"))
    settings.SECRET_KEY = "another"
    client = give_password("ann")
    assert "secret key has changed" in client.post(PROMPT, {"code": code(key)}).text
    assert not is_in(client)


def test_an_admin_resets_a_second_factor_which_is_audited_and_ends_its_sessions(world):
    root, ann = world.admin(), Person("ann")
    protect(ann)
    action = {"action": "reset_second_factor", "_selected_action": ann.user.pk}
    assert "make sure who is asking" in root.browser.post("/admin/challenge/user/", action).text
    assert is_in(ann.browser)
    root.do("/admin/challenge/user/", **action, confirmed="1")
    assert (is_in(ann.browser), is_in(give_password("ann"))) == (False, True)
    assert list(AuditEvent.objects.values_list("actor__username", "action", "subject_id")) == [
        ("root", "user.second-factor-reset", str(ann.user.pk))
    ]


@pytest.mark.usefixtures("required")
def test_the_only_admin_gets_back_in_from_the_server(world):
    protect(world.admin())
    with pytest.raises(CommandError, match="no user 'rot'"):
        call_command("reset_second_factor", "rot")
    call_command("reset_second_factor", "root")
    assert give_password("root").get("/admin/").url == SET_UP
    assert AuditEvent.objects.get().action == "user.second-factor-reset"


def test_a_reset_while_the_user_is_at_the_prompt_leads_to_a_login_without_a_code(world):
    root, ann = world.admin(), Person("ann")
    key, _ = protect(ann)
    reloading, typing = give_password("ann"), give_password("ann")
    root.do("/admin/challenge/user/", action="reset_second_factor", _selected_action=ann.user.pk, confirmed=1)
    for page in (reloading.get(PROMPT, follow=True), typing.post(PROMPT, {"code": code(key)}, follow=True)):
        assert page.redirect_chain == [("/accounts/login/", 302)]
        assert "Log in again, without a code" in page.text
        assert not is_in(page.client)
        page.client.post("/accounts/login/", {"login": "ann", "password": "secret"})
        assert is_in(page.client)


def test_deleting_an_account_needs_both_factors_and_erases_its_authenticators():
    _, recovery = protect(ann := Person("ann"))
    assert "required" in ann.attempt("/account/delete/", password="secret")
    assert "That code is wrong" in ann.attempt("/account/delete/", password="secret", code="12345")
    assert "The password is wrong" in ann.attempt("/account/delete/", password="wrong", code=recovery[0])
    assert is_in(ann.browser)
    ann.do("/account/delete/", password="secret", code=recovery[0])
    assert not Authenticator.objects.exists()


def test_a_mistyped_switch_stops_the_start(tmp_path):
    environment = clean_environment() | {"MEDALIST_REQUIRE_TOTP": "ture"}
    command = [*MEDALIST, "serve", "--port", "0", "--data", tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "MEDALIST_REQUIRE_TOTP must be 1 or 0, not 'ture'" in done.stderr
