"""The first release dissolves a team and stores Results and names, and then this code opens them."""

import pytest

from tests.support.backup_site import medalist, wait_for_jobs
from tests.support.running_site import RunningSite
from tests.system.operations.test_upgrade import old_code, run_inside  # noqa: F401

OVERRIDE = "\N{RIGHT-TO-LEFT OVERRIDE}"
RANK_METHODS = """
from challenge.models import Phase
Phase.objects.update(ranks_methods=True, feedback="cases")
"""
JOIN = """
from challenge.domain import teams
from challenge.models import Team, User
teams.move(User.objects.get(username="team0"), to=Team.objects.get(name="ann"))
"""
QUESTIONS = "id,question,A,B,answer,type\nq1,Which?,x,y,A,big\nq2,Which?,x,y,B,big\nq3,Which?,x,y,B,small\n"


@pytest.mark.long
def test_dissolved_teams_submissions_open_again_and_statuses_and_names_carry_over(tmp_path, old_code):  # noqa: F811
    (truth := tmp_path / "questions.csv").write_text(QUESTIONS)

    def send(site, answers, method, token=None):
        rows = "".join(f"q{number},{answer}\n" for number, answer in enumerate(answers, 1))
        form = {"files": {"file": ("run.csv", f"id,answer\n{rows}")}, "data": {"method": method}}
        return (
            f"/api/v1/submissions/{site.request('POST', f'{task}/submissions', token, **form).json()['id']}"
        )

    def rows(site):
        entries = site.get(f"{task}/leaderboard").json()["entries"]
        return [(each["team"]["name"], each["method"], each["metrics"]["accuracy"]) for each in entries]

    with RunningSite(tmp_path, code=old_code, PYTHONPATH=str(old_code)) as old:
        task = old.start().add_task("vqa", truth)
        [joiner] = old.django("add_teams", 1)
        run_inside(old, old_code, RANK_METHODS)
        with_problems = send(old, ["A", "A", "neither of them"], "Net")
        send(old, "ABA", f"N{OVERRIDE}et")
        left_behind = send(old, "ABB", "Mine", joiner)
        wait_for_jobs(old)
        run_inside(old, old_code, JOIN)
        wait_for_jobs(old)
        status = old.get(with_problems).json()
        assert old.request("GET", left_behind, joiner).status_code == 404
        assert rows(old) == [("ann", f"N{OVERRIDE}et", 2 / 3), ("ann", "Net", 1 / 3)]
    assert (status["metrics"]["accuracy"], len(status["problems"])) == (1 / 3, 1)

    with RunningSite(tmp_path) as new:
        new.token = old.token
        new.start("serve", "--no-workers")  # So that the stored Results are not replaced by a re-score.
        # The mean over two types would give the lone question of one of them away, so it is now withheld.
        withheld = {"metrics": {"accuracy": 1 / 3, "scope_mean": None}}
        assert new.get(with_problems).json() == status | withheld | {"algorithm": None}
        assert new.request("GET", left_behind, joiner).json()["metrics"]["accuracy"] == 1
        assert rows(new) == [("ann", "Net (2)", 2 / 3), ("ann", "Net", 1 / 3)]
        medalist(new, "verify")
        send(new, "ABB", "Mine", joiner)
        assert new.get(f"{task}/quota").json()["remaining"] == 5 - 3
