"""Importing and exporting a challenge in the browser."""

import html
import io
import re
import threading
import zipfile
from datetime import UTC, datetime

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from challenge.domain.blueprints import ChallengeBlueprint, PageBlueprint, PhaseBlueprint, TaskBlueprint
from challenge.domain.challenges import reveals, setup
from challenge.domain.common import files
from challenge.domain.definitions import applying
from challenge.domain.definitions.challenge_files import importing
from challenge.domain.errors import NotFound
from challenge.domain.submissions import attachments, uploads
from challenge.models import Attachment, AuditEvent, Challenge, Page, Phase, Task, TruthUpload
from challenge.web.manage.challenges import challenge_files
from tests.site.support.world import MANAGE, REFERENCES, Person, close
from tests.support.files import gz, tarred, write_folder, zipped

NEW, OWN = "/new/import/", f"{MANAGE}as-files/"
YAML = """\
format: 1
slug: c
title: The challenge
tasks:
  - slug: gap
    title: The task
    kind: gap
    phases:
      - slug: p
        title: The phase
"""


def phase_with(*lines):
    return YAML + "".join(f"        {line}\n" for line in lines)


def send(person, text, beside=None, *, url=OWN):
    """Returns the address and the words of the page that follows."""
    name, data = ("challenge.yaml", text.encode()) if isinstance(text, str) else ("c.zip", text)
    if beside:
        name, data = "c.zip", zipped({f"repo/{n}": d for n, d in (beside | {name: data}).items()})
    form = {"file": SimpleUploadedFile(name, data)}
    preview = person.browser.post(f"{url}upload/", form, headers={"Accept": "application/json"}).json()[
        "location"
    ]
    return preview, html.unescape(person.page(preview))


def bring(person, text, beside=None, *, url=OWN, **fields):
    preview, words = send(person, text, beside, url=url)
    assert "/apply/?upload=" in words, words
    person.do(preview, "apply", confirmed=re.findall('name="confirmed" value="([^"]*)"', words), **fields)
    return words


def export(person, **fields):
    return person.browser.post(f"{OWN}export/", fields).getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_blueprint_has_every_editable_field():
    pairs = {Challenge: ChallengeBlueprint, Page: PageBlueprint, Task: TaskBlueprint, Phase: PhaseBlueprint}
    for model, blueprint in pairs.items():
        editable = {field.name for field in model._meta.fields if field.editable and not field.is_relation}
        # A phase takes algorithms if it has the section `algorithm`.
        assert editable - blueprint.model_fields.keys() - {"takes_algorithms"} == {"id"}


def test_export_import_into_an_empty_site_and_export_give_the_same_files(world):
    release = datetime(2030, 1, 1, 1, 1, 1, 999, UTC)
    phase = world.phase(settings={"exclude": ["B"]}, grace_minutes=7, release_at=release, daily_quota=None)
    world.phase(None, kind="quiz", first_settings={"points": 2})
    root, scans = world.admin(), zipped({"inner.zip": zipped({"scan": b"1"})})
    root.do(f"{MANAGE}pages/new/", title="No", slug="no", text="One\r\n\r\nTwo")
    attachments.add(phase, title="Scans", by=None, content=ContentFile(scans, "a:b.zip"))
    attachments.add(phase, title="More", by=None, content=ContentFile(b"", "a:b.zip"))
    attachments.add(phase, title="Link", by=None, url="https://example.org/?a=b#c")

    public, whole = export(root), export(root, ground_truth="on")
    assert [name for name in unzipped(public) if name.startswith("truth")] == ["truth/.gitignore"]
    assert unzipped(whole)["truth/gap/p/truth.zip"] == zipped(REFERENCES)
    assert unzipped(whole)["pages/no.md"] == b"One\n\nTwo\n"
    assert AuditEvent.objects.get(action="truth.downloaded").actor == root.user
    assert all("Nothing to change" in send(root, each)[1] for each in (public, whole))

    Challenge.objects.all().delete()
    bring(root, whole, url=NEW)
    assert export(root, ground_truth="on") == whole
    world.work()
    assert (export(root), export(root, ground_truth="on")) == (public, whole)
    phase = Phase.objects.get(task__slug="gap")
    assert (phase.grace_minutes, phase.daily_quota, phase.protocol.settings) == (7, None, {"exclude": ["b"]})
    assert files.open_stored(phase.attachments.first().file).read() == scans
    assert not phase.challenge.published


def test_importing_again_changes_nothing_before_or_after_a_worker(world):
    olga = Person("olga", may_create_challenges=True)
    text = phase_with("truth: labels", "settings: {exclude: [B]}")
    folder = {"labels/references.csv": REFERENCES["references.csv"]}
    preview, words = send(olga, text, folder, url=NEW)
    assert "This would create" in words
    assert not Challenge.objects.exists()
    olga.do(preview, "apply")
    events = AuditEvent.objects.count()
    olga.do(preview, "apply")
    assert "Nothing to change" in send(olga, text, folder)[1]
    assert AuditEvent.objects.count() == events
    world.work()
    assert "Nothing to change" in send(olga, text, folder)[1]
    repacked = {"labels.tgz": gz(tarred(REFERENCES))}
    assert "Nothing to change" in send(olga, text.replace("labels", "labels.tgz"), repacked)[1]
    assert TruthUpload.objects.get().status == "accepted"


@pytest.mark.commits
def test_two_imports_at_once_make_one_challenge(tmp_path):
    folder = write_folder(
        tmp_path, REFERENCES | {"challenge.yaml": phase_with("truth: references.csv").encode()}
    )
    counts, start = [], threading.Barrier(2)

    def apply():
        start.wait()
        counts.append(len(applying.apply(ready.proposal, ready.plan, by=None).changes))
        connection.close()

    with importing.prepare(folder, by=None) as ready:
        ready.store()
    threads = [threading.Thread(target=apply) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert (sorted(counts), TruthUpload.objects.count()) == ([0, 4], 1)
    with (
        pytest.raises(NotFound, match="no user named zed"),
        importing.prepare(folder, by=None, organizer="zed"),
    ):
        pass


@pytest.mark.parametrize(
    ("line", "gap"),
    [("truth: references.csv", 13), ("settings: {exclude: [b]}", 1)],
    ids=["truth", "settings"],
)
def test_change_of_ground_truth_or_settings_is_a_rescore(world, line, gap):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    ann.submit(phase, 7)
    change = phase_with(line), {"references.csv": b"id,value\na,20\nb,20\n"}
    assert "required" in olga.attempt(send(olga, *change)[0], "apply")
    assert "re-score" in bring(olga, *change, reason="A mistake.")
    assert "Nothing to change" in send(olga, *change)[1]
    world.work()
    assert "Nothing to change" in send(olga, *change)[1]
    assert "is under way" in send(olga, phase_with("settings: {exclude: [a]}"))[1]
    assert (world.board(phase), phase.rescores.get().reason) == ([(1, "ann", 3)], "A mistake.")
    olga.switch(phase)
    assert world.board(phase) == [(1, "ann", gap)]


def test_refused_ground_truth_is_reported_and_not_sent_again(world):
    olga = world.organizer(world.phase())
    bring(olga, text := phase_with("settings: {exclude: [z]}"))
    world.work()
    words = send(olga, text)[1]
    assert "Nothing to change" in words
    assert "exclude names z, which the ground truth lacks" in words


def test_all_refusals_come_with_their_lines_and_nothing_is_applied(world):
    ann, olga = world.participant(phase := world.phase(slug="old")), world.organizer(phase)
    ann.submit(phase, 7)
    text = phase_with("attachments:", "- {title: <b>A</b>, url: 'javascript:alert(1)'}")
    text += "      - {slug: q, title: Q, closes_at: 2020-01-01 00:00Z}\nsummary: New\n"
    preview, words = send(olga, text)
    assert "line 8: Phase gap/old is missing here: The phase has submissions from teams" in words
    assert "line 12: Attachment “<b>A</b>” of phase gap/p: Enter a valid URL" in words
    assert "line 13: Phase gap/q: A phase must close after it opens" in words
    assert "<b>A" not in olga.page(preview)
    assert "Nothing was imported" in olga.attempt(preview, "apply")
    assert (Challenge.objects.get().summary, Phase.objects.get().slug) == ("", "old")


def test_deletions_and_order(world):
    olga = world.organizer(world.phase(None))
    world.phase(None, kind="quiz")

    def listing(names):
        links = ", ".join(f"{{title: {n}, url: 'https://example.org/{n}'}}" for n in names)
        pages = ", ".join(f"{{slug: {n}, title: {n}, text: {n}}}" for n in names)
        return phase_with(f"attachments: [{links}]") + f"pages: [{pages}]\n"

    assert 'delete</span></td> <th scope="row">task quiz' in bring(olga, listing("abc"))
    assert "order of the pages" in bring(olga, listing("dca"))
    for model in (Page, Attachment):
        assert "".join(model.objects.values_list("title", flat=True)) == "dca"
    assert "Nothing to change" in send(olga, listing("dca"))[1]
    assert (Task.objects.get().slug, Challenge.objects.get().published) == ("gap", True)


@pytest.mark.slow
def test_what_changed_on_the_site_stops_an_old_preview_and_is_pointed_out_in_a_new_one(world):
    olga = world.organizer(phase := world.phase())
    bring(olga, text := phase_with("closes_at: 2100-01-01 00:00Z"))
    preview, _ = send(olga, text + "summary: New\n")
    setup.save(phase, {"closes_at": datetime(2101, 1, 1, tzinfo=UTC)}, by=olga.user)
    assert "since you previewed this import" in olga.attempt(preview, "apply")
    assert Challenge.objects.get().summary == ""
    words = send(olga, text)[1]
    assert "closes_at: 2101-01-01 00:00:00 UTC → 2100-01-01 00:00:00 UTC" in words
    assert "undoes what was set on the site: closes_at" in words

    close(phase)
    assert "has closed, and this import opens it again" in send(olga, text)[1]
    before = export(olga)
    assert reveals.request(phase, by=olga.user)
    assert "line 11: Phase gap/p: This phase's final results have been revealed" in send(olga, text)[1]
    assert "Nothing to change" in send(olga, before)[1]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("frozen_at: 2020-01-01 00:00Z", "", "made after the leaderboard was frozen appear on it"),
        ("feedback: none", "", "teams see their overall scores"),
        ("feedback: cases", "", "feedback: cases → summary"),
        ("", "feedback: cases\n        rivals_cases: true", "sees the other teams' scores per case"),
        ("release_at: 2100-01-01 00:00Z", "", "can download the starter kit and the attachments as soon as"),
        ("", "opens_at: 2100-01-01 00:00Z", "takes no uploads until 2100-01-01"),
    ],
)
def test_preview_warns_of_what_takes_effect_at_once(world, before, after, words):
    olga = world.organizer(world.phase(None))
    assert words not in bring(olga, phase_with(before, "total_quota: 1"))
    assert words in send(olga, phase_with(after))[1]


def test_preview_warns_when_the_files_replace_ground_truth_that_was_set_on_the_site(world):
    olga, warning = world.organizer(world.phase()), "truth or settings that were set on the site"
    text = phase_with("truth: references.csv")
    assert warning in bring(olga, text, {"references.csv": b"id,value\na,1\n"})
    world.work()
    assert warning not in bring(olga, text, {"references.csv": b"id,value\na,2\n"})


def test_preview_warns_of_an_attachment_that_is_ground_truth(world):
    olga = world.organizer(world.phase())
    beside = {"labels/references.csv": b"id,value\na,1\n", "old.zip": zipped(REFERENCES), "labels.txt": b"1"}
    for path, is_truth in {"./labels/references.csv": True, "old.zip": True, "labels.txt": False}.items():
        text = phase_with("truth: labels", f"attachments: [{{title: Scans, file: {path}}}]")
        assert ("“Scans” of phase gap/p is ground truth" in send(olga, text, beside)[1]) == is_truth


def test_only_its_organizers_import_into_a_challenge(world):
    olga = world.organizer(world.phase(None))
    otto = world.organizer(world.phase(None, challenge="other"), "otto")
    theirs, text = "/challenges/other/manage/as-files/", YAML + "summary: Taken\n"
    assert "must permit you" in otto.attempt(NEW, "upload")
    assert "line 2: this file is for c" in send(otto, text, url=theirs)[1]
    assert "slug c is taken" in send(Person("eve", may_create_challenges=True), text, url=NEW)[1]
    preview, _ = send(olga, text)
    assert "has expired" in otto.attempt(preview.replace(OWN, theirs), "apply")
    assert "organizers" in otto.attempt(OWN, "export", ground_truth="on")
    assert Challenge.objects.get(slug="c").summary == ""


def test_file_that_was_sent_ahead_of_its_form(world, monkeypatch):
    olga = world.organizer(world.phase(None))
    data = YAML.encode() + b"summary: Ahead"
    upload = uploads.begin_for_form(
        by=olga.user, length=len(data), fields={"filename": "challenge.yaml"}, metadata=""
    )
    uploads.append(upload, offset=0, declared=len(data), read=io.BytesIO(data).read)
    monkeypatch.setattr(
        challenge_files, "posted_files", lambda request: {"file": uploads.content(olga.user, str(upload.pk))}
    )
    bring(olga, "")
    assert Challenge.objects.get().summary == "Ahead"
