"""The data-use agreement: its versions, what it withholds, and the record of acceptances and downloads."""

import hashlib
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.db.models import F
from django.test import Client

from challenge.domain.challenges import setup
from challenge.domain.operations.backup import backups, restoring
from challenge.domain.operations.integrity import verifying
from challenge.domain.participants import accounts
from challenge.domain.participants.paperwork import agreements
from challenge.domain.submissions import attachments
from challenge.models import Acceptance, Agreement, Answer, AuditEvent, Download, Mail, Question
from tests.site.algorithms.test_pages import copying, segmentation_phase
from tests.site.operations.test_backups import become_empty
from tests.site.submissions import test_case_images as images
from tests.site.support.algorithms import image
from tests.site.support.backups import own_storage  # noqa: F401
from tests.site.support.contest import table
from tests.site.support.forms import errors, words
from tests.site.support.paperwork import AGREEMENT, accept, answer, ask, publish
from tests.site.support.world import MANAGE, Person, api, at_once

TASK = "/challenges/c/tasks/gap/"
LINK = "https://data.example.org/SECRET-LINK"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def recorded():
    rows = Download.objects.order_by("pk")
    return list(rows.values_list("acceptance__agreement__number", "kind", "name"))


@pytest.fixture
def people(world):
    phase = world.phase()
    phase.file = attachments.add(phase, title="Scans", by=None, content=ContentFile(b"0123456789", "s.zip"))
    phase.link = attachments.add(phase, title="Mirror", by=None, url=LINK)
    agreements.publish(phase.challenge, "Do not share.", by=None)
    return phase, world.participant(phase), world.organizer(phase)


@pytest.mark.slow
def test_every_download_needs_the_present_version_but_uploads_and_scores_do_not(world, people):
    phase, ann, olga = people
    olga.browser.get(f"{TASK}kit/")
    world.work()
    pages = [f"{TASK}{route}/" for route in ("kit", "sample", f"attachments/{phase.file.pk}")]
    pages.append(f"{TASK}attachments/{phase.link.pk}/")
    routes = ["kit", "sample", "manifest", "attachments", f"attachments/{phase.file.pk}"]

    def statuses(person):
        by_page = [person.browser.get(url).status_code for url in pages]
        return by_page + [person.api.get(f"{api(phase)}/{route}").status_code for route in routes]

    allowed = [200, 200, 200, 302, 200, 200, 200, 200, 200]
    assert (statuses(olga), statuses(ann), recorded()) == (allowed, [403] * 9, [])
    assert f'href="{AGREEMENT}"' in ann.browser.get(pages[0]).text
    accept(ann)
    assert statuses(ann) == allowed
    assert LINK not in ann.page(TASK)
    assert ann.browser.get(pages[3])["Location"] == LINK
    assert [kind for _, kind, _ in recorded()] == ["kit", "sample", "file", "link", "manifest"]

    publish(olga, "Do not share. Delete it afterwards.")
    assert statuses(ann) == [403] * 9
    refusal = ann.api.get(f"{api(phase)}/kit").json()
    assert refusal["code"] == "agreement-needed"
    assert "has changed since you accepted it" in refusal["message"]
    assert refusal["message"].endswith(f"http://127.0.0.1:8000{AGREEMENT}")
    assert [mail.user for mail in Mail.objects.filter(subject__contains="agreement")] == [ann.user]
    submission = ann.submit(phase, 13)
    world.work()
    assert ann.run(submission)["metrics"]["gap"] == 3
    accept(ann)
    ann.api.get(f"{api(phase)}/attachments")
    assert recorded()[5:] == [(2, "link", LINK)]

    olga.press(f"{MANAGE}agreement/", "Withdraw the agreement")
    assert (statuses(world.participant(phase, "bob")), statuses(ann)) == (allowed, allowed)
    assert len(recorded()) == 6


def test_person_accepts_only_the_text_that_was_shown_and_can_reread_it(people):
    _, ann, olga = people
    shown = ann.browser.get(AGREEMENT)
    publish(olga, "Second text.")
    assert "has changed since you opened it" in errors(accept(ann, shown, full_name=""))[0]
    refused = accept(ann, shown)
    assert "has changed since you opened it" in errors(refused)[0]
    assert "Second text." in words(refused)
    assert "This field is required." in errors(accept(ann, refused, accept=None))
    assert ("checked" in refused.text.partition("<form")[2], Acceptance.objects.count()) == (False, 0)
    assert "You accepted this version" in words(ann.press(refused, "Accept the agreement", accept="on"))

    publish(olga, "Third text.")
    assert "as Ann Ames, Ames Lab" in ann.page(f"{AGREEMENT}2/")
    assert ann.browser.get(f"{AGREEMENT}2.md").content == b"Second text."
    assert Acceptance.objects.get().agreement.sha256 == sha256("Second text.")
    readers = (Client(), ann.browser, olga.browser)
    opened = [[each.get(f"{AGREEMENT}{n}/").status_code == 200 for n in (1, 2, 3)] for each in readers]
    assert opened == [[False, False, True], [False, True, True], [True, True, True]]


def test_only_a_participant_in_a_browser_accepts_and_is_led_back_within_the_site(people):
    _, ann, _ = people
    typed = {"sha256": sha256("Do not share."), "full_name": "A", "affiliation": "B", "accept": "on"}
    assert "/accounts/login/" in ann.api.post(f"{AGREEMENT}accept/", typed).url
    assert "once you are admitted" in Person("eve").attempt(AGREEMENT, "accept", **typed)
    assert "Give your full name" in ann.attempt(AGREEMENT, "accept", **typed | {"full_name": "\u200b"})
    assert not Acceptance.objects.exists()
    for target, expected in ((f"{TASK}#data",) * 2, ("//example.org/", AGREEMENT), ("home", AGREEMENT)):
        assert ann.browser.post(f"{AGREEMENT}accept/", typed | {"next": target}).url == expected
    assert Acceptance.objects.count() == 1


def test_only_a_changed_text_makes_a_version_and_a_refused_one_is_kept_in_the_form(people):
    _, _, olga = people
    assert "has not changed" in words(publish(olga, "\ufeffDo not share.\r\n"))
    for text, problem in (("![Seal](seal.png)", "cannot show a picture"), ("x" * 100_001, "has 100,001")):
        refused = publish(olga, text)
        assert (problem in errors(refused)[0], text in refused.text) == (True, True)
    opened = olga.browser.get(f"{MANAGE}agreement/")
    previewed = olga.press(opened, "Preview", text="**Bold** <script>")
    assert "<strong>Bold</strong> &lt;script&gt;" in previewed.text
    publish(olga, "A colleague's text.")
    stale = olga.press(opened, "Publish a new version", text="Mine.")
    assert "Version 2 was published while you were editing" in errors(stale)[0]
    olga.press(stale, "Publish a new version")
    assert [each.text for each in Agreement.objects.all()] == [
        "Mine.",
        "A colleague's text.",
        "Do not share.",
    ]
    with pytest.raises(TypeError):
        Agreement.objects.first().save()


def test_resumed_download_is_recorded_once_and_the_record_outlives_the_account_and_the_phase(people):
    phase, ann, olga = people
    accept(ann, full_name="=Ann()")
    url = f"{TASK}attachments/{phase.file.pk}/"
    assert (ann.browser.head(url).status_code, recorded()) == (200, [])
    parts = [
        ann.browser.get(url, headers={"Range": f"bytes={n}-{n + 1}"}).getvalue() for n in range(0, 10, 2)
    ]
    assert (b"".join(parts), recorded()) == (b"0123456789", [(1, "file", "s.zip")])
    Download.objects.update(at=F("at") - timedelta(minutes=61))
    ann.browser.get(url)
    assert "The record of that is kept" in ann.page("/account/delete/")

    accounts.delete(ann.user, by=ann.user)
    setup.delete(phase, by=None)
    ann.user.refresh_from_db()
    person = {"name": "'=Ann()", "affiliation": "Ames Lab", "email": "ann@example.org"}
    person |= {"username": ann.user.username, "agreement_version": "1"}
    person |= {"agreement_sha256": sha256("Do not share.")}
    item = {"phase": "gap/p", "type": "file", "item": "s.zip", "item_sha256": sha256("0123456789")}
    [accepted] = table(olga.browser.get(f"{MANAGE}agreement/acceptances.csv"))
    first, second = table(olga.browser.get(f"{MANAGE}agreement/downloads.csv"))
    assert first.pop("downloaded_at") < accepted.pop("accepted_at") <= second.pop("downloaded_at")
    assert (accepted, first, second) == (person, person | item, person | item)
    assert olga.page(f"{MANAGE}agreement/downloads/?q=AMES").count("s.zip") == 2
    assert "s.zip" not in olga.page(f"{MANAGE}agreement/downloads/?q=bob")
    assert "ann@example.org" in olga.page(f"{MANAGE}agreement/acceptances/")
    logged = set(AuditEvent.objects.filter(challenge=phase.challenge).values_list("action", flat=True))
    assert {
        "agreement.published",
        "agreement.accepted",
        "acceptances.exported",
        "downloads.exported",
    } <= logged
    setup.delete(phase.challenge, by=None)
    assert not Download.objects.exists()


@pytest.mark.long
def test_scans_ground_truth_and_pictures_of_a_result_wait_for_the_agreement(world):
    settings = images.SETTINGS | {"pictures": 1}
    phase = world.phase(
        images.TRUTH, kind="segmentation", settings=settings, feedback="full", scans_public=True
    )
    ann = world.participant(phase)
    submission = ann.submit(phase, images.SENT)
    world.work()
    page, result = f"/submissions/{submission}/", f"/api/v1/submissions/{submission}/result"
    whole = ann.api.get(result).json()
    artifact = f"{page}artifacts/{whole['artifacts'][0]['name']}"

    def layers():
        return [
            images.fetch(world, ann.browser, submission, "open", each).status_code for each in images.LAYERS
        ]

    assert (layers(), "data:image/jpeg" in ann.page(page)) == ([200, 200, 200], True)
    agreements.publish(phase.challenge, "Terms.", by=None)
    assert (layers(), "data:image/jpeg" in ann.page(page)) == ([403, 403, 200], False)
    assert all("accept the data-use agreement" in ann.page(url) for url in (page, f"{page}images/"))
    assert ann.browser.get(artifact).status_code == 403
    for limited in (ann.api.get(result).json(), ann.browser.get(f"{page}result.json").json()):
        assert (limited["metrics"], limited["artifacts"]) == (whole["metrics"], [])
        assert limited["cases"] == [case | {"details": {}, "revealing": {}} for case in whole["cases"]]
    assert any(case["revealing"] for case in whole["cases"])

    accept(ann)
    assert (layers(), ann.api.get(result).json()) == ([200, 200, 200], whole)
    assert ann.browser.get(artifact).status_code == 200
    assert recorded() == [
        (1, "scan", "open"),
        (1, "truth", "open"),
        (1, "result", f"submission {submission}"),
        (1, "artifact", whole["artifacts"][0]["name"]),
    ]


@pytest.mark.long
def test_log_and_outputs_of_a_run_on_the_examples_wait_for_the_agreement(world):
    phase = segmentation_phase(world)
    ann = world.participant(phase)
    agreements.publish(phase.challenge, "Terms.", by=None)
    submission = ann.submit(phase, image(f"echo EXAMPLE-INPUT{copying()}"), "image.tar")
    world.work()
    [run] = ann.run(submission)["algorithm"]["examples"]
    pages = [f"/submissions/{submission}/", f"/submissions/{submission}/runs/"]
    files = [f"{pages[1]}{run['log_url'].split('/')[-2]}/{name}" for name in ("log.txt", "outputs.zip")]

    def seen():
        texts = [*map(ann.page, pages), str(ann.run(submission))]
        responses = [
            *map(ann.browser.get, files),
            ann.api.get(run["log_url"]),
            ann.api.get(run["outputs_url"]),
        ]
        return {"EXAMPLE-INPUT" in text for text in texts}, {each.status_code for each in responses}

    assert (seen(), run["log"].endswith(AGREEMENT)) == (({False}, {403}), True)
    assert ann.run(submission)["status"] == "scored"
    accept(ann)
    assert seen() == ({True}, {200})
    assert [kind for _, kind, _ in recorded()] == ["example-run"] * 2


@pytest.mark.long
@pytest.mark.commits
def test_parallel_requests_are_recorded_once_and_a_backup_restores_all_paperwork(people, settings, tmp_path):
    phase, ann, olga = people
    accept(ann)
    ask(olga, "Country", "choice", choices="Türkiye\nPeru")
    answer(ann, country="Türkiye")
    url = f"{api(phase)}/attachments/{phase.file.pk}"
    at_once(
        lambda n: Client(headers=ann.headers).get(url, headers={"Range": f"bytes={n}-"}).close(), range(6)
    )
    assert recorded() == [(1, "file", "s.zip")]

    def rows():
        return [
            list(model.objects.values_list()) for model in (Agreement, Acceptance, Download, Question, Answer)
        ]

    before = rows()
    backups.take(tmp_path / "backup")
    become_empty(settings)
    restoring.restore(tmp_path / "backup")
    assert (rows(), all(before)) == (before, True)
    assert not verifying.verify().faults
    Agreement.objects.filter(number=1).update(text="Share freely.")
    assert [fault.code for fault in verifying.verify().faults] == ["agreement"]
