"""Random submitting, choosing, moderating, re-scoring and changing teams, against a model of its own."""

import random
from dataclasses import dataclass

import pytest
from django.core.files.base import ContentFile
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.challenges import setup
from challenge.domain.errors import Refused
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.participants import membership, quotas, teams
from challenge.domain.protocols import ground_truth_uploads, rescoring
from challenge.domain.submissions import moderation, submitting, team_actions
from challenge.domain.submissions.moderation import Decision
from challenge.models import Evaluation, Phase, Submission, User
from tests.site.support.world import references
from tests.support.files import zipped

QUOTA = 1_000


@dataclass
class Run:
    id: object
    team: str
    number: int | None  # None is invalid.
    sent: int
    frozen: bool
    uploader: str
    bearers: set[str]  # Everyone who has been in its team since.
    counts_for: set[str]  # The teams that any of them has been in since.
    off: bool = False


class Machine:
    def __init__(self, world, seed):
        self.world, self.random, self.clock = world, random.Random(seed), 0
        self.split = seed % 2 == 0  # Else the whole phase is private.
        self.phase = world.phase(
            self.files(3, 6), daily_quota=None, total_quota=QUOTA, private=not self.split
        )
        self.people = {name: world.participant(self.phase, name) for name in ("ann", "bob", "cy", "di")}
        self.teams = {name: person.team for name, person in self.people.items()}
        self.team_of, self.disqualified = {name: name for name in self.people}, set()
        self.by = world.organizer(self.phase).user
        User.objects.update(wants_mail=False)
        self.has_submitted = set()
        self.truth, self.coming, self.frozen = (3, 6), None, False
        self.runs, self.chosen, self.teams_off, self.truth_of = (
            {},
            {},
            set(),
            {self.phase.protocol_id: (3, 6)},
        )

    def files(self, public, private):
        return (
            references(public, private)
            if self.split
            else {"references.csv": f"id,value\na,{private}".encode()}
        )

    def members(self, team):
        return {name for name, own in self.team_of.items() if own == team}

    def runs_of(self, team):
        return [run for run in self.runs.values() if run.team == team]

    def acting_for(self, team):
        return self.people[min(self.members(team))].user

    def some_run(self):
        if not self.runs:
            raise Refused("no-run", "There is none yet.")
        run = self.random.choice(list(self.runs.values()))
        return run, Submission.objects.get(pk=run.id)

    def submit(self):
        name, number = self.random.choice(list(self.people)), self.random.choice([None, *range(10)])
        team, content = self.team_of[name], ContentFile(str(number).encode(), "run.txt")
        id_ = submitting.submit(phase=self.phase, by=self.people[name].user, content=content).submission.pk
        new = Run(id_, team, number, 0, self.frozen, name, self.members(team), {team})
        self.runs.setdefault(id_, new).sent = self.clock
        self.has_submitted.add(team)

    def join(self):
        name, host = self.random.sample(list(self.people), 2)
        former, team = self.team_of[name], self.team_of[host]
        if former == team:
            raise Refused("same-team", "They are in one team already.")
        merges, has_submitted = self.members(former) == {name}, former in self.has_submitted
        barred = self.teams_off if has_submitted else self.disqualified
        allowed = (merges or not has_submitted) and not barred & {former, team}
        try:
            membership.join(self.people[name].user, self.teams[team])
        except Refused:
            assert not allowed
            raise
        assert allowed
        self.team_of[name] = team
        if merges and has_submitted:
            self.has_submitted.add(team)
            self.chosen[team] = self.chosen.get(team) or self.chosen.get(former)
        for run in self.runs.values():
            if merges and run.team == former:
                run.team = team
            if name in run.bearers or (merges and former in run.counts_for):
                run.counts_for.add(team)
            if run.team == team:
                run.bearers |= self.members(team)

    def remove_member(self):
        name = self.random.choice(list(self.people))
        if len(self.members(former := self.team_of[name])) == 1:
            raise Refused("alone", "That would leave the team empty.")
        user, team = self.people[name].user, f"{name} {self.clock}"
        membership.remove(user, self.teams[former], reason="Because.", by=self.by)
        self.teams[team] = teams.create(challenge=self.phase.challenge, user=user, name=team)
        self.team_of[name] = team
        for run in self.runs.values():
            if name in run.bearers:
                run.counts_for.add(team)

    def finish(self):
        for _ in range(self.random.choice([1, 2, 5, 50])):
            if not self.world.runner.run_next():
                break

    def cancel(self):
        run, submission = self.some_run()
        team_actions.cancel(submission, by=self.acting_for(run.team))
        if self.chosen.get(run.team) == run.id:
            del self.chosen[run.team]
        del self.runs[run.id]

    def choose(self):
        (run, submission), chosen = self.some_run(), self.random.random() < 0.8
        team_actions.choose(submission, by=self.acting_for(run.team), chosen=chosen)
        if chosen or self.chosen.get(run.team) == run.id:
            self.chosen[run.team] = run.id if chosen else None

    def moderate_run(self):
        (run, submission), decision = self.some_run(), self.decision()
        moderation.decide_submission(submission, decision, reason="Because.", by=self.by)
        run.off = decision != Decision.RESTORE

    def moderate_team(self):
        team = self.random.choice(sorted(self.teams_off) or sorted(set(self.team_of.values())))
        decision = Decision.RESTORE if self.teams_off else self.decision()
        moderation.decide_team(self.teams[team], decision, reason="Because.", by=self.by)
        self.teams_off = set() if decision == Decision.RESTORE else {team}
        self.disqualified = {team} if decision == Decision.DISQUALIFY else set()

    def decision(self):
        return self.random.choice([Decision.HIDE, Decision.DISQUALIFY, Decision.RESTORE, Decision.RESTORE])

    def freeze(self):
        if not self.frozen and len(self.runs) > 5:
            setup.save(self.phase, {"frozen_at": timezone.now()}, by=self.by)
            self.frozen = True

    def rescore(self):
        if rescore := rescoring.under_way(self.phase):
            if self.random.random() < 0.1:
                return rescoring.cancel(rescore, by=self.by)
            rescoring.switch(rescore, by=self.by)
            self.truth = self.truth_of.setdefault(rescore.new_id, self.coming)
        elif len(self.truth_of) > 1 and self.random.random() < 0.4:
            earlier = self.phase.protocols.get(pk=self.random.choice(list(self.truth_of)))
            ground_truth_uploads.go_back(earlier, by=self.by, reason="Because.")
        else:
            truth = self.random.randrange(10), self.random.randrange(10)
            content = ContentFile(zipped(self.files(*truth)), "truth.zip")
            ground_truth_uploads.upload_ground_truth(
                phase=self.phase, by=self.by, content=content, settings={}, reason="Because."
            )
            self.coming = truth
        return None

    def expected(self):
        """Only which runs have finished is taken from the site."""
        done = Evaluation.objects.filter(protocol=self.phase.protocol_id).exclude(
            status__in=["queued", "running"]
        )
        done = set(done.values_list("submission", flat=True))
        public, private = self.truth
        found = {"public": [], "frozen": [], "private": []}
        for team in self.teams.keys() - self.teams_off:
            own = [r for r in self.runs_of(team) if r.id in done and r.number is not None and not r.off]
            by_public = sorted(own, key=lambda run: abs(run.number - public)) if self.split else []
            by_latest = sorted(own, key=lambda run: -run.sent)
            for board, order, value in (
                ("public", by_public, public),
                ("frozen", [run for run in by_public if self.frozen and not run.frozen], public),
                (
                    "private",
                    [run for run in own if run.id == self.chosen.get(team)] + by_public + by_latest,
                    private,
                ),
            ):
                found[board] += [
                    (abs(run.number - value), list(self.runs).index(run.id), run.id) for run in order[:1]
                ]
        return {
            board: [(1 + sum(other[0] < gap for other in rows), id_, gap) for gap, _, id_ in sorted(rows)]
            for board, rows in found.items()
        }

    def check_quota_and_access(self):
        """Only which uploads turned out to be free is taken from the site."""
        free = set(Submission.objects.filter(charge="free").values_list("pk", flat=True))
        for name, team in self.team_of.items():
            files = {
                run.number for run in self.runs.values() if team in run.counts_for and run.id not in free
            }
            assert quotas.quota(self.phase, self.teams[team], at=timezone.now()).remaining == QUOTA - len(
                files
            )
            readable = visibility.submissions(self.people[name].user).filter(cancelled=False)
            own = {run.id for run in self.runs.values() if run.team == team or run.uploader == name}
            assert set(readable.values_list("pk", flat=True)) == own

    def step(self):
        self.clock += 1
        acts = [self.submit, self.finish, self.rescore, self.choose, self.moderate_run]
        acts += [self.moderate_team, self.cancel, self.freeze, self.join, self.remove_member]
        [act] = self.random.choices(acts, [6, 6, 4, 3, 2, 1, 1, 0.5, 1, 1])
        try:
            act()
        except Refused:
            act = None
        self.phase = Phase.objects.get()
        stored = {
            board: [
                (r.rank, r.submission_id, r.metrics["gap"])
                for r in Rows(self.phase, self.phase.protocol, board)
            ]
            for board in ("public", "frozen", "private")
        }
        assert stored == self.expected(), f"step {self.clock}, {act}"
        if act in (self.join, self.remove_member) or self.clock % 25 == 0:
            self.check_quota_and_access()
        return act and act.__name__


def play(world, seed, steps):
    machine = Machine(world, seed)
    done = {machine.step() for _ in range(steps)}
    assert done >= {"submit", "finish", "choose", "moderate_run", "rescore", "join", "remove_member"}
    assert machine.phase.rescores.filter(state="switched").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1))
def test_stored_leaderboards_equal_leaderboards_computed_from_scratch(world, seed):
    play(world, seed, 150)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 10))
def test_many_more_games(world, seed):
    play(world, seed, 250)
