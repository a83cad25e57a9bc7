"""The upload card names its phase, and promises no more submissions than can be made."""

import re

import pytest

from challenge.models import Phase
from tests.site.support.world import close


def card(person, phase):
    return re.sub(r"<[^>]+>", "", person.page(phase.get_absolute_url()).partition("<aside")[2])


def test_card_promises_no_submissions_that_the_total_or_the_deadline_rules_out(world):
    ann = world.participant(phase := world.phase(daily_quota=5, total_quota=2))
    ann.submit(phase, 1)
    assert "1 of 5 submissions left today. 1 of 2 submissions left in this phase." in card(ann, phase)
    ann.submit(phase, 2)
    assert ("no submissions left" in card(ann, phase), "left today" in card(ann, phase)) == (True, False)
    Phase.objects.update(total_quota=None)
    close(phase)
    assert ("closed on" in card(ann, phase), "submissions left" in card(ann, phase)) == (True, False)


@pytest.mark.long
def test_polling_replaces_the_refusal_together_with_the_count_and_never_the_form(world):
    ann = world.participant(phase := world.phase(daily_quota=2))

    def refreshed():
        return re.findall(r'hx-select-oob="([^"]+)"', ann.page(phase.get_absolute_url()))

    ann.submit(phase, 1)
    assert refreshed() == ["#quota"]
    ann.submit(phase, "invalid")
    assert refreshed() == ["#upload"]
    world.work()
    assert ("1 of 2 submissions left" in card(ann, phase), "no submissions left" in card(ann, phase)) == (
        True,
        False,
    )


def test_card_names_its_phase_and_the_other_open_ones(world):
    validation, test, past = (world.phase(slug=slug) for slug in ("validation", "test", "past"))
    for phase in (validation, test, past):
        Phase.objects.filter(pk=phase.pk).update(title=phase.slug.title())
    close(past)
    ann = world.participant(test)
    assert "To the phase Test. Also open: Validation." in card(ann, test)
    assert "To the phase Validation. Also open: Test." in card(ann, validation)
