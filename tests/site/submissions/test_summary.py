"""The top of a submission's page: its score, its rank, and its change from the team's best earlier one."""

import json

import lxml.html
import pytest
from django.utils import timezone

from challenge.models import Evaluation, Phase, Submission
from tests.site.support import sheets
from tests.site.support.world import Person, references


def summary(person, submission, query=""):
    """Return the words of each figure at the top of a submission's page, by its id."""
    page = lxml.html.fromstring(person.page(f"/submissions/{submission}/{query}"))
    return {
        each.get("id"): " ".join(" ".join(each.itertext()).split())
        .replace(" ,", ",")
        .replace("\N{MINUS SIGN}", "-")
        for each in page.xpath("//dl[@id='summary']/div")
    }


def test_rank_and_change_where_lower_is_better(world):
    """The references' mean is 10, and the score is the distance from it."""
    phase = world.phase()
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    first, best, worse, equal = (ann.submit(phase, number) for number in (15, 12, 13.5, 8))
    bob.submit(phase, 11)
    cy.submit(phase, 12)
    world.work()
    assert summary(ann, best) == {
        "score": "Gap, lower is better 2.0000",
        "rank": "Rank 2nd of 3, tied",
        "change": "Change in Gap -3.0000 Better than the team's best earlier submission, 5.0000.",
    }
    elsewhere = "Rank Not ranked Another submission counts for the team, and is 2nd of 3, tied."
    assert [summary(ann, each)["rank"] for each in (first, worse, equal)] == [elsewhere] * 3
    assert [summary(ann, each)["change"] for each in (first, worse, equal)] == [
        "Change in Gap First score The team has no earlier score that counts in this phase.",
        "Change in Gap +1.5000 Worse than the team's best earlier submission, 2.0000.",
        "Change in Gap No change The same as the team's best earlier submission, 2.0000.",
    ]
    world.organizer(phase).decide(best, "disqualified")
    assert "-1.5000 Better than the team's best earlier submission, 5.0000" in summary(ann, worse)["change"]
    # The statistics are pending now, and the plain rank needs none.
    assert summary(ann, equal)["rank"] == "Rank 2nd of 3, tied"


def test_a_tiny_change_does_not_look_like_zero(world):
    ann = world.participant(phase := world.phase())
    _, second = (ann.submit(phase, number) for number in (12, 11.999997))
    world.work()
    assert "-0.000003 Better" in summary(ann, second)["change"]


def test_combined_ranks_give_the_rank_and_not_the_primary_metric(world):
    """B is second in Dice, but has the best weighted mean rank: .5 × 2 + .25 × 2 + .25 × 1."""
    scores = {"A": [{"dice": 0.8, "fpv": 3, "fnv": 9}], "C": sheets.AUTOPET["C"]}
    phase = sheets.contest(world, scores, settings={"preset": "autopet"})
    bea = world.participant(phase, "B")
    sent = bea.submit(phase, json.dumps({"case00": sheets.AUTOPET["B"][0]}), "answers.json")
    while not Evaluation.objects.get(submission=sent).finished:
        world.runner.run_next()
    assert summary(bea, sent)["rank"].startswith("Rank Pending")
    world.work()
    assert summary(bea, sent)["rank"] == "Rank 1st of 3 Weighted mean rank 1.7500"


def test_a_frozen_or_hidden_leaderboard_gives_no_present_rank(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    early = ann.submit(phase, 13)
    bob.submit(phase, 12)
    Phase.objects.update(frozen_at=timezone.now())
    late = ann.submit(phase, 10)
    world.work()
    assert summary(ann, early)["rank"] == "Rank at the freeze 2nd of 2"
    assert summary(ann, late)["rank"] == (
        "Rank at the freeze Not ranked It arrived after the leaderboard was frozen. "
        "Another submission counts for the team, and is 2nd of 2."
    )
    assert summary(world.organizer(phase), late)["rank"] == "Rank 1st of 2"
    Phase.objects.update(board_hidden=True)
    shown = summary(ann, late)
    assert shown["rank"] == "Rank Not shown The leaderboard is hidden until the phase is revealed."
    assert "-3.0000 Better" in shown["change"]


def test_rank_and_change_stay_on_the_public_split_until_the_reveal(world):
    phase = world.phase(references(public=10, private=20))
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    first, second = (ann.submit(phase, number) for number in (14, 11))
    bob.submit(phase, 12)
    world.work()
    public = summary(ann, second)
    assert (public["rank"], "-3.0000 Better" in public["change"]) == ("Rank 1st of 2", True)
    assert summary(ann, second, "?split=private") == {}
    # A hold that only the private split raised must not show in the change.
    Evaluation.objects.filter(submission=first).update(held=True, holds={"private": ["copy"]})
    assert summary(ann, second) == public
    Evaluation.objects.filter(submission=first).update(holds={"public": ["copy"]})
    assert "First score" in summary(ann, second)["change"]
    Evaluation.objects.update(held=False, holds={})
    Phase.objects.update(revealed_at=timezone.now())
    assert summary(ann, second) == {
        "score": "Gap, lower is better 9.0000 On the private cases",
        "rank": "Rank 2nd of 2",
        "change": "Change in Gap +3.0000 Worse than the team's best earlier submission, 6.0000.",
    }


def test_someone_who_cannot_see_the_teams_other_submissions_gets_no_change(world):
    ann = world.participant(phase := world.phase())
    _, second = (ann.submit(phase, number) for number in (17.25, 12))
    world.work()
    former = Person("former")
    Submission.objects.filter(pk=second).update(uploaded_by=former.user)
    assert list(summary(former, second)) == ["score", "rank"]
    assert "7.25" not in former.page(f"/submissions/{second}/")


@pytest.mark.slow
def test_the_task_page_says_who_sent_what_and_where_the_team_stands(world):
    phase = world.phase()
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    bob.join_team_of(ann)
    ann.submit(phase, 12, "by-ann.txt")
    bob.submit(phase, 14, "by-bob.txt")
    cy.submit(phase, 11)
    world.work()
    page = lxml.html.fromstring(ann.page(phase.get_absolute_url()))
    rows = [" ".join(row.text_content().split()) for row in page.xpath("//*[@id='submissions']//tbody//th")]
    assert [row.partition(",")[0] for row in rows] == [
        "by-bob.txt scored Sent by bob",
        "by-ann.txt scored on the leaderboard Sent by ann",
    ]
    assert page.get_element_by_id("own-rank").text_content() == "Your team is 2nd of 2"
    [link] = page.xpath("//*[@id='own-rank']/a/@href")
    assert "ann" in page.get_element_by_id(link.partition("#")[2]).text_content()
