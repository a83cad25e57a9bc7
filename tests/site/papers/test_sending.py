"""Sending, reading and deciding on method papers."""

import io
import zipfile
from datetime import timedelta

import pikepdf
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from challenge.domain.challenges import reveals, setup
from challenge.domain.definitions import plans
from challenge.domain.operations import cleaning
from challenge.domain.operations.backup import backups, restoring
from challenge.domain.operations.integrity import verifying
from challenge.domain.papers import decisions, pdf_files
from challenge.domain.participants import accounts
from challenge.models import AuditEvent, AuditText, Paper, Phase, StoredFile
from tests.site.operations.test_backups import become_empty, every_row
from tests.site.support import forms
from tests.site.support.backups import own_storage  # noqa: F401
from tests.site.support.papers import PAPERS, in_this_process, papers_page, pdf, send  # noqa: F401
from tests.site.support.world import close

DAY = timedelta(days=1)


@pytest.fixture
def phase(world):
    return world.phase(paper="required", paper_closes_at=timezone.now() + DAY)


def download(person, paper):
    return person.browser.get(f"/papers/{paper.pk}/")


def papers():
    return sorted(Paper.objects.values_list("phase__slug", "team__name", "filename"))


def test_one_upload_serves_several_phases_and_reaches_only_its_team_and_the_organizers(world, phase):
    other = world.phase(None, slug="other", paper="optional")
    without = world.phase(None, slug="without")
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    answer = ann.press(PAPERS, "Send", file=SimpleUploadedFile("first.html", pdf("Secret", pages=2)))
    assert "Your paper of 2 pages has arrived." in forms.words(answer)
    assert papers() == [("other", "ann", "first.html"), ("p", "ann", "first.html")]
    assert send(ann, other, content=pdf("Newer"), name="second.pdf") is None
    assert papers() == [("other", "ann", "second.pdf"), ("p", "ann", "first.html")]
    assert "takes no paper from your team" in send(ann, without)
    assert "takes no paper from your team" in send(bob, phase, team=ann.team)

    paper = phase.papers.get()
    for reader in (ann, olga):
        response = download(reader, paper)
        assert b"Secret" in response.getvalue()
        assert response["Content-Disposition"] == f'attachment; filename="ann-{ann.team.pk.hex[:8]}.pdf"'
        assert response["Content-Type"] == "application/octet-stream"
        assert response["X-Content-Type-Options"] == "nosniff"
    stranger = world.organizer(world.phase(None, challenge="d"), "stan")
    assert [download(each, paper).status_code for each in (bob, stranger)] == [404, 404]
    assert Client().get(f"/papers/{paper.pk}/").status_code == 302
    logged = AuditEvent.objects.filter(action__startswith="paper", team=ann.team).order_by("pk")
    assert [(each.action, each.actor.username) for each in logged] == [
        *[("paper.sent", "ann")] * 2,
        ("paper.replaced", "ann"),
        ("paper.downloaded", "olga"),
    ]


def test_refusal_names_its_cause_and_keeps_the_ticks_and_the_earlier_paper(world, phase, monkeypatch):
    world.phase(None, slug="other", paper="optional")
    ann = world.participant(phase)
    send(ann, phase, name="good.pdf")
    monkeypatch.setattr(pdf_files, "MAX_BYTES", 2_000)
    key = f"{phase.pk}:{ann.team.pk}"
    for content, cause in (
        (b"PK\x03\x04 a Word file", "bad.pdf is not a PDF."),
        (b"", "bad.pdf is not a PDF."),
        (pdf()[:400], "bad.pdf is incomplete"),
        (pdf(encryption=pikepdf.Encryption(user="u", owner="o", R=4)), "bad.pdf is encrypted"),
        (pdf().ljust(2_001), "bad.pdf is larger than 2 kB, which is the limit for a method paper."),
    ):
        answer = ann.press(PAPERS, "Send", file=SimpleUploadedFile("bad.pdf", content), phases=[key])
        assert cause in forms.words(answer)
        assert forms.with_button(answer, "Send").values()["phases"] == [key]
    assert "Choose at least one phase" in send(ann)
    unread = ann.browser.post(f"{PAPERS}send/", {"file": SimpleUploadedFile("bad.pdf", bytes(6_001))})
    assert (unread.status_code, "larger than 2 kB" in unread.text) == (413, True)
    assert papers() == [("p", "ann", "good.pdf")]
    assert send(ann, phase, content=pdf().ljust(2_000)) is None


def test_organizers_list_extend_reject_and_download(world, phase, mailoutbox):
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    olga, page = world.organizer(phase), papers_page(phase)
    for person in (ann, bob, cy):
        person.submit(phase, 7)
    send(ann, phase, content=pdf("By Ann"))
    send(cy, phase, content=pdf("By Cy"))
    Phase.objects.update(paper_closes_at=timezone.now() - DAY)
    assert "Ask the organizers for a later deadline." in send(bob, phase)
    assert "Papers 2 Teams without one 1 Download all as a zip bob not sent ann sent" in forms.words(
        olga.browser.get(page)
    )

    later = {"team": bob.team.pk, "reason": "Illness."}
    assert "has passed" in olga.attempt(page, "extend", closes_at="2020-01-01T00:00", **later)
    olga.press(page, "Give more time", closes_at="2199-01-01T00:00", **later)
    assert "already has until 1 Jan 2199" in olga.attempt(
        page, "extend", closes_at="2198-01-01T00:00", **later
    )
    assert send(bob, phase, content=pdf("By Bob")) is None
    assert "were due on" in send(ann, phase)

    olga.press(page, "Reject", team=cy.team.pk, reason="It is <b>empty</b>.")
    assert "Rejected: It is <b>empty</b>." in forms.words(cy.browser.get(PAPERS))
    world.work()
    sent = {mail.to[0]: mail.body for mail in mailoutbox if "paper" in mail.subject}
    assert "until 1 Jan 2199, 00:00 UTC.\nIllness." in sent["bob@example.org"]
    assert "will get no final rank. It was due on" in sent["cy@example.org"]

    assert bob.browser.get(f"{page[:-1]}.zip").status_code in (403, 404)
    with zipfile.ZipFile(io.BytesIO(olga.browser.get(f"{page[:-1]}.zip").getvalue())) as archive:
        assert archive.namelist() == [f"ann-{ann.team.pk.hex[:8]}.pdf", f"bob-{bob.team.pk.hex[:8]}.pdf"]
        assert b"By Bob" in archive.read(archive.namelist()[1])
    log = forms.words(olga.browser.get("/challenges/c/manage/audit/?q=paper"))
    assert all(text in log for text in ("Illness.", "It is <b>empty</b>.", "papers.downloaded"))


def test_downloading_the_papers_does_not_outdate_the_preview_of_an_import(world, phase):
    olga = world.organizer(phase)
    send(world.participant(phase), phase)
    previewed = plans.state_of(phase.challenge)
    assert olga.browser.get(f"{papers_page(phase)[:-1]}.zip").getvalue().startswith(b"PK")
    assert plans.state_of(phase.challenge) == previewed


@pytest.mark.long
def test_merge_moves_a_paper_with_the_submissions_and_leaves_it_in_a_closed_phase(world, phase):
    closed, both = (world.phase(slug=slug, paper="required") for slug in ("closed", "both"))
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.submit(closed, 7)
    send(ann, both, name="ann.pdf")
    send(bob, phase, both, name="bob.pdf")
    world.work()
    close(closed)
    assert bob.join_team_of(ann) is None
    assert papers() == [("both", "ann", "ann.pdf"), ("both", "bob", "bob.pdf"), ("p", "ann", "bob.pdf")]

    # Bob's former team is still ranked in the closed phase, and only he acts for it.
    assert "The task, The phase, as bob: your paper is missing." in bob.page("/challenges/c/team/")
    assert "takes no paper from your team" in send(ann, closed, team=bob.team)
    assert send(bob, closed, team=bob.team) is None
    assert [download(each, closed.papers.get()).status_code for each in (ann, bob)] == [404, 200]
    reveals.force(closed, reason="The end.", by=world.organizer(phase).user)
    assert world.board(closed) == [(1, "bob", 3)]


@pytest.mark.long
@pytest.mark.commits
@pytest.mark.usefixtures("own_storage")
def test_deleting_an_account_erases_a_solo_teams_paper_and_changes_no_rank(world, phase):
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    olga = world.organizer(phase)
    cy.join_team_of(bob)
    for person, guess in ((ann, 9), (bob, 7)):
        person.submit(phase, guess)
        send(person, phase, content=pdf(person.user.username), name=f"{person.user.username}-thesis.pdf")
    world.work()
    reveals.force(phase, reason="The end.", by=olga.user)
    erased, kept = (phase.papers.get(team=each.team) for each in (ann, bob))
    for person in (ann, bob):
        accounts.delete(person.user, by=person.user)
    setup.save(phase, {"title": "Recomputed"}, by=None)
    world.work()
    assert [(rank, gap) for rank, _, gap in world.board(phase)] == [(1, 1), (2, 3)]
    assert [download(olga, paper).status_code for paper in (erased, kept)] == [404, 200]
    assert "Erased with its author's account" in forms.words(olga.browser.get(papers_page(phase)))
    assert not AuditText.objects.filter(changes__contains="ann-thesis")
    for _ in range(2):
        cleaning.clean(grace=timedelta(0))
    assert [StoredFile.objects.filter(pk=paper.file_id).exists() for paper in (erased, kept)] == [False, True]
    assert verifying.verify().faults == []


@pytest.mark.long
@pytest.mark.commits
@pytest.mark.usefixtures("own_storage")
def test_papers_survive_a_backup(world, phase, settings, tmp_path):
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    for person, guess in ((ann, 7), (bob, 9)):
        person.submit(phase, guess)
    send(ann, phase, content=pdf("By Ann"))
    decisions.extend(phase, bob.team, closes_at=timezone.now() + 2 * DAY, reason="Illness.", by=olga.user)
    world.work()
    reveals.force(phase, reason="The end.", by=olga.user)
    world.work()
    expected = every_row()
    assert backups.take(tmp_path / "backup").problems == []
    become_empty(settings)
    restoring.restore(tmp_path / "backup")
    for table in ("Paper", "PaperExtension", "PaperReminder"):
        assert every_row()[table] == expected[table] != []
    ann.browser.force_login(ann.user)
    assert b"By Ann" in download(ann, Paper.objects.get()).getvalue()
    assert (world.board(phase), verifying.verify().faults) == ([(1, "ann", 3)], [])


def test_phase_and_challenge_can_be_deleted_with_their_papers(world, phase):
    other = world.phase(None, slug="other", paper="optional")
    send(world.participant(phase), phase, other)
    setup.delete(other, by=None)
    assert papers() == [("p", "ann", "paper.pdf")]
    setup.delete(phase.challenge, by=None)
    assert papers() == []
