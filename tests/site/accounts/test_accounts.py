import re

from django.apps import apps
from django.core import serializers
from django.test import Client

from challenge.models import ApiToken, AuditEvent, User
from tests.site.support.world import Person, api

PHRASE = "a long and odd phrase"


def link(mail):
    return re.search(r"http://testserver(\S+)", mail.body)[1]


def logs_in(name, password):
    client = Client()
    client.post("/accounts/login/", {"login": name, "password": password})
    return client.get("/account/").status_code == 200


def test_with_a_mail_server_an_address_must_be_verified(settings, mailoutbox):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    fields = {"username": "ann", "email": "ann@example.org", "password1": PHRASE, "password2": PHRASE}
    Client().post("/accounts/signup/", fields)
    assert not logs_in("ann", PHRASE)
    Client().post(link(mailoutbox[0]))
    assert logs_in("ann", PHRASE)


def test_password_reset(mailoutbox):
    Person("ann")
    client = Client()
    client.post("/accounts/password/reset/", {"email": "ann@example.org"})
    client.post(client.get(link(mailoutbox[0])).url, {"password1": PHRASE, "password2": PHRASE})
    assert (logs_in("ann", "secret"), logs_in("ann", PHRASE)) == (False, True)


def test_five_wrong_passwords_lock_the_login_and_the_admin_panel_has_no_other(world):
    world.admin()
    assert not any(logs_in("root", "wrong") for _ in range(5))
    assert not logs_in("root", "secret")
    client = Client()
    client.post("/admin/login/", {"username": "root", "password": "secret"})
    assert client.get("/admin/").status_code == 302


def test_only_a_tokens_digest_is_stored():
    token = Person("ann").headers["Authorization"].split()[1]
    assert token not in serializers.serialize("json", ApiToken.objects.all())


def test_deleting_an_account_erases_the_person_and_leaves_the_leaderboard_whole(world):
    phase = world.phase()
    gone, ann, mate = (world.participant(phase, name) for name in ("zebedee", "ann", "xanthe"))
    olga = world.organizer(phase)
    olga.do("/challenges/c/manage/people/", "invite", who="zebedee@example.org")
    run = gone.submit(phase, 9, description="By zebedee.", code_url="https://example.org/zebedee")
    mate.join_team_of(ann)
    mate.submit(phase, 7)
    world.work()
    olga.decide(run, "verified", "zebedee sent the code.")

    assert "The password is wrong" in gone.attempt("/account/delete/", password="wrong")
    gone.do("/account/delete/", password="secret")
    world.admin().do(
        "/admin/challenge/user/", action="delete_accounts", _selected_action=mate.user.pk, confirmed="1"
    )
    assert world.board(phase) == [(1, f"Former participant {gone.team.pk.hex[:8]}", 1), (2, "ann", 3)]
    assert (gone.api.get(f"{api(phase)}/quota").status_code, logs_in("zebedee", "secret")) == (401, False)
    everything = serializers.serialize(
        "json", [row for model in apps.get_models() for row in model.objects.all()]
    )
    assert "zebedee" not in everything
    assert "xanthe" not in everything
    assert AuditEvent.objects.filter(action__in=["run.verified", "user.deleted"]).count() == 3


def test_last_admin_stays_and_admins_changes_to_users_are_audited(world):
    root, ann = world.admin(), Person("ann")
    assert "last admin" in root.attempt("/account/delete/", password="secret")
    page = f"/admin/challenge/user/{ann.user.pk}"
    root.do(
        f"{page}/change/", username="ann", email=ann.user.email, is_active="on", may_create_challenges="on"
    )
    root.do(f"{page}/password/", password1=PHRASE, password2=PHRASE, usable_password="true")
    assert list(AuditEvent.objects.values_list("action", "after")) == [
        ("user.password-set", {}),
        ("user.changed", {"may_create_challenges": True}),
    ]
    User.objects.filter(pk=root.user.pk).update(is_superuser=False)
    assert root.browser.get("/admin/challenge/job/").status_code != 200
