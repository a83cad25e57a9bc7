"""A refused form comes back at the URL of its action, where the page must work as it does at its own."""

import re

import pytest

from tests.site.support import forms
from tests.site.support.world import MANAGE

PEOPLE = f"{MANAGE}people/"


def test_after_a_refusal_the_page_keeps_its_tab_and_its_other_forms_and_links_work(world):
    olga = world.organizer(phase := world.phase(None))
    world.organizer(phase, "otto")
    refused = olga.press(PEOPLE, "Add an organizer", username="nobody")
    assert forms.address(refused) == f"{PEOPLE}add-organizer/"
    assert f'<a href="{PEOPLE}" aria-current="page">' in refused.text

    invited = olga.press(refused, "Invite", who="new@example.org")
    assert (forms.address(invited), "new@example.org is invited" in forms.words(invited)) == (PEOPLE, True)
    assert olga.browser.get(f"{forms.address(refused)}?page=2").url == f"{PEOPLE}?page=2"


def test_a_page_with_several_forms_takes_none_itself(world):
    olga = world.organizer(phase := world.phase(None))
    for page in (MANAGE, PEOPLE, f"{MANAGE}phases/{phase.pk}/", f"{MANAGE}phases/{phase.pk}/truth/"):
        assert olga.browser.post(page).status_code == 405, page


@pytest.mark.parametrize(
    ("page", "tabs"),
    [
        ("questions/", ["People", "Registration questions"]),
        ("agreement/acceptances/", ["Agreement", "Acceptances"]),
        ("agreement/downloads/", ["Agreement", "Downloads"]),
    ],
)
def test_a_page_below_a_tab_marks_that_tab_too(world, page, tabs):
    text = world.organizer(world.phase()).browser.get(f"{MANAGE}{page}").text
    assert re.findall(r'aria-current="\w+">([^<]+)', text)[-2:] == tabs
