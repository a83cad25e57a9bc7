"""A site keeps an admin who can log in, and the link that made the first never works again."""

import pytest
from django.test import Client

from challenge.domain.participants import accounts
from challenge.models import User
from tests.site.support.signing_in import give_password
from tests.site.support.world import Person, at_once

USERS = "/admin/challenge/user/"


def edit(admin, user, **changes):
    """Send the user's form with these changes. None unticks a box."""
    fields = {"username": user.username, "email": user.email, "is_active": "on", "is_superuser": "on"}
    sent = {name: value for name, value in (fields | changes).items() if value is not None}
    return admin.attempt(f"{USERS}{user.pk}/change/", **sent)


def use_link(code, name):
    fields = {"username": name, "email": f"{name}@example.org"}
    passwords = {"password1": "x7!long-one", "password2": "x7!long-one"}
    return Client().post(f"/setup/{code}/", fields | passwords).status_code


def admins():
    return list(User.objects.filter(is_superuser=True, is_active=True).values_list("username", flat=True))


@pytest.mark.parametrize("change", [{"is_superuser": None}, {"is_active": None}, {"email": ""}])
def test_the_last_admin_cannot_step_down_until_there_is_another(world, settings, change):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    root, other = world.admin(), Person("other", is_superuser=True, is_active=False)
    assert "root is the site's last admin" in edit(root, root.user, **change)
    assert give_password("root").get("/admin/").status_code == 200
    assert edit(root, other.user) is None
    assert edit(root, root.user, **change) is None


def test_the_last_admin_keeps_their_password_address_and_account(world, settings):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    root, ann = world.admin(), Person("ann")
    root.browser = give_password("root")
    disable = {"usable_password": "false", "unset-password": "1"}
    assert "last admin" in root.attempt(f"{USERS}{root.user.pk}/password/", **disable)
    root.do("/accounts/email/", email=root.user.email, action_remove="")
    root.do(USERS, action="delete_accounts", _selected_action=[ann.user.pk, root.user.pk], confirmed="1")
    assert "Nothing was deleted" in root.page(USERS)
    assert give_password("root").get("/admin/").status_code == 200
    assert User.objects.filter(username="ann").exists()


def test_an_admin_who_cannot_log_in_does_not_count(world):
    root = world.admin()
    User.objects.create_superuser("no-password", "none@example.org")
    assert "last admin" in root.attempt("/account/delete/", password="secret")


@pytest.mark.parametrize("loss", [{"is_superuser": False}, {"is_active": False}])
def test_a_used_link_stays_dead_when_the_database_loses_its_admin(loss):
    used, from_another_host = accounts.setup_code(), accounts.setup_code()
    assert use_link(used, "first") == 302
    User.objects.update(**loss)
    assert accounts.needs_admin()  # So `medalist serve` prints a new link.
    new = accounts.setup_code()
    assert [use_link(used, "eve"), use_link(from_another_host, "eve"), use_link(new, "next")] == [
        404,
        404,
        302,
    ]
    assert admins() == ["next"]


@pytest.mark.commits
def test_two_admins_who_step_down_at_once_leave_one(world):
    both = [world.admin(), Person("other", is_superuser=True)]
    answers = at_once(lambda admin: edit(admin, admin.user, is_superuser=None), both)
    assert (answers.count(None), len(admins())) == (1, 1)


@pytest.mark.commits
def test_a_link_that_is_sent_twice_at_once_makes_one_account():
    code = accounts.setup_code()
    assert sorted(at_once(lambda name: use_link(code, name), ["a", "b", "c"])) == [302, 404, 404]
    assert User.objects.count() == 1
