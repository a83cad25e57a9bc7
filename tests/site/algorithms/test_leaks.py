"""An algorithm writes its hidden inputs wherever it can. None of that may reach its team, by any route."""

import json
import re
from collections import defaultdict

import pytest

from challenge.domain.challenges import reveals
from challenge.models import AlgorithmRun, Evaluation, Phase
from tests.evaluation.algorithms.phases import label_map
from tests.site.access.test_every_route import addresses, all_of, client_of, routes
from tests.site.support.algorithms import algorithm_phase, image
from tests.site.support.world import close
from tests.support.tiers import needs

CASES = ("ex", "a", "b", "c", "d", "e")
SPLITS = b"id,split\na,public\nb,public\nc,public\nd,private\ne,private\n"
# The example is public. On the hidden cases, the algorithm succeeds for a and d, crashes for b and e, and
# writes something invalid for c.
TELL_ALL = """
secret=$(cat /input/*.txt); case=$(basename /input/*.txt .txt)
echo "$secret"; echo "$secret" >&2
[ $case = ex ] || echo "$secret" > "/output/$secret.md"
ANSWER
case $case in
  b|e) exit 197;;
  c) rm /output/*; echo "$secret,$secret" > /output/$secret.csv; echo $secret > /output/c.nii.gz;;
esac
"""


def vqa():
    questions = [
        {"id": f"{case}-q1", "scan": case, "question": f"Is it QUESTION-{case}?", "answer": "yes"}
        for case in CASES
    ]
    answer = 'echo id,answer > /output/a.csv; echo "$case-q1,$secret" >> /output/a.csv'
    return {"questions.json": json.dumps(questions).encode()}, answer, {}


def segmentation():
    truth = {f"{case}.nii.gz": label_map(4) for case in CASES}
    return truth, "cp /map.nii.gz /output/$case.nii.gz", {"map.nii.gz": label_map(2)}


def everything_shown_to(person, phase, submission):
    values = defaultdict(lambda: [1]) | {
        "challenge": ["c"],
        "task": [phase.task.slug],
        "phase": [phase.pk],
        "protocol": [phase.protocol_id],
        "team": [submission.team_id],
        "submission": [submission.pk],
        "id": [submission.pk],
        "run": list(AlgorithmRun.objects.values_list("pk", flat=True)),
        "name": list(submission.active_evaluation().artifacts.values_list("name", flat=True)) or ["none"],
        "layer": ["scan", "truth", "prediction"],
        "extension": ["csv", "json"],
    }
    client, texts = client_of(person), []
    for _, pattern in routes():
        if re.match("admin|account|client|api/v1/openapi", pattern):
            continue
        for url in addresses(pattern, values):
            for query in ("", "?split=private") if re.search("submissions|compare|cases", url) else ("",):
                response = client.get(url + query + ("&" if query else "?") + "case=a")
                assert response.status_code < 500, url
                texts.append(all_of(response))
    return " ".join(texts)


@pytest.mark.parametrize("kind", [vqa, pytest.param(segmentation, marks=pytest.mark.long)])
def test_a_team_gets_nothing_that_its_algorithm_wrote_on_hidden_cases(world, mailoutbox, kind):
    needs("a walk of every route")
    truth, answer, files = kind()
    hidden = {f"{case}.txt": f"HIDDEN-{case}".encode() for case in CASES} | {"ex.txt": b"EXAMPLE-TEXT"}
    phase = algorithm_phase(
        world, truth | {"splits.csv": SPLITS}, hidden, kind=kind.__name__, feedback="full"
    )
    Phase.objects.update(rivals_cases=True, scans_public=True, shows_costs=True)
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, image(TELL_ALL.replace("ANSWER", answer), files=files), "image.tar")
    world.work()
    evaluation = Evaluation.objects.get()
    assert (evaluation.status, evaluation.failures) == ("scored", {"public": "failed", "private": "failed"})

    secrets = re.compile(r"(?i)hidden-[a-e]|QUESTION-[a-e]\b|(?:status|>)\W{0,3}197\b")
    for _ in ("before the reveal", "after it"):
        shown = everything_shown_to(ann, phase, evaluation.submission)
        assert secrets.findall(shown + " ".join(mail.subject + mail.body for mail in mailoutbox)) == []
        assert ("EXAMPLE-TEXT" in shown, "data:image/jpeg" in shown) == (True, False)
        if not Phase.objects.get().revealed_at:
            close(phase)
            reveals.force(phase, reason="It is time.", by=olga.user)
            world.work()
    to_organizers = everything_shown_to(olga, phase, evaluation.submission)
    assert {f"HIDDEN-{case}" for case in "abcde"} <= set(secrets.findall(to_organizers))


@pytest.mark.slow
def test_small_subgroups_stay_withheld_after_an_algorithm_without_a_private_score(world):
    truth, *_ = vqa()
    questions = json.loads(truth["questions.json"])
    for question in questions:
        question["scope"] = "rare" if question["scan"] == "e" else "usual"
    truth = {"questions.json": json.dumps(questions).encode(), "splits.csv": SPLITS}
    hidden = {f"{case}.txt": case.encode() for case in CASES}
    phase = algorithm_phase(world, truth, hidden, kind="vqa", algorithm={"batch_size": 5})
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    script = "(echo id,answer; for f in /input/*.txt; do echo $(cat $f)-q1,yes; done) > /output/a.csv"
    ann.submit(phase, image(f"[ -e /input/e.txt ] && exit 1\n{script}"), "image.tar")
    world.work()
    sent = bob.submit(phase, image(script), "image.tar")
    world.work()
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    url = f"/submissions/{sent}/result.json?split=private"
    assert "rare" in olga.browser.get(url).json()["groups"]["scope"]
    assert (bob.browser.get(url).json()["metrics"]["accuracy"], bob.browser.get(url).json()["groups"]) == (
        1,
        {},
    )
