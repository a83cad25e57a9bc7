"""After a reset or a change of address, no older way into the account still works."""

import re
from unittest import mock

import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.core.management import call_command
from django.test import Client

from tests.site.support.signing_in import give_password, is_in, protect
from tests.site.support.world import Person

USERS, PHRASE = "/admin/challenge/user/", "a long and odd phrase"
NEW_PASSWORD = {"password1": PHRASE, "password2": PHRASE}


def token_works(person):
    return person.api.get("/api/v1/challenges").status_code == 200


def reset_link(address, outbox):
    outbox.clear()
    Client().post("/accounts/password/reset/", {"email": address})
    found = re.search(r"http://testserver(/accounts/password/reset/key/\S+)", outbox[0].body)
    return found and found[1]


def reset_by_link(ann, root, outbox):
    client = Client()
    form = client.get(reset_link("ann@example.org", outbox)).url
    assert (
        "the password reset revoked API tokens and the conn"
        in client.post(form, NEW_PASSWORD, follow=True).text
    )


def reset_by_admin(ann, root, outbox):
    root.do(f"{USERS}{ann.user.pk}/password/", **NEW_PASSWORD, usable_password="true")


def reset_on_the_server(ann, root, outbox):
    with mock.patch("getpass.getpass", return_value=PHRASE):
        call_command("changepassword", "ann")


@pytest.mark.parametrize("reset", [reset_by_link, reset_by_admin, reset_on_the_server])
def test_a_password_reset_revokes_tokens_sessions_and_connections(world, mailoutbox, reset):
    root, ann = world.admin(), Person("ann")
    SocialAccount.objects.create(user=ann.user, provider="institution", uid="an intruder")
    assert token_works(ann)
    reset(ann, root, mailoutbox)
    assert (token_works(ann), is_in(ann.browser), SocialAccount.objects.exists()) == (False, False, False)
    assert (is_in(give_password("ann", PHRASE)), token_works(root)) == (True, True)


def test_changing_ones_password_revokes_tokens_and_says_so():
    ann = Person("ann")
    page = ann.browser.post(
        "/accounts/password/change/", {"oldpassword": "secret"} | NEW_PASSWORD, follow=True
    )
    assert "Your API tokens were revoked" in page.text
    assert (token_works(ann), is_in(ann.browser)) == (False, True)


def test_resetting_the_second_factor_revokes_tokens(world):
    root, ann = world.admin(), Person("ann")
    protect(ann)
    root.do(USERS, action="reset_second_factor", _selected_action=ann.user.pk, confirmed="1")
    assert not token_works(ann)


def test_reactivating_an_account_brings_no_old_login_back(world):
    root, ann = world.admin(), Person("ann")
    for ticked in ({}, {"is_active": "on"}):
        root.do(f"{USERS}{ann.user.pk}/change/", username="ann", email=ann.user.email, **ticked)
    assert (token_works(ann), is_in(ann.browser), is_in(give_password("ann"))) == (False, False, True)


def test_after_an_admin_changes_the_address_the_old_ones_open_nothing(world, mailoutbox):
    root, ann = world.admin(), Person("ann")
    EmailAddress.objects.create(user=ann.user, email="intruder@example.org", verified=True)
    sent_before = reset_link("ann@example.org", mailoutbox)
    page, fields = f"{USERS}{ann.user.pk}/change/", {"username": "ann", "is_active": "on"}
    assert "another account's verified email address" in root.attempt(
        page, **fields, email="root@example.org"
    )
    root.do(page, **fields, email="New@example.org")

    assert "This link no longer works" in Client().get(sent_before, follow=True).text
    assert reset_link("ann@example.org", mailoutbox) is None
    assert reset_link("intruder@example.org", mailoutbox) is None
    assert (token_works(ann), is_in(ann.browser), is_in(give_password("ann@example.org"))) == (False,) * 3
    assert reset_link("new@example.org", mailoutbox)
    assert is_in(give_password("new@example.org"))


def test_admins_who_change_their_own_address_stay_in(world, settings):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    root = world.admin()
    boxes = {"is_active": "on", "is_superuser": "on"}
    root.do(f"{USERS}{root.user.pk}/change/", username="root", email="new@example.org", **boxes)
    assert (is_in(root.browser), is_in(give_password("new@example.org"))) == (True, True)


def test_the_admin_panel_has_no_way_to_change_a_password_that_keeps_tokens(world):
    answer = world.admin().browser.get("/admin/password_change/")
    assert (answer.status_code, answer.url) == (302, "/accounts/password/change/")
