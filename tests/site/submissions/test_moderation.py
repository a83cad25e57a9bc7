import csv
import io
import smtplib

import pytest
from django.core.mail import EmailMessage
from django.test import Client

from challenge.models import AuditEvent, Job, Mail, Submission
from tests.site.jobs.test_jobs import work_patiently
from tests.site.support.world import MANAGE, api, quiz

HISTORY = "/challenges/c/tasks/gap/history/"


@pytest.mark.parametrize("decision", ["hidden", "disqualified"])
def test_next_best_submission_takes_over_at_once_and_the_team_alone_is_told_why(world, mailoutbox, decision):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    best, _ = ann.submit(phase, 10), ann.submit(phase, 7)
    world.work()
    assert "give a reason" in olga.attempt(f"{MANAGE}runs/{best}/decide/", decision=decision, reason="")
    olga.decide(best, decision, "It used the test scans.")
    assert (world.board(phase), ann.remaining(phase)) == ([(1, "ann", 3)], 3)
    world.work()
    assert "It used the test scans." in mailoutbox[-1].body
    assert "It used the test scans." in ann.page(f"/submissions/{best}/")
    history = Client().get(HISTORY).text
    assert f"A submission of the team ann was {decision}." in history
    assert "test scans" not in history

    assert ann.post(phase, 10).status_code == 200  # Sending it again does not bring it back.
    assert world.board(phase) == [(1, "ann", 3)]
    olga.decide(best, "restored")
    assert world.board(phase) == [(1, "ann", 0)]


def test_disqualified_team_is_off_every_leaderboard_and_cannot_upload_or_slip_away(world):
    phases = [world.phase(), world.phase(slug="other")]
    ann, bob, olga = (
        world.participant(phases[0]),
        world.participant(phases[0], "bob"),
        world.organizer(phases[0]),
    )
    for phase in phases:
        ann.submit(phase, 7)
    world.work()
    olga.decide_team(ann.team, "disqualified")
    assert [world.board(phase) for phase in phases] == [[], []]
    assert ann.post(phases[0], 8).json()["code"] == "disqualified"
    assert "is disqualified" in ann.join_team_of(bob)
    assert "is disqualified" in ann.act_on(Submission.objects.first().pk, "choose")
    olga.decide_team(ann.team, "restored")
    assert [world.board(phase) for phase in phases] == [[(1, "ann", 3)]] * 2


def test_hidden_team_goes_unnamed_in_the_history(world):
    rude = world.participant(phase := world.phase(), team="Rude name")
    rude.submit(phase, 7)
    world.organizer(phase).decide_team(rude.team, "hidden")
    history = Client().get(HISTORY).text
    assert "A team was hidden." in history
    assert "Rude name" not in history


def test_verified_submission_is_marked_and_keeps_its_description(world):
    ann = world.participant(phase := world.phase())
    run = ann.submit(phase, 7, method="Checked")
    world.work()
    world.organizer(phase).decide(run, "verified")
    assert Client().get(f"{api(phase)}/leaderboard").json()["entries"][0]["verified"] is True
    assert "can no longer change" in ann.attempt(f"/submissions/{run}/", "describe", method="Another")
    ann.post(phase, 7, details={"method": "Another"})
    assert Submission.objects.get().method == "Checked"


def test_held_submission_waits_in_the_queue_and_its_release_outlasts_a_rescore(world):
    ann, olga = world.participant(phase := world.phase(quiz(q="a"), kind="quiz")), world.organizer(phase)
    run = ann.submit(phase, quiz(q="copied"))
    world.work()

    def queued():
        return run in olga.page(f"{MANAGE}runs/").partition("All submissions")[0]

    assert queued()
    assert "Looks copied." in olga.page(f"/submissions/{run}/")
    assert "Looks copied." not in ann.page(f"/submissions/{run}/")
    olga.decide(run, "restored")
    olga.correct(phase, quiz(q="copied"))
    world.work()
    assert olga.switch(phase) is None
    assert (queued(), world.board(phase, "points")) == (False, [(1, "ann", 1)])


def test_organizers_downloads_are_audited_and_a_teams_own_are_not(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    run = ann.submit(phase, 7)
    world.work()
    assert [person.browser.get(f"/submissions/{run}/file").getvalue() for person in (ann, olga)] == [b"7"] * 2
    for person in (ann, olga):
        person.page(f"/submissions/{run}/result.json")
    assert olga.browser.get(f"{MANAGE}protocols/{phase.protocol_id}/truth").getvalue().startswith(b"PK")
    downloads = AuditEvent.objects.filter(action__endswith="downloaded")
    assert sorted(downloads.values_list("actor__username", "action")) == [
        ("olga", f"{what}.downloaded") for what in ("result", "run", "truth")
    ]


def test_audit_log_is_searchable_and_cannot_be_changed(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    olga.decide_team(ann.team, "hidden", "A duplicate account.")
    assert "sanction: none → hidden" in olga.page(f"{MANAGE}audit/?q=OLGA+duplicate")
    assert "No event" in olga.page(f"{MANAGE}audit/?q=olga+elephant")
    assert "team.hidden" in world.admin().page("/admin/challenge/auditevent/?q=duplicate")
    event = AuditEvent.objects.first()
    for change in (event.save, event.delete, AuditEvent.objects.all().delete, AuditEvent.objects.update):
        with pytest.raises(TypeError, match="only be added"):
            change()


def test_mail_tells_results_and_announcements_unless_it_is_turned_off(world, mailoutbox):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    bob.do("/account/mail/")
    for person in (ann, bob):
        person.submit(phase, 7)
    olga.do(f"{MANAGE}announcements/", "announce", title="More time", text="A week.")
    world.work()
    assert [(mail.to, mail.subject) for mail in mailoutbox] == [
        (["ann@example.org"], f"[Medalist] The challenge: {words}")
        for words in ("More time", "your submission is scored")
    ]
    assert "Gap: 3.0000" in mailoutbox[1].body
    assert "A week." in bob.page("/challenges/c/")


def test_mail_waits_while_its_server_is_down_and_holds_up_no_score(world, mailoutbox, monkeypatch):
    def down(message):
        raise smtplib.SMTPServerDisconnected

    ann = world.participant(phase := world.phase())
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", down)
        ann.submit(phase, 7)
        world.work()
    assert (world.board(phase), Job.objects.get(finished_at=None).attempts) == ([(1, "ann", 3)], 0)
    work_patiently(world)
    assert (len(mailoutbox), Mail.objects.count()) == (1, 0)


@pytest.mark.parametrize(
    "refusal", [smtplib.SMTPDataError(554, "No."), smtplib.SMTPRecipientsRefused({"ann": (550, "No.")})]
)
def test_mail_that_is_refused_for_good_is_dropped(world, monkeypatch, refusal):
    def refuse(message):
        raise refusal

    monkeypatch.setattr(EmailMessage, "send", refuse)
    world.participant(phase := world.phase()).submit(phase, 7)
    world.work()
    assert (Mail.objects.count(), Job.objects.filter(finished_at=None).count()) == (0, 0)


NASTY = "=cmd|'<img src=x onerror=alert(1)>\"\r\nBcc: eve@example.org"


def test_names_and_descriptions_stay_text_in_pages_mail_headers_and_csv(world, mailoutbox):
    phase = world.phase()
    ann, olga = world.participant(phase, team=NASTY), world.organizer(phase)
    run = ann.submit(phase, 7, '=a"<img src=x>.txt', method=NASTY, description=NASTY)
    world.work()
    olga.press(f"{MANAGE}details/", "Save", title=NASTY, summary=NASTY, rules=NASTY)
    olga.do(f"{MANAGE}announcements/", "announce", title=NASTY, text=NASTY)
    olga.decide(run, "verified", NASTY)
    olga.correct(phase, {"references.csv": b"id,value\na,0\n", "<img src=x>": b""}, reason=NASTY)
    world.work()
    pages = [
        f"{MANAGE}{rest}"
        for rest in ("", "people/", f"people/{ann.team.pk}/", "runs/", "audit/", "announcements/")
    ]
    pages += [f"{MANAGE}phases/{phase.pk}/{rest}" for rest in ("", "truth/")]
    pages += ["/", "/challenges/c/", phase.get_absolute_url(), HISTORY, f"/submissions/{run}/"]
    root = world.admin()
    for person, url in [
        *((olga, url) for url in pages),
        (ann, "/challenges/c/team/"),
        (root, "/admin/challenge/phase/"),
    ]:
        page = person.page(url)
        assert "&lt;img src=x" in page, url
        assert "<img src=x" not in page, url

    assert len(mailoutbox) == 3
    for mail in mailoutbox:
        message = mail.message()
        assert (message["Bcc"], message.get_content_type(), mail.recipients()) == (
            None,
            "text/plain",
            [ann.user.email],
        )
    assert NASTY in mailoutbox[-1].body

    header = ann.browser.get(f"/submissions/{run}/file")["Content-Disposition"]
    assert header == 'attachment; filename="=a\\"<img src=x>.txt"'
    [row] = csv.DictReader(
        io.StringIO(olga.browser.get(f"{MANAGE}runs.csv").getvalue().decode("utf-8-sig"), newline="")
    )
    assert (row["description"], row["team"]) == (
        "'" + NASTY.replace("\r", ""),
        "'" + NASTY.replace("\r\n", " "),
    )
    assert (row["filename"][:2], row["gap (all)"], row["id"]) == (
        "'=",
        "3.0",
        str(Submission.objects.get().pk),
    )
