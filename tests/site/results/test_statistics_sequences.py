"""After any sequence of changes, the stored statistics are those that the Results' documents give."""

import json
import math
import random

import pytest
from django.core.files.base import ContentFile
from django.db import transaction

from challenge.domain.common import locks
from challenge.domain.leaderboards import statistics
from challenge.domain.protocols import ground_truth_uploads, rescoring
from challenge.domain.submissions import moderation, team_actions
from challenge.domain.submissions.moderation import Decision
from challenge.models import ResultSection, Submission, User
from evaluation.ranking import significance, standings
from tests.site.support.sheets import places, regions
from tests.site.support.world import quiz
from tests.support.files import zipped

CASES = [f"case{number}" for number in range(24)]


class Game:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.phase = world.phase(self.new_truth(), kind="sheet", daily_quota=None, feedback="full")
        self.people = [world.participant(self.phase, name) for name in ("ann", "bob", "cy")]
        self.organizer = world.organizer(self.phase).user
        User.objects.update(wants_mail=False)
        self.sent, self.hidden = (
            {},
            set(),
        )  # By a submission's id, its team and its two regions' Dice by case.

    def new_truth(self):
        """Each ground truth has other cases, and other subgroups."""
        self.centres = {
            case: self.random.choice(["north", "south"]) for case in self.random.sample(CASES, 22)
        }
        return quiz(**self.centres)

    def send(self):
        person = self.random.choice(self.people)
        dice = {case: (self.random.random(), self.random.randrange(3) / 2) for case in CASES}
        answers = json.dumps({case: {"dice": regions(*pair)} for case, pair in dice.items()})
        return person, person.submit(self.phase, answers, "answers.json"), dice

    def submit(self):
        person, id_, dice = self.send()
        self.sent[id_] = person.team.name, dice

    def withdraw(self):
        person, id_, _ = self.send()
        team_actions.cancel(Submission.objects.get(pk=id_), by=person.user)

    def hide_or_restore(self):
        id_ = self.random.choice(list(self.sent))
        decision = Decision.RESTORE if id_ in self.hidden else Decision.HIDE
        moderation.decide_submission(
            Submission.objects.get(pk=id_), decision, reason="So.", by=self.organizer
        )
        self.hidden ^= {id_}

    def rescore(self):
        content = ContentFile(zipped(self.new_truth()), "truth.zip")
        ground_truth_uploads.upload_ground_truth(
            phase=self.phase, by=self.organizer, content=content, settings={}, reason="So."
        )
        self.world.work()
        rescoring.switch(rescoring.under_way(self.phase), by=self.organizer)
        self.phase.refresh_from_db()

    def stored(self):
        rows = self.phase.protocol.statistics.order_by("board", "pk")
        return list(rows.values_list("board", "cut", "wanted", "standings", "analysis"))

    def from_documents(self):
        with transaction.atomic():
            ResultSection.objects.all().delete()
            standings._compact_draw.cache_clear()
            significance._observed_for_all_pairs.cache_clear()
            boards = set(self.phase.protocol.statistics.values_list("board", "metric"))
            statistics.mark_outdated(locks.lock_phase(self.phase), boards)
            self.world.work()
            computed = self.stored()
            transaction.set_rollback(True)
        return computed

    def expected_on_kidneys(self):
        """Each team's rank and mean Dice on the kidneys, in its best submission."""
        best = {}
        for id_, (team, dice) in self.sent.items():
            if id_ not in self.hidden:
                pairs = [dice[case] for case in self.centres]
                scores = sum(map(sum, pairs)), math.fsum(kidney for kidney, _ in pairs) / len(pairs)
                best[team] = max(best.get(team, scores), scores)
        means = {team: kidneys for team, (_, kidneys) in best.items()}
        return {team: (1 + sum(other > own for other in means.values()), own) for team, own in means.items()}


def play(world, seed, rounds):
    game = Game(world, seed)
    steps = [game.submit, game.submit, game.withdraw, game.hide_or_restore, game.rescore] * rounds
    game.random.shuffle(steps)
    for step in (game.submit, *steps):
        step()
        world.work()
        assert game.stored() == game.from_documents()
        if expected := game.expected_on_kidneys():
            assert places(game.phase, "only=part:kidney") == expected


def test_the_statistics_do_not_depend_on_what_came_before(world):
    play(world, 0, rounds=1)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 4))
def test_longer_sequences(world, seed):
    play(world, seed, rounds=5)
