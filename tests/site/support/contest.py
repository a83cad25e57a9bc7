"""A small contest with known per-case scores, and helpers that read its leaderboard."""

import csv
import html
import io
import json
import re

import numpy as np
from django.test import Client
from scipy import stats

from tests.site.support.world import api, quiz
from tests.support.files import nifti

TASK = "/challenges/c/tasks/quiz/"
CASES = [f"q{n:02}" for n in range(24)]
# An answer's length is its score. Ann leads by two huge cases, though Bob is better in the other 22.
LENGTHS = {
    "ann": [900, 900, *[50] * 22],
    "bob": [60 + n % 3 for n in range(24)],
    "cy": [50 + (-1) ** n * n for n in range(24)],
    "di": [10] * 24,
}
NASTY = '=1+1 <b>&"x" \\input{a} 50% #_'


def enter(world, phase, name, lengths, team=None):
    person = world.participant(phase, name, team)
    answers = {case: "x" * length for case, length in zip(CASES, lengths, strict=True)}
    person.sent = person.submit(phase, json.dumps(answers), "answers.json")
    return person


def contest(world, *names, **fields):
    fields = {"feedback": "cases", "rivals_cases": True} | fields
    phase = world.phase(
        quiz(**dict.fromkeys(CASES, "x" * 10)), kind="quiz", primary_metric="length", **fields
    )
    people = [enter(world, phase, name, LENGTHS[name]) for name in names or LENGTHS]
    world.work()
    return phase, *people


def standings(phase, query=""):
    answer = Client().get(f"{api(phase)}/leaderboard?{query}").json()
    return {entry["team"]["name"]: entry["standing"] for entry in answer["entries"]}


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


def table(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def paired_t(one, other, pairs):
    return stats.ttest_rel(one, other).confidence_interval(1 - 0.05 / pairs)


def organs(liver, spleen):
    """Of ten voxels each, so many are marked: Dice is 2n / (10 + n)."""
    voxels = np.zeros((10, 2, 2), np.uint8)
    voxels[:liver, 0, 0], voxels[:spleen, 1, 1] = 6, 1
    return nifti(voxels)
