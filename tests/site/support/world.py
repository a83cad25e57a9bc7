"""Shorthand for setting a site up and using it."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from uuid import UUID

import numpy as np
import pytest
from allauth.account.models import EmailAddress
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from challenge.domain.participants import accounts, registration, teams
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.results import stored_results
from challenge.models import Challenge, Invitation, Phase, Protocol, Task, User
from evaluation.ranking.result_tables import ResultTables
from tests.site.support import forms
from tests.support.files import zipped

REFERENCES = {"references.csv": b"id,value\na,8\nb,12\n"}  # Their mean is 10.
MANAGE = "/challenges/c/manage/"


def references(public, private):
    return {
        "references.csv": f"id,value\na,{public}\nb,{private}\n".encode(),
        "splits.csv": b"id,split\na,public\nb,private\n",
    }


def truth_page(phase):
    return f"{MANAGE}phases/{phase.pk}/truth/"


def as_a_browser_would_send(page):
    """The inputs of a phase's form, with no box ticked."""
    inputs = (
        dict(re.findall(r'([\w-]+)="([^"]*)"', tag)) for tag in re.findall(r"<input [^>]*name=[^>]*>", page)
    )
    typed = (each for each in inputs if each["type"] not in ("checkbox", "submit"))
    return {each["name"]: each.get("value", "") for each in typed} | {"feedback": "summary", "paper": "none"}


def close(phase):
    Phase.objects.filter(pk=phase.pk).update(closes_at=timezone.now())


def quiz(**answers):
    return {"answers.json": json.dumps(answers).encode()}


def api(phase):
    return f"/api/v1/challenges/{phase.challenge.slug}/tasks/{phase.task.slug}"


def at_once(action, items):
    in_test_transaction = any(block._from_testcase for block in connection.atomic_blocks)
    assert not in_test_transaction, "Other threads see only what is committed: mark this test `commits`."

    def act(item):
        try:
            return action(item)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(act, items))


def assert_ranked_as_scored(board):
    """For every kind: the ranked score is the Result's, and so is that of a draw of each unit once."""
    protocol = Protocol.objects.get(pk=board["protocol"])
    [metric] = (each for each in protocol.metrics if each.name == board["ranked_by"][0])
    for entry in board["entries"]:
        score = entry["metrics"][metric.name]
        assert (entry["standing"]["rank"], entry["standing"]["score"]) == (entry["rank"], score)
        documents = stored_results.documents(protocol, board["split"], [UUID(entry["submission"])])
        if (table := ResultTables(documents, [metric]).table(metric)).units:
            assert table.resampled_means(np.ones((table.units, 1)))[0, 0] == pytest.approx(score, abs=1e-12)
        elif metric.aggregation != "pooled":
            assert (metric.aggregation, entry["standing"]["low"]) == ("set", None)


class Person:
    def __init__(self, name, **fields):
        self.user = User.objects.create_user(name, f"{name}@example.org", "secret", **fields)
        EmailAddress.objects.create(user=self.user, email=self.user.email, primary=True, verified=True)
        accounts.add_token(self.user, name="tests", token=(token := accounts.new_token()))
        self.headers = {"Authorization": f"Bearer {token}"}
        self.api, self.browser = Client(headers=self.headers), Client()
        self.browser.force_login(self.user)

    def post(self, phase, data, name="run.txt", details=None, **headers):
        if isinstance(data, dict):
            data, name = zipped(data), "run.zip"
        file = SimpleUploadedFile(name, data if isinstance(data, bytes) else str(data).encode())
        url = f"{api(phase)}/submissions?phase={phase.slug}"
        return Client(headers=self.headers).post(url, {"file": file} | (details or {}), headers=headers)

    def submit(self, phase, data, name="run.txt", **details):
        response = self.post(phase, data, name, details)
        assert response.status_code == 201, response.json()
        return response.json()["id"]

    def run(self, id_):
        return self.api.get(f"/api/v1/submissions/{id_}").json()

    def remaining(self, phase):
        return self.api.get(f"{api(phase)}/quota?phase={phase.slug}").json()["remaining"]

    def page(self, url):
        response = self.browser.get(url)
        assert response.status_code == 200, response.status_code
        return " ".join(response.text.split())

    def attempt(self, url, action=None, /, **fields):
        """Post a form to a page, or to one of its actions. Return the refusal's page, or None on success."""
        if action:
            page = urlsplit(url)
            url = page._replace(path=f"{page.path}{action}/").geturl()
        response = self.browser.post(url, fields)
        assert response.status_code != 405, f"{url} takes no form."
        if response.status_code == 302:
            assert "/accounts/login/" not in response.url
            return None
        return html.unescape(" ".join(response.text.split("<main")[1].split()))

    def do(self, url, action=None, /, **fields):
        assert self.attempt(url, action, **fields) is None

    def press(self, page, button, /, **typed):
        """Sends the form with that button as a browser would, from a URL or from an earlier answer."""
        page = self.browser.get(page) if isinstance(page, str) else page
        return forms.with_button(page, button).send(self.browser, typed)

    def act_on(self, submission, action):
        return self.attempt(f"/submissions/{submission}/", action)

    def decide(self, run, decision, reason="Because."):
        self.do(f"{MANAGE}runs/{run}/decide/", decision=decision, reason=reason)

    def decide_team(self, team, decision, reason="Because."):
        self.do(f"{MANAGE}people/{team.pk}/", "decide", decision=decision, reason=reason)

    def correct(self, phase, truth=None, *, name="truth.zip", **fields):
        """Starts a re-score on the Ground truth page."""
        file = (
            {"file": SimpleUploadedFile(name, zipped(truth) if isinstance(truth, dict) else truth)}
            if truth
            else {}
        )
        return self.attempt(truth_page(phase), "upload", **{"reason": "A mistake."} | file | fields)

    def switch(self, phase, action="switch"):
        """Looks at the preview, and confirms whatever it asks for."""
        page = self.browser.get(truth_page(phase)).text
        shown = {
            name: re.findall(f'name="{name}" value="([^"]*)"', page) for name in ("previewed", "confirmed")
        }
        return self.attempt(truth_page(phase), action, id=phase.rescores.last().pk, **shown)

    def join_team_of(self, host):
        host.do("/challenges/c/team/", "invite", who=self.user.username)
        invitation = Invitation.objects.filter(user=self.user).last()
        return self.attempt("/challenges/c/invitation/", "accept", id=invitation.pk)


class World:
    def __init__(self, runner):
        self.runner = runner

    def work(self):
        while self.runner.run_next():
            pass

    def phase(self, truth=REFERENCES, *, kind="gap", settings=None, challenge="c", slug="p", **fields):
        owner, _ = Challenge.objects.get_or_create(
            slug=challenge, defaults={"title": "The challenge", "published": True}
        )
        task, _ = Task.objects.get_or_create(challenge=owner, slug=kind, title="The task", kind=kind)
        phase = Phase.objects.create(task=task, slug=slug, title="The phase", **fields)
        if truth:
            content = ContentFile(zipped(truth), "truth.zip")
            ground_truth_uploads.upload_ground_truth(
                phase=phase, by=None, content=content, settings=settings or {}
            )
            self.work()
            phase.refresh_from_db()
        return phase

    def participant(self, phase, name="ann", team=None):
        person = Person(name)
        registration.register(challenge=phase.challenge, user=person.user, team_name=team or name)
        person.team = teams.team_of(person.user, phase.challenge)
        return person

    def organizer(self, phase, name="olga"):
        person = Person(name)
        phase.challenge.organizers.add(person.user)
        return person

    def admin(self):
        return Person("root", is_staff=True, is_superuser=True)

    def board(self, phase, metric="gap", *, client=None, split=""):
        answer = (client or Client()).get(f"{api(phase)}/leaderboard?phase={phase.slug}&split={split}").json()
        if answer["statistics"] and (answer["scheme"], len(answer["ranked_by"])) == ("mean-then-rank", 1):
            assert_ranked_as_scored(answer)
        return [(e["rank"], e["team"]["name"], e["metrics"][metric]) for e in answer["entries"]]
