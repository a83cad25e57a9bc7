"""An organizer decides on flags where they are shown, and a page offers only comparisons that work."""

import pytest

from tests.site.support.contest import CASES, contest
from tests.site.support.world import quiz


def test_the_decision_is_beside_the_flags_and_cleared_ones_are_not_counted(world):
    phase = world.phase(quiz(a="1", b="2", c="3"), kind="quiz")
    ann, olga = world.participant(phase), world.organizer(phase)
    run = ann.submit(phase, quiz(a="copied", b="copied", c="3"))
    world.work()
    page = olga.page(url := f"/submissions/{run}/")
    flags = page.split('<section id="flags">')[1].split("</section>")[0]
    assert ("2 flags to review" in flags, "Clear its flags" in flags) == (True, True)
    assert (page.count("Disqualify"), "Disqualify" in ann.page(url)) == (1, False)

    olga.decide(run, "restored")
    page = olga.page(url)
    assert ("No flags to review" in page, "2 flags" in page, page.count("Cleared:")) == (True, False, 2)
    assert (page.count("Disqualify"), "Clear its flags" in page) == (1, False)


@pytest.mark.parametrize(
    ("fields", "with_one", "with_two"),
    [
        ({"rivals_cases": True}, True, True),
        ({"rivals_cases": False}, False, True),
        ({"board_hidden": True}, False, False),
    ],
)
@pytest.mark.slow
def test_compare_is_offered_exactly_where_it_works(world, fields, with_one, with_two):
    phase, ann, _ = contest(world, "ann", "bob", **fields)
    task = phase.task.get_absolute_url()

    def offered_and_working():
        return [
            "Compare it with" in ann.page(f"/submissions/{ann.sent}/"),
            "Compare two submissions" in ann.page(f"{task}analysis/"),
            "Cases won" in ann.page(f"{task}compare/?a={ann.sent}"),
        ]

    assert offered_and_working() == [with_one] * 3
    ann.submit(phase, quiz(**dict.fromkeys(CASES, "y")))
    world.work()
    assert offered_and_working() == [with_two] * 3
