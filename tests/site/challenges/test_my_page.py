"""A user's own page, and the team's page of its score over time. The task's score is the gap to 10."""

from datetime import UTC, datetime

import lxml.html
from django.test import Client
from django.utils import timezone

from challenge.domain.forum import posting
from challenge.domain.participants import grants, invitations
from challenge.models import Challenge, Phase, Submission
from tests.site.support.world import Person, references

DEADLINE = datetime(2090, 3, 5, 12, tzinfo=UTC)


def texts(person, url, xpath):
    page = lxml.html.fromstring(person.browser.get(url).text)
    return [" ".join(" ".join(each.itertext()).split()) for each in page.xpath(xpath)]


def standings(person):
    """Each phase's name, rank and quota."""
    return list(
        zip(
            *(
                texts(person, "/my/", f"//div[@class='standing']/p[{at}]{part}")
                for at, part in ((1, "/a"), (2, ""), (3, ""))
            ),
            strict=True,
        )
    )


def test_a_visitor_must_log_in_and_a_newcomer_is_told_what_to_do(world):
    assert Client().get("/my/").url == "/accounts/login/?next=/my/"
    assert "You have not joined a challenge yet." in Person("new").page("/my/")


def test_phases_show_the_teams_own_deadline_rank_and_quota(world):
    phase = world.phase(closes_at=DEADLINE)
    world.phase(None, slug="later", opens_at=DEADLINE)
    world.phase(
        None, slug="past", opens_at=DEADLINE.replace(year=2020), closes_at=DEADLINE.replace(year=2021)
    )
    for slug in ("later", "past"):
        Phase.objects.filter(slug=slug).update(title=slug)
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    for person, number in ((ann, 13), (ann, 12), (bob, 11), (cy, 17)):
        person.submit(phase, number)
    world.work()
    extended = DEADLINE.replace(day=9)
    grants.give(phase, ann.team, closes_at=extended, extra_daily=1, extra_total=0, reason="Ill.", by=None)

    assert standings(ann) == [
        ("The task, The phase", "2nd of 3", "4 left today"),
        ("The task, later", "", "upcoming"),
    ]
    assert "9 Mar 2090" in texts(ann, "/my/", "//div[@class='standing']")[0]
    assert "5 Mar 2090" in texts(bob, "/my/", "//div[@class='standing']")[0]
    assert texts(ann, "/my/", "//section[@id='submissions']//strong") == ["2.0000", "3.0000"]


def test_a_frozen_rank_is_not_passed_off_as_the_present_one(world):
    phase = world.phase()
    ann, bob = (world.participant(phase, name) for name in ("ann", "bob"))
    ann.submit(phase, 12)
    bob.submit(phase, 13)
    Phase.objects.update(frozen_at=timezone.now())
    bob.submit(phase, 10)
    world.work()
    assert [standings(each)[0][1] for each in (ann, bob)] == [
        "1st of 2 at the freeze",
        "2nd of 2 at the freeze",
    ]


def test_hidden_ranks_and_scores_stay_hidden(world):
    phase = world.phase(references(8, 5_000), board_hidden=True, daily_quota=None, total_quota=2)
    ann = world.participant(phase)
    ann.submit(phase, 9)
    ann.submit(phase, 11)
    world.work()
    assert standings(ann) == [("The task, The phase", "", "0 left in all")]
    assert texts(ann, "/my/", "//section[@id='submissions']//strong") == ["3.0000", "1.0000"]
    Phase.objects.update(feedback="none")
    assert texts(ann, "/my/", "//section[@id='submissions']//strong") == []
    assert texts(ann, "/challenges/c/team/", "//table[@id='sent']//td[3] | //svg") == ["–", "–"]


def test_an_invitation_is_on_top_until_it_is_answered(world):
    phase = world.phase(None)
    ann, olga, bob = world.participant(phase, team="Lions"), world.organizer(phase), Person("bob")
    invitations.invite(challenge=phase.challenge, who="bob@example.org", by=olga.user)
    invitations.invite(challenge=phase.challenge, who="bob", by=ann.user, team=ann.team)
    to_team, to_challenge = (
        "Lions invites you to join them in The challenge.",
        "You are invited to take part in The challenge .",
    )

    def invited(person, url="/my/"):
        return texts(person, url, "//div[contains(@class, 'invitation')]/span")

    assert invited(bob) == invited(bob, "/") == [to_team, to_challenge]
    assert invited(ann) == []
    Challenge.objects.update(published=False)
    assert invited(bob) == []
    Challenge.objects.update(published=True)
    bob.do("/challenges/c/join/", accept="on")
    assert invited(bob) == [to_team]


def test_notifications_are_ones_own_and_organizers_see_what_waits(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    sent = ann.submit(phase, 9)
    world.work()
    posting.announce(phase.challenge, title="New data", text="Text.", by=olga.user)
    olga.decide(sent, "hidden")
    titles = "//aside[@id='notifications']//a"
    assert texts(ann, "/my/", titles) == ["Your submission run.txt was hidden", "New data"]
    assert texts(bob, "/my/", titles) == ["New data"]
    assert texts(Person("stranger"), "/my/", titles) == []
    phase.challenge.registrations.filter(user=bob.user).update(status="pending")
    assert texts(olga, "/my/", "//section[@id='organized']/div") == ["The challenge 1 to decide on"]


def test_a_team_sees_who_sent_what_and_its_best_score_so_far(world):
    phase = world.phase(daily_quota=None)
    ann, bob, rival = (world.participant(phase, name) for name in ("ann", "bob", "rival"))
    bob.join_team_of(ann)
    sent = [
        person.submit(phase, data)
        for person, data in ((ann, 15), (bob, 12), (bob, "x"), (ann, 10), (bob, 14))
    ]
    rival.submit(phase, 11)
    world.work()
    Submission.objects.filter(pk=sent[3]).update(sanction="hidden")

    team = "/challenges/c/team/"
    assert texts(ann, team, "//table[@id='sent']//td[1]") == ["bob", "ann", "bob", "bob", "ann"]
    assert texts(ann, team, "//table[@id='sent']//td[3]") == ["4.0000", "0.0000", "–", "2.0000", "5.0000"]
    assert texts(ann, team, "//section[@id='progress']//details//td[2]") == [
        "5.0000",
        "2.0000",
        "2.0000",
        "2.0000",
    ]
    assert texts(ann, team, "//aside/div[@class='row']/span[1]") == ["ann sent 2", "bob sent 3"]
