"""A participant tries to get at the ground truth of a phase that has the default settings."""

import json
import re

import numpy as np
import pytest
from django.test import Client

from challenge.domain.challenges import reveals, setup
from challenge.models import Phase, User
from tests.site.access.test_every_route import all_of, client_of
from tests.site.support.world import MANAGE, Person, api, close, quiz
from tests.support.files import nifti

VQA = "/challenges/c/tasks/vqa/"


def exam(*sizes):
    """Questions whose scopes have these sizes. The answers go A, B, C, D, A and so on."""
    scopes = [f"scope{number:02}" for number, size in enumerate(sizes) for _ in range(size)]
    rows = [f"q{n},Which?,{scope},w,x,y,z,{'ABCD'[n % 4]}" for n, scope in enumerate(scopes)]
    return {"questions.csv": "\n".join(["id,question,scope,A,B,C,D,answer", *rows]).encode()}


def always(letter, questions):
    return "\n".join(["id,answer", *(f"q{n},{letter}" for n in range(questions))])


def result_of(person, submission):
    return person.api.get(f"/api/v1/submissions/{submission}/result").json()


@pytest.mark.slow
@pytest.mark.parametrize("feedback", [{}, {"feedback": "cases"}], ids=["default", "cases"])
def test_constant_answers_do_not_give_the_key_of_forty_questions_in_forty_scopes(world, feedback):
    phase = world.phase(exam(*[1] * 40), kind="vqa", **feedback)
    ann = world.participant(phase)
    sent = [ann.submit(phase, always(letter, 40), "run.csv") for letter in "ABC"]
    world.work()
    for submission in sent:
        result = result_of(ann, submission)
        assert (result["metrics"], result["groups"]) == ({"accuracy": 0.25, "scope_mean": 0.25}, {})
        page = ann.page(f"/submissions/{submission}/")
        assert ("1.0000" in page, "Some subgroup scores are withheld" in page) == (False, True)
    assert ann.api.get(f"{api(phase)}/leaderboard").json()["cuts"] == []
    assert "1.0000" not in ann.page(f"{VQA}analysis/")
    for url in (f"{api(phase)}/leaderboard", VQA, f"{VQA}board.csv", f"{VQA}board.json"):
        assert client_of(ann).get(f"{url}?only=scope:scope00").status_code == 404
    assert ann.browser.get(f"{VQA}analysis/parts.svg").status_code == 404

    olga = world.organizer(phase)
    assert result_of(olga, sent[0])["groups"]["scope"]["scope04"] == {"accuracy": 1}
    assert len(olga.api.get(f"{api(phase)}/leaderboard").json()["cuts"]) == 40


@pytest.mark.slow
def test_a_lone_question_does_not_follow_by_subtraction(world, mailoutbox):
    """It would follow from the accuracy and the other two scopes, and also from the mean of the scopes."""
    phase = world.phase(exam(24, 12, 1), kind="vqa")
    ann = world.participant(phase)
    sent = ann.submit(phase, always("A", 37), "run.csv")
    world.work()
    result, board = result_of(ann, sent), ann.api.get(f"{api(phase)}/leaderboard").json()
    assert result["groups"] == {"scope": {"scope00": {"accuracy": 0.25}}}
    assert board["cuts"] == ["scope:scope00"]
    [listed] = ann.api.get(f"{api(phase)}/submissions").json()["submissions"]
    for metrics in (result["metrics"], listed["metrics"], board["entries"][0]["metrics"]):
        assert metrics == {"accuracy": 10 / 37, "scope_mean": None}
    # The mean of the scopes is (0.25 + 0.25 + 1) / 3.
    urls = [
        f"/submissions/{sent}/",
        f"{VQA}?all=1",
        *(f"{VQA}board.{form}" for form in ("csv", "json", "tex")),
    ]
    texts = [mailoutbox[0].body, *(all_of(ann.browser.get(url)) for url in urls)]
    assert not any(re.search(r"\b0\.50*\b", text) for text in texts)
    assert result_of(world.organizer(phase), sent)["metrics"]["scope_mean"] == 0.5


def test_scopes_that_are_all_large_enough_are_all_shown(world):
    phase = world.phase(exam(10, 12), kind="vqa")
    ann = world.participant(phase)
    sent = ann.submit(phase, always("A", 22), "run.csv")
    world.work()
    result = result_of(ann, sent)
    assert result["groups"]["scope"] == {"scope00": {"accuracy": 3 / 10}, "scope01": {"accuracy": 3 / 12}}
    assert result["metrics"]["scope_mean"] == pytest.approx((3 / 10 + 3 / 12) / 2)
    assert "withheld" not in ann.page(f"/submissions/{sent}/")
    assert Client().get(f"{api(phase)}/leaderboard").json()["cuts"] == ["scope:scope00", "scope:scope01"]


def tumour(voxels):
    return nifti((np.arange(40) < voxels).astype(np.uint8).reshape(10, 2, 2))


def tumour_phase(world, **fields):
    truth = {f"case{n:02}.nii": tumour(n) for n in range(20)}
    phase = world.phase(
        truth, kind="segmentation", settings={"labels": {1: "tumour"}, "pictures": 0}, **fields
    )
    return phase, dict.fromkeys(truth, tumour(40))


@pytest.mark.slow
def test_marking_everything_as_tumour_does_not_tell_each_tumours_size(world):
    phase, everything = tumour_phase(world)
    ann = world.participant(phase)
    sent = ann.submit(phase, everything)
    world.work()
    result = result_of(ann, sent)
    assert result["metrics"]["dice"] == pytest.approx(np.mean([2 * n / (40 + n) for n in range(20)]))
    assert result["cases"] == []
    task = phase.task.get_absolute_url()
    for url in (f"/submissions/{sent}/", f"{task}analysis/", f"{task}compare/", f"{task}cases.csv"):
        assert "case07" not in all_of(ann.browser.get(url))
    form = world.organizer(phase).page(f"{MANAGE}phases/{phase.pk}/edit/")
    assert "tells the size of each case&#x27;s tumour" in form.replace("'", "&#x27;")


def test_rivals_per_case_scores_are_a_further_choice(world):
    phase = world.phase(quiz(a="x", b="y"), kind="quiz", feedback="cases", primary_metric="length")
    ann, bob, task = world.participant(phase), world.participant(phase, "bob"), "/challenges/c/tasks/quiz/"
    own = [ann.submit(phase, quiz(a="x", b=answer)) for answer in ("y", "yy")]
    rivals = bob.submit(phase, quiz(a="x" * 777, b="y"))
    world.work()
    urls = [f"{task}{end}" for end in ("analysis/", "cases.csv", "cases.json", f"compare/?a={rivals}")]

    def shown():
        return [bool(re.search(r"777\.0", all_of(ann.browser.get(url)))) for url in urls]

    assert shown() == [False] * 4
    assert [case["metrics"]["length"] for case in result_of(ann, own[1])["cases"]] == [1, 2]
    assert "Length, case by case" in ann.page(f"{task}compare/?a={own[0]}&b={own[1]}")
    setup.save(phase, {"rivals_cases": True}, by=None, confirmed=["rivals-cases"])
    world.work()
    assert shown() == [True] * 4


SPLIT_QUIZ = quiz(a="x", b="y") | {"splits.csv": b"id,split\na,public\nb,private\n"}


def all_that_a_team_sees(person, phase, submission):
    pages = (f"/submissions/{submission}/", phase.get_absolute_url(), "/challenges/c/tasks/quiz/history/")
    return " ".join(person.page(url) for url in (*pages, "/challenges/c/team/"))


@pytest.mark.parametrize("decision", ["restored", None])
def test_a_hold_from_a_private_case_does_not_show_before_the_reveal(world, mailoutbox, decision):
    phase = world.phase(SPLIT_QUIZ, kind="quiz")
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = ann.submit(phase, quiz(a="x", b="copied"))
    world.work()
    assert not re.search(r"\bheld\b", all_that_a_team_sees(ann, phase, sent))
    assert world.board(phase, "points") == [(1, "ann", 1)]
    assert world.board(phase, "points", client=olga.api, split="private") == []
    assert "It is held for the organizers to review" in olga.page(f"/submissions/{sent}/")

    close(phase)
    assert reveals.request(Phase.objects.get(), by=olga.user) is False
    if decision:
        olga.decide(sent, decision)
        world.work()
        assert "restored" not in all_that_a_team_sees(ann, phase, sent) + " ".join(
            m.subject for m in mailoutbox
        )
        assert world.board(phase, "points", client=olga.api, split="private") == [(1, "ann", 0)]
    else:
        reveals.force(phase, reason="Time is up.", by=olga.user)
        assert world.board(phase, "points", split="public") == world.board(phase, "points") == []
        assert "It is held" in ann.page(f"/submissions/{sent}/")


def test_a_hold_shows_if_it_comes_from_a_public_case_and_never_in_a_private_phase(world):
    split, private = (
        world.phase(SPLIT_QUIZ, kind="quiz"),
        world.phase(quiz(a="x"), kind="quiz", slug="q", private=True),
    )
    ann = world.participant(split)
    shown, hidden = (ann.submit(phase, quiz(a="copied", b="y")) for phase in (split, private))
    world.work()
    assert ("It is held" in ann.page(f"/submissions/{shown}/"), world.board(split, "points")) == (True, [])
    assert not re.search(r"\bheld\b", all_that_a_team_sees(ann, private, hidden))


def join(person):
    return person.attempt("/challenges/c/join/", team_name=person.user.username, accept="on")


def test_an_admin_cannot_compete_nor_can_one_who_took_the_ground_truth_and_stepped_down(world):
    phase, root = world.phase(), world.admin()
    assert join(Person("ann")) is None
    assert root.browser.get(f"{MANAGE}protocols/{phase.protocol.pk}/truth").status_code == 200
    assert "Admins can download the ground truth" in (join(root) or "joined")
    assert "You cannot compete" in root.page("/challenges/c/")
    root.submit(phase, 10)  # It is a test upload.
    world.work()
    assert world.board(phase) == []

    User.objects.filter(pk=root.user.pk).update(is_superuser=False, is_staff=False)
    assert "The same goes for anyone who has had access to it" in join(root)
    assert root.post(phase, 10).status_code == 403


def test_an_admin_who_stepped_down_can_compete_only_where_the_ground_truth_came_later(world):
    phase, root, former = world.phase(), world.admin(), Person("former", is_superuser=True, is_staff=True)
    root.do(
        f"/admin/challenge/user/{former.user.pk}/change/",
        username="former",
        email=former.user.email,
        is_active="on",
    )
    assert "The same goes for anyone who has had access to it" in (join(former) or "joined")
    world.phase(challenge="later")
    assert former.attempt("/challenges/later/join/", team_name="former", accept="on") is None
    assert former.post(phase, 10).status_code == 403


def test_a_team_cannot_submit_or_choose_while_a_member_is_an_admin(world):
    phase = world.phase(SPLIT_QUIZ, kind="quiz", ranks_methods=True)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.join_team_of(ann)
    sent = ann.submit(phase, quiz(a="x", b="?"))
    world.work()
    User.objects.filter(pk=bob.user.pk).update(is_superuser=True)
    for person in (ann, bob):
        refusal = person.post(phase, quiz(a="x", b="y"))
        assert (refusal.status_code, json.loads(refusal.content).get("code")) == (403, "admin")
    assert "bob is or was an admin" in bob.act_on(sent, "choose")
    assert "bob is or was an admin" in bob.attempt(f"/submissions/{sent}/", "describe", method="Other")
    assert "so ann cannot submit while they are a member" in ann.page(phase.get_absolute_url())
    bob.do("/challenges/c/team/", "leave")
    ann.submit(phase, quiz(a="x", b="y"))
