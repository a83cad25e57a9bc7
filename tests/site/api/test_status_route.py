"""A submission's status is what its Result says, and is answered without reading the Result."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.domain.leaderboards import subgroups
from challenge.models import Phase, SplitResult
from tests.site.support.world import api

# Three questions of two types, so that a mean over the types would give the lone question's score away.
QUESTIONS = "id,question,A,B,answer,type\nq1,Which?,x,y,A,big\nq2,Which?,x,y,B,big\nq3,Which?,x,y,B,small\n"
ANSWERS = "id,answer\nq1,A\nq2,A\nq3,neither of them\n"


@pytest.fixture
def scored(world):
    phase = world.phase({"questions.csv": QUESTIONS.encode()}, kind="vqa")
    ann = world.participant(phase)
    sent = ann.submit(phase, ANSWERS, "run.csv")
    world.work()
    return phase, ann, sent


@pytest.mark.long
def test_status_has_the_results_metrics_and_problems_at_every_feedback_level(scored):
    _, ann, sent = scored
    problems = {}
    for feedback in ("summary", "cases", "full"):
        Phase.objects.update(feedback=feedback)
        status, result = ann.run(sent), ann.api.get(f"/api/v1/submissions/{sent}/result").json()
        assert list(status["metrics"].items()) == list(result["metrics"].items())
        assert status["metrics"]["accuracy"] == 1 / 3
        assert all(problem in status["problems"] for problem in result["problems"])
        problems[feedback] = len(result["problems"])
    assert (problems["summary"], problems["cases"] > 0) == (0, True)
    Phase.objects.update(feedback="none")
    assert ann.run(sent)["metrics"] is None


def test_status_and_the_pages_that_poll_read_no_result(scored):
    phase, ann, sent = scored
    waiting = ann.submit(phase, ANSWERS + "\n", "run.csv")
    subgroups._withheld_in.cache_clear()  # As in a web process that has just started.
    with CaptureQueriesContext(connection) as queries:
        assert ann.run(sent)["status"] == "scored"
        assert len(ann.api.get(f"{api(phase)}/submissions").json()["submissions"]) == 2
        for url in (f"/submissions/{waiting}/", phase.get_absolute_url()):
            assert "hx-trigger" in ann.page(url)
    assert [query["sql"] for query in queries if '"challenge_splitresult"."document"' in query["sql"]] == []


def test_a_result_that_the_upgrade_finds_damaged_unhides_nothing_for_other_teams(world, scored):
    phase, _, anns = scored
    bob = world.participant(phase, "bob")
    bobs = bob.submit(phase, ANSWERS, "run.csv")
    world.work()
    SplitResult.objects.filter(evaluation__submission=anns).update(document="{", case_classes="[]")
    import_module("challenge.migrations.0006_fill_teams_results_and_names").summarize_results(apps, None)
    subgroups._withheld_in.cache_clear()
    assert bob.run(bobs)["metrics"]["scope_mean"] is None
