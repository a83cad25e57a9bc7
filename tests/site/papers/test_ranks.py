"""A team without its required paper has no final rank, and affects nobody else's."""

import json

import numpy as np
import pytest
from django.contrib.auth.models import AnonymousUser
from django.test import Client

from challenge.domain.access.visibility import leaders
from challenge.domain.analysis import overall
from challenge.domain.challenges import reveals, setup
from challenge.domain.leaderboards import ranking_schemes, statistics
from challenge.domain.operations.integrity import verifying
from challenge.domain.papers import decisions
from challenge.domain.participants import prizes
from challenge.domain.protocols.rank_previews import Scenario
from challenge.models import BoardEntry, Challenge, Paper, Phase, Protocol, Scheme, Team
from tests.site.support import forms, pooled, sheets
from tests.site.support.contest import table, words
from tests.site.support.papers import in_this_process, send  # noqa: F401
from tests.site.support.world import MANAGE, api, references

CENTRES = ["x"] * 12 + ["y"] * 12
_RANDOM = np.random.default_rng(0)


def scores(level):
    def regions():
        return sheets.regions(*_RANDOM.uniform(level - 0.15, level + 0.15, 2).round(3).tolist())

    return [{"dice": regions(), "nsd": regions()} for _ in CENTRES]


SCORES = {"A": scores(0.72), "B": scores(0.7), "C": scores(0.5)}
LATE = scores(0.8)  # It would lead.
LATE[0]["dice"] = sheets.regions(0.0, 0.0)  # It would also change the ranks within a case unevenly.
PLAIN = {"part_columns": ["dice"]}
BY_PART = {"scheme": Scheme.MEAN_RANK, "combined_metrics": ["nsd"], "rank_within": "part", "part_columns": []}
OTHERS = [
    *({"scheme": scheme} for scheme in Scheme.values[1:]),
    {"combined_metrics": ["nsd"], "metric_weights": {"nsd": 2}, "tie_breaks": ["dice:tumour"]},
    {"rank_within": "centre"},
    BY_PART | {"combine_per_case": True},
    {"scheme": Scheme.TEST, "holm": True},
    {"ranks_methods": True},
    {"private": True},
]


def give_papers(phase):
    for team in Team.objects.all():
        Paper.objects.create(phase=phase, team=team, pages=1, sent_at=phase.opens_at)


def reveal(world, phase, organizer):
    reveals.force(phase, reason="The end.", by=organizer.user)
    world.work()
    phase.refresh_from_db()


def everything_ranked(phase, organizer):
    """All that the site says of the ranked teams, apart from the rows of a team called Late."""
    task, visitor = phase.task.get_absolute_url(), Client()
    whole = visitor.get(f"{api(phase)}/leaderboard").json()
    found = {}
    for only in ("", *whole["cuts"]):
        answer = visitor.get(f"{api(phase)}/leaderboard?only={only}").json()
        found["API", only] = answer | {"without_paper": None}
        found["CSV", only] = [
            row for row in table(visitor.get(f"{task}board.csv?only={only}")) if row["rank"]
        ]
    first, second = (entry["submission"] for entry in whole["entries"][:2])
    latex = visitor.get(f"{task}board.tex").text.splitlines()
    snapshot = json.loads(phase.snapshots.last().document)
    page, report = visitor.get(task), organizer.browser.get(f"{MANAGE}report.html")
    challenger = organizer.browser.get(f"{task}cases.csv?layout=challenger")
    board_type = "private" if phase.private else "public"
    return (
        found
        | {
            "page": [row for row in sheets.shown_rows(page) if "Late" not in row[1]],
            "verdict": words(page.text.partition('class="verdict">')[2].partition("</p>")[0]),
            "report": [row for row in sheets.shown_rows(report) if "Late" not in row[1]],
            "JSON": visitor.get(f"{task}board.json").json() | {"without_paper": None},
            "LaTeX": [line for line in latex if " & " in line and "Late" not in line],
            "snapshot": snapshot | {"without_paper": None},
            "charts": statistics.load_chart_data(phase.protocol, board_type, ""),
            "chart": visitor.get(f"{task}analysis/").text.partition('id="charts"')[2].count("Late"),
            "comparison": forms.words(
                organizer.browser.get(f"{task}compare/?a={first}&b={second}")
            ).rpartition("Difference")[1:],
            "challengeR": challenger.getvalue()
            if challenger.streaming
            else None,  # A pooled metric has no cases.
            "leaders": leaders.of_phases([phase])[phase],
            "overall": overall.of(AnonymousUser(), [phase]).lines,
            "preview": Scenario(phase, phase.protocol).ranks[board_type],
            "submission": forms.words(organizer.browser.get(f"/submissions/{first}/")).partition("Rank")[2][
                :12
            ],
        }
    )


def assert_late_team_changes_nothing(world, phase, submit):
    """Compare a leaderboard from before the team existed with the same one after it has entered."""
    olga = world.organizer(phase)
    give_papers(phase)
    reveal(world, phase, olga)
    expected = everything_ranked(phase, olga)
    assert all(
        expected[name] for name in ("page", "verdict", "report", "LaTeX", "charts", "overall", "preview")
    )
    assert (expected["comparison"][0], expected["submission"].split()[0]) == ("Difference", "1st")

    Phase.objects.update(revealed_at=None)
    phase.refresh_from_db()
    late = world.participant(phase, "Late")
    submit(late)
    world.work()
    with_late = olga.api.get(f"{api(phase)}/leaderboard").json()
    assert with_late["entries"][0]["team"]["name"] == "Late"
    reveal(world, phase, olga)
    assert everything_ranked(phase, olga) == expected
    assert verifying.verify().faults == []
    return late, olga


@pytest.mark.slow
@pytest.mark.commits
@pytest.mark.parametrize(
    "ranking", [PLAIN, *(pytest.param(each, marks=pytest.mark.long) for each in (BY_PART, *OTHERS))], ids=str
)
def test_others_are_ranked_as_on_a_leaderboard_that_never_had_the_team(world, ranking):
    phase = sheets.contest(world, SCORES, centres=CENTRES, paper="required", **ranking)
    answers = json.dumps({f"case{number:02}": each for number, each in enumerate(LATE)})
    assert_late_team_changes_nothing(world, phase, lambda late: late.submit(phase, answers, "answers.json"))

    dice = np.array([[case["dice"]["kidney"], case["dice"]["tumour"]] for case in LATE])
    for only, mean in (("", dice.mean()), ("centre:y", dice[12:].mean()), ("part:tumour", dice[:, 1].mean())):
        [listed] = sheets.leaderboard(phase, f"only={only}")["without_paper"]
        assert (listed["team"]["name"], listed["standing"]) == ("Late", None)
        assert listed["metrics"]["dice"] == pytest.approx(mean)
    if ranking_schemes.of(phase, phase.protocol).part_columns:
        expected = dict(zip(("dice:kidney", "dice:tumour"), dice.mean(axis=0), strict=True))
        assert sheets.leaderboard(phase)["without_paper"][0]["part_metrics"] == pytest.approx(expected)


@pytest.mark.long
@pytest.mark.commits
def test_pooled_metric_is_ranked_without_the_team_too(world):
    phase, *_ = pooled.screening(world, "bob", "cy", paper="required")
    assert_late_team_changes_nothing(
        world, phase, lambda late: pooled.send_scores(late, phase, pooled.SCORES["ann"])
    )
    [listed] = sheets.leaderboard(phase, "only=site:y")["without_paper"]
    assert listed["metrics"]["auroc"] == pytest.approx(pooled.auroc("ann", pooled.SITES == "y"))


@pytest.mark.long
def test_metric_with_its_own_leaderboard_ranks_only_teams_with_a_paper(world, monkeypatch):
    phase = sheets.contest(world, sheets.AUTOPET, paper="required")
    metrics = [each.model_copy(update={"own_board": each.name == "fpv"}) for each in phase.protocol.metrics]
    monkeypatch.setattr(Protocol, "metrics", metrics)
    give_papers(phase)
    Paper.objects.filter(team__name="C").delete()
    reveal(world, phase, world.organizer(phase))
    assert sheets.places(phase, "by=fpv") == {"B": (1, 2), "A": (2, 3)}
    assert [each["metrics"]["fpv"] for each in sheets.leaderboard(phase, "by=fpv")["without_paper"]] == [1]


@pytest.mark.slow
@pytest.mark.commits
def test_rank_comes_with_the_paper_and_goes_with_its_rejection(world):
    """The private references are at 20, so Ann has the best final score."""
    phase = world.phase(references(10, 20), paper="required")
    Challenge.objects.update(overall_board=True)
    olga, task, visitor = world.organizer(phase), phase.get_absolute_url(), Client()
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    for person, guess in ((ann, 19), (bob, 17), (cy, 12)):
        person.submit(phase, guess)
    send(bob, phase)
    send(cy, phase)
    world.work()
    reveal(world, phase, olga)

    assert world.board(phase) == [(1, "bob", 3), (2, "cy", 8)]
    assert world.board(phase, split="public") == [(1, "cy", 2), (2, "bob", 7), (3, "ann", 9)]
    first = phase.snapshots.get()
    unranked = ["–", "ann No rank without its method paper", "1.0000"]
    for url in (task, f"{task}&sort=-gap", first.get_absolute_url()):
        assert sheets.shown_rows(visitor.get(url))[2][:3] == unranked
    last_line = table(visitor.get(f"{phase.task.get_absolute_url()}board.csv"))[2]
    assert [last_line[name] for name in ("rank", "team", "gap", "without_paper")] == [
        "",
        "ann",
        "1.0",
        "True",
    ]
    assert " & ann, no method paper & 1.0000" in visitor.get(f"{phase.task.get_absolute_url()}board.tex").text
    assert "No rank without a method paper: ann." in visitor.get("/challenges/c/overall/").text
    assert "your team is listed without a final rank" in ann.page(task)

    assert send(ann, phase) is None
    assert world.board(phase) == [(1, "ann", 1), (2, "bob", 3), (3, "cy", 8)]
    world.work()
    assert send(ann, phase, name="better.pdf") is None
    decisions.reject(phase, bob.team, reason="A private reason.", by=olga.user)
    world.work()
    assert world.board(phase) == [(1, "ann", 1), (2, "cy", 8)]
    versions = [json.loads(each.document) for each in phase.snapshots.all()]
    assert [[entry["metrics"]["gap"] for entry in each["entries"]] for each in versions] == [
        [3, 8],
        [1, 3, 8],
        [1, 8],
    ]
    assert phase.snapshots.first().document == first.document
    history = forms.words(visitor.get(f"{phase.task.get_absolute_url()}history/"))
    assert "1 team had not sent the required method paper by the reveal" in history
    assert history.count("The method paper of the team ann arrived, and the team got its final rank.") == 1
    assert "rejected the method paper of the team bob, which lost its final rank." in history
    assert "private reason" not in history

    BoardEntry.objects.filter(board="no-paper").update(board="private")
    assert "private leaderboard" in verifying.verify().faults[0].message
    setup.save(phase, {"paper": "optional"}, by=olga.user)
    assert world.board(phase) == [(1, "ann", 1), (2, "bob", 3), (3, "cy", 8)]


@pytest.mark.long
def test_leaderboard_on_which_nobody_has_a_paper_lists_everyone_page_by_page(world, monkeypatch):
    monkeypatch.setattr("challenge.api.pagination.PAGE", 2)
    phase = sheets.contest(world, sheets.AUTOPET, paper="required", scheme=Scheme.MEAN_RANK)
    olga = world.organizer(phase)
    reveal(world, phase, olga)

    def pages():
        answers = [sheets.leaderboard(phase, f"page={page}") for page in (1, 2)]
        keys = ("entries", "without_paper")
        return [
            "/".join("".join(entry["team"]["name"] for entry in each[key]) for key in keys)
            for each in answers
        ]

    assert pages() == ["/AB", "/C"]
    assert [row[0] for row in sheets.shown_rows(Client().get(sheets.TASK))] == ["–"] * 3
    assert len(sheets.shown_rows(Client().get(phase.snapshots.get().get_absolute_url()))) == 3
    assert Client().get(f"{sheets.TASK}analysis/").status_code == 200
    Paper.objects.create(phase=phase, team=Team.objects.get(name="B"), pages=1, sent_at=phase.opens_at)
    setup.save(phase, {"title": "Recomputed"}, by=None)
    assert pages() == ["B/A", "/C"]


@pytest.mark.long
def test_team_without_one_tasks_paper_counts_as_last_there_in_the_overall_ranking(world):
    gap = world.phase(paper="required")
    sheet = sheets.contest(world, sheets.AUTOPET)
    Challenge.objects.update(overall_board=True)
    for name, guess in (("D", 10), ("E", 9)):
        person = world.participant(gap, name)
        person.submit(gap, guess)
        person.submit(sheet, json.dumps({"case00": {"dice": guess / 10}}), "answers.json")
    send(person, gap)
    world.work()
    reveal(world, gap, world.organizer(gap))
    assert sheets.shown_rows(Client().get("/challenges/c/overall/"))[:2] == [
        ["1", "E", "1.50", "1", "2"],
        ["2", "D", "3.00", "– no paper", "1"],
    ]


def test_team_that_is_not_for_a_prize_keeps_its_rank_and_is_marked_everywhere(world):
    phase = sheets.contest(world, sheets.AUTOPET)
    Challenge.objects.update(overall_board=True)
    reveal(world, phase, olga := world.organizer(phase))
    prizes.decide(Team.objects.get(name="A"), not_for_prize=True, reason="Our own lab.", by=olga.user)
    world.work()
    visitor = Client()
    old, new = (each.get_absolute_url() for each in phase.snapshots.all())
    for url in (sheets.TASK, new, "/challenges/c/overall/"):
        assert [row[:2] for row in sheets.shown_rows(visitor.get(url))[:2]] == [
            ["1", "A not for a prize"],
            ["2", "B"],
        ]
    assert "not for a prize" not in visitor.get(old).text
    assert "1 A not for a prize 0.8000 2 B 0.7000" in forms.words(visitor.get("/challenges/c/"))
    for document in (sheets.leaderboard(phase), visitor.get(f"{sheets.TASK}board.json").json()):
        assert [each["not_for_prize"] for each in document["entries"]] == [True, False, False]
    assert [row["not_for_prize"] for row in table(visitor.get(f"{sheets.TASK}board.csv"))] == [
        "True",
        "False",
        "False",
    ]
    assert "1 & A, not for a prize & 0.8000" in visitor.get(f"{sheets.TASK}board.tex").text
