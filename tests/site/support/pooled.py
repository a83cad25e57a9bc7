"""Small contests with pooled metrics, in the toy kinds `screening` and `volumes`."""

import json

import numpy as np
from sklearn.metrics import roc_auc_score

# Two scans of each of 40 patients. Site x has 15 patients, and site y 25. Every first scan is positive.
IDS = [f"scan{number:02}" for number in range(80)]
POSITIVE = np.arange(80) % 2 == 0
SITES = np.where(np.arange(80) < 30, "x", "y")
_NOISE = np.random.default_rng(0).normal(size=(3, 80))
SCORES = {
    "ann": (_NOISE[0] + 2.0 * POSITIVE).round(3),
    "bob": (_NOISE[1] + 1.6 * POSITIVE).round(3),
    "cy": (_NOISE[2] - 0.5 * POSITIVE).round(3),
}


def cases(**entries):
    return {"cases.json": json.dumps(entries).encode()}


def auroc(name, where=slice(None)):
    return roc_auc_score(POSITIVE[where], SCORES[name][where])


def result_for(person, submission):
    return person.api.get(f"/api/v1/submissions/{submission}/result").json()


def send_scores(person, phase, scores):
    return person.submit(phase, cases(**dict(zip(IDS, scores.tolist(), strict=True))))


def screening(world, *names, sites=SITES, splits=None, **fields):
    truth = {
        id_: {"positive": bool(POSITIVE[n]), "patient": f"patient{n // 2:02}", "site": str(sites[n])}
        for n, id_ in enumerate(IDS)
    }
    files = cases(**truth) | ({"splits.csv": splits} if splits else {})
    phase = world.phase(files, kind="screening", **{"feedback": "cases", "rivals_cases": True} | fields)
    people = [world.participant(phase, name) for name in names or SCORES]
    for person in people:
        person.sent = send_scores(person, phase, SCORES[person.user.username])
    world.work()
    return phase, *people


def volumes(world, truth, predictions, **fields):
    phase = world.phase(cases(**truth), kind="volumes", **fields)
    people = [world.participant(phase, name) for name in predictions]
    for person, predicted in zip(people, predictions.values(), strict=True):
        person.sent = person.submit(phase, cases(**predicted))
    world.work()
    return phase, *people
