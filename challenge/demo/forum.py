"""Start a few topics in the forum of the example challenge `amos`."""

from django.db import transaction

from challenge.domain.forum import moderating, posting
from challenge.models import Challenge, User


@transaction.atomic
def start_topics(challenge: Challenge, *, organizer: User) -> None:
    """Post an announcement and three questions of simulated teams, unless the forum has topics already."""
    if challenge.topics.exists():
        return
    simulated = User.objects.filter(memberships__challenge=challenge, password="!").order_by("pk")
    first, second, third = simulated[:3]
    posting.announce(
        challenge,
        title="Welcome to the demo",
        text="Ask in the forum if anything is unclear. Like the teams, these posts are simulated.",
        by=organizer,
    )

    missing = posting.start_topic(
        challenge,
        title="What if my model misses an organ?",
        text="On one scan we predict no voxel of one organ. Is that organ skipped?",
        by=first,
    )
    posting.reply(missing, text="We wondered too, since NSD needs two surfaces.", by=second)
    answer = posting.reply(
        missing,
        text="No. With $P = \\emptyset$ and an organ in the ground truth, both its Dice and its NSD are 0.",
        by=organizer,
    )
    posting.mark_answer(answer, by=organizer)
    moderating.pin(missing, by=organizer)

    checking = posting.start_topic(
        challenge,
        title="Can I check a file without using a submission?",
        text="We would rather not lose one of the day's submissions to a wrong file name.",
        by=second,
    )
    answer = posting.reply(
        checking,
        text="An invalid file costs no quota, and `medalist check` finds its faults before you send it.",
        by=third,
    )
    posting.mark_answer(answer, by=second)

    posting.start_topic(
        challenge,
        title="May we pretrain on public CT scans?",
        text="The rules do not mention other data. Log in as the organizer to answer this one.",
        by=third,
    )
