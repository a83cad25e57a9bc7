"""Set up leaderboards with any scores, through the toy kind whose submissions state their own."""

import json

import lxml.html
from django.test import Client

from tests.site.support.world import MANAGE, api, quiz

TASK = "/challenges/c/tasks/sheet/"


def regions(kidney, tumour):
    return {"kidney": kidney, "tumour": tumour}


# Each team's scores on its only case. The means over the regions are (.85, .70) for A, and (.83, .80) for B.
KITS = {
    "A": [{"dice": regions(1.0, 0.70), "nsd": regions(0.70, 0.70)}],
    "B": [{"dice": regions(0.91, 0.75), "nsd": regions(0.80, 0.80)}],
}
AUTOPET = {
    "A": [{"dice": 0.8, "fpv": 3, "fnv": 3}],
    "B": [{"dice": 0.7, "fpv": 2, "fnv": 2}],
    "C": [{"dice": 0.6, "fpv": 1, "fnv": 4}],
}


def contest(world, scores, *, centres=None, settings=None, **fields):
    """Make a phase in which each team has submitted its list of scores, one item for each case."""
    centres = centres or ["x"] * len(next(iter(scores.values())))
    cases = [f"case{number:02}" for number in range(len(centres))]
    phase = world.phase(
        quiz(**dict(zip(cases, centres, strict=True))), kind="sheet", settings=settings, **fields
    )
    for team, own in scores.items():
        answers = json.dumps(dict(zip(cases, own, strict=True)))
        world.participant(phase, team).submit(phase, answers, "answers.json")
    world.work()
    return phase


def ranking_page(phase):
    return f"{MANAGE}phases/{phase.pk}/ranking/"


def choose(world, organizer, phase, **typed):
    organizer.press(organizer.press(ranking_page(phase), "Preview", **typed), "Rank it this way")
    world.work()
    phase.refresh_from_db()


def leaderboard(phase, query=""):
    return Client().get(f"{api(phase)}/leaderboard?{query}").json()


def places(phase, query=""):
    """Each team's rank and score under the phase's ranking."""
    entries = leaderboard(phase, query)["entries"]
    return {each["team"]["name"]: (each["standing"]["rank"], each["standing"]["score"]) for each in entries}


def shown_rows(response, part="tbody"):
    """The text of each cell of the leaderboard on a page."""
    rows = lxml.html.fromstring(response.text).xpath(f"//table[contains(@class, 'leaderboard')]/{part}/tr")
    return [[" ".join(" ".join(cell.itertext()).split()) for cell in row] for row in rows]
