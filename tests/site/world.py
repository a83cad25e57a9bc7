"""Shorthand for setting a site up and using it."""

import json

from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from challenge.domain import accounts, protocols, teams
from challenge.models import Challenge, Phase, Task, User
from tests.support.files import zipped

REFERENCES = {"references.csv": b"id,value\na,8\nb,12\n"}  # Their mean is 10.


def quiz(**answers):
    return {"answers.json": json.dumps(answers).encode()}


def api(phase):
    return f"/api/v1/challenges/{phase.challenge.slug}/tasks/{phase.task.slug}"


class Person:
    def __init__(self, name, **fields):
        self.user = User.objects.create_user(name, f"{name}@example.org", "secret", **fields)
        accounts.add_token(self.user, name="tests", token=(token := accounts.new_token()))
        self.headers = {"Authorization": f"Bearer {token}"}
        self.api, self.browser = Client(headers=self.headers), Client()
        self.browser.force_login(self.user)

    def post(self, phase, data, name="run.txt", **headers):
        if isinstance(data, dict):
            data, name = zipped(data), "run.zip"
        file = SimpleUploadedFile(name, data if isinstance(data, bytes) else str(data).encode())
        url = f"{api(phase)}/submissions?phase={phase.slug}"
        return Client(headers=self.headers).post(url, {"file": file}, headers=headers)

    def submit(self, phase, data, name="run.txt"):
        response = self.post(phase, data, name)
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


class World:
    def __init__(self, runner):
        self.runner = runner

    def work(self):
        while self.runner.run_next():
            pass

    def phase(self, truth=REFERENCES, *, kind="gap", settings=None, challenge="c", slug="p", **fields):
        owner, _ = Challenge.objects.get_or_create(slug=challenge, defaults={"title": "The challenge"})
        task, _ = Task.objects.get_or_create(challenge=owner, slug=kind, title="The task", kind=kind)
        phase = Phase.objects.create(task=task, slug=slug, title="The phase", **fields)
        if truth:
            content = ContentFile(zipped(truth), "truth.zip")
            protocols.upload_truth(phase=phase, content=content, settings=settings or {})
            self.work()
            phase.refresh_from_db()
        return phase

    def participant(self, phase, name="ann", team=None):
        person = Person(name)
        person.team = teams.join(challenge=phase.challenge, user=person.user, team_name=team or name)
        return person

    def organizer(self, phase, name="olga"):
        person = Person(name)
        phase.challenge.organizers.add(person.user)
        return person

    def admin(self):
        return Person("root", is_staff=True, is_superuser=True)

    def board(self, phase, metric="gap", *, client=None, split=""):
        answer = (client or Client()).get(f"{api(phase)}/leaderboard?phase={phase.slug}&split={split}").json()
        return [(e["rank"], e["team"]["name"], e["metrics"][metric]) for e in answer["entries"]]
