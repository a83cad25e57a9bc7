import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client

from challenge.domain.participants import accounts
from challenge.models import Challenge, Team, User
from tests.site.support.world import Person, api, quiz

NASTY = "<img src=x onerror=alert(1)>"


def test_migrations_match_the_models(capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out


def test_joining_needs_the_rules_accepted_and_a_free_name(world):
    world.participant(world.phase(), team="The Livers")
    bob = Person("bob")

    def join(**data):
        return bob.browser.post("/challenges/c/join/", data)

    assert "required" in join(team_name="Bob").text
    assert "already a team named" in join(team_name="the  livers", accept="on").text
    assert [join(team_name=name, accept="on").status_code for name in ("Bob", "Bob again")] == [302, 302]
    assert sorted(Team.objects.values_list("name", flat=True)) == ["Bob", "The Livers"]


@pytest.mark.slow
def test_upload_works_without_javascript(world):
    ann = world.participant(phase := world.phase())
    file = SimpleUploadedFile("run.txt", b"12.5")
    response = ann.browser.post("/challenges/c/tasks/gap/upload/", {"file": file})
    world.work()
    assert "2.5000" in ann.page(response.url)
    assert "4 of 5" in ann.page(phase.get_absolute_url())


def test_stranger_cannot_make_the_site_spool_a_large_body():
    answers = [
        Client().post(url, {"file": SimpleUploadedFile("x", bytes(2 * 10**6))}).status_code
        for url in ("/accounts/login/", "/challenges/c/tasks/t/upload/")
    ]
    assert answers == [413, 403]


@pytest.mark.slow
def test_what_people_write_stays_text(world):
    phase = world.phase(quiz(q="a"), kind="quiz")
    Challenge.objects.update(title=NASTY, description=f"{NASTY} [x](javascript:alert(1)) **bold**")
    ann = world.participant(phase, team=NASTY)
    id_ = ann.submit(phase, quiz(q=NASTY))
    invalid = ann.submit(phase, b"", f"{NASTY}.zip")
    world.work()
    for url in (
        "/",
        "/challenges/c/",
        phase.get_absolute_url(),
        f"/submissions/{id_}/",
        f"/submissions/{invalid}/",
    ):
        page = ann.page(url)
        assert "&lt;img" in page
        assert "<img src=x" not in page
        assert 'href="javascript' not in page
    assert "<strong>bold</strong>" in ann.page("/challenges/c/")


def test_token_is_shown_once_works_and_can_be_revoked(world):
    ann = world.participant(phase := world.phase())
    token = re.search(r"medalist_[\w-]+", ann.browser.post("/account/", {"name": "laptop"}).text)[0]
    client, stored = Client(headers={"Authorization": f"Bearer {token}"}), ann.user.tokens.get(name="laptop")
    assert token not in ann.page("/account/")
    Person("eve").browser.post(f"/account/tokens/{stored.pk}/revoke/")
    assert client.get(f"{api(phase)}/quota").status_code == 200
    ann.browser.post(f"/account/tokens/{stored.pk}/revoke/")
    assert client.get(f"{api(phase)}/quota").status_code == 401


def test_setup_link_makes_one_admin():
    def use(code, name):
        fields = {
            "username": name,
            "email": f"{name}@example.org",
            "password1": "x7!long-one",
            "password2": "x7!long-one",
        }
        return Client().post(f"/setup/{code}/", fields).status_code

    code = accounts.setup_code()
    assert [use(code + "x", "eve"), use(code, "first"), use(code, "second")] == [404, 302, 404]
    assert list(User.objects.values_list("username", "is_superuser")) == [("first", True)]


def test_page_says_when_mail_goes_to_the_console():
    assert "printed on the server's console" in Client().get("/accounts/password/reset/").text
