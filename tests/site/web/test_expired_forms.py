"""Forms that are sent twice at once, or after their session has ended."""

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from challenge.models import Announcement, ApiToken, Submission
from tests.site.support import forms
from tests.site.support.world import MANAGE, at_once, references

ANNOUNCEMENTS = f"{MANAGE}announcements/"


@pytest.mark.commits
def test_a_form_that_arrives_four_times_at_once_is_applied_once(world):
    olga = world.organizer(world.phase(None))
    form = forms.with_button(olga.browser.get(ANNOUNCEMENTS), "Announce")
    clients = [Client() for _ in range(4)]
    for client in clients:
        client.cookies.update(olga.browser.cookies)
    answers = at_once(lambda client: form.send(client, {"title": "News", "text": "Text."}), clients)
    assert Announcement.objects.count() == 1
    assert sorted("already sent this form" in answer.text for answer in answers) == [False, True, True, True]


def test_a_reload_makes_no_second_token_but_a_fresh_page_does(world):
    ann = world.participant(world.phase(None))
    page = ann.browser.get("/account/")
    assert "Copy your token now" in ann.press(page, "Make a token", name="Laptop").text
    again = ann.press(page, "Make a token", name="Laptop")
    assert ("not applied a second time" in again.text, ApiToken.objects.filter(name="Laptop").count()) == (
        True,
        1,
    )
    ann.press(again, "Make a token", name="Laptop")
    assert ApiToken.objects.filter(name="Laptop").count() == 2


def test_a_refused_form_can_be_sent_again_from_the_same_page(world):
    olga = world.organizer(world.phase(None))
    page = olga.browser.get(f"{MANAGE}people/")
    assert "no user named otto" in olga.press(page, "Add an organizer", username="otto").text
    world.organizer(world.phase(None, challenge="other"), "otto")
    assert "Organizers olga Remove otto" in forms.words(olga.press(page, "Add an organizer", username="otto"))


def test_after_logging_in_again_one_is_back_at_the_form(world):
    ann = world.participant(phase := world.phase())
    page = ann.browser.get(url := f"/submissions/{ann.submit(phase, 7)}/")
    Session.objects.all().delete()
    login = ann.press(page, "Save", method="U-Net")
    assert "Your session had ended, so your form was not applied" in forms.words(login)
    back = ann.press(login, "Log in", login="ann", password="secret")
    assert (back.status_code, forms.address(back)) == (200, url)


def test_a_url_that_only_takes_forms_leads_to_the_page_above_it(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    run = ann.submit(phase, 7)
    for person, address, above in (
        (ann, "/challenges/c/join/", "/challenges/c/"),
        (ann, "/challenges/c/invitation/accept/", "/challenges/c/"),
        (ann, "/challenges/c/tasks/gap/upload/?phase=p", "/challenges/c/tasks/gap/?phase=p"),
        (ann, f"/submissions/{run}/describe/", f"/submissions/{run}/"),
        (ann, "/challenges/c/tasks/gap/upload/discard/?phase=p", "/challenges/c/tasks/gap/?phase=p"),
        (ann, "/account/tokens/1/revoke/", "/account/"),
        (olga, f"{MANAGE}runs/{run}/decide/", f"{MANAGE}runs/"),
    ):
        answer = person.browser.get(address, follow=True)
        assert (answer.status_code, forms.address(answer)) == (200, above)


def test_a_page_from_before_a_login_is_refused_in_words(world):
    olga, strict = world.organizer(world.phase(None)), Client(enforce_csrf_checks=True)
    form = forms.with_button(olga.browser.get(ANNOUNCEMENTS), "Announce")
    strict.force_login(olga.user)
    strict.get(ANNOUNCEMENTS)
    answer = form.send(strict, {"title": "News", "text": "Text."})
    assert ("from before you last logged in" in answer.text, forms.address(answer)) == (True, ANNOUNCEMENTS)
    assert not Announcement.objects.exists()


def test_going_back_to_an_earlier_choice_from_the_same_page_is_no_repeat(world):
    ann = world.participant(phase := world.phase(references(3, 6)))
    runs = [ann.submit(phase, number) for number in (3, 6)]
    offered = [form for form in forms.on(ann.browser.get(phase.get_absolute_url())) if form.label == "Choose"]
    latest, first = offered
    for form in (first, latest, first):
        form.send(ann.browser, {})
    assert str(Submission.objects.get(chosen=True).pk) == runs[0]
