"""Stalls, the status page, metrics and log lines."""

import json
import logging
import re

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test import Client
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from challenge.domain.challenges import reveals
from challenge.domain.jobs import job_queue, queue_status, stall_alerts
from challenge.domain.participants import accounts
from challenge.infrastructure import database, logs
from challenge.infrastructure.database import in_seconds
from challenge.models import AuditEvent, Job, Mail, Snapshot, Stall, User, Worker
from tests.site.support.tus import Sending
from tests.site.support.world import Person, at_once, close, references
from tests.support import mail_server as smtp
from workers import host

STATUS = "/admin/status/"


def an_hour_passes():
    Job.objects.update(created_at=in_seconds(-3_600))
    Job.objects.exclude(finished_at=None).update(finished_at=in_seconds(-3_600))


def stall():
    return queue_status.queue_statuses()[0].stall


def scrape(settings):
    settings.METRICS_TOKEN = "the-token"
    text = Client().get("/metrics", headers={"Authorization": "Bearer the-token"}).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([s.name.removeprefix("medalist_"), *s.labels.values()]): s.value for s in samples}


def test_a_queue_stalls_only_when_an_overdue_submission_is_not_moving(world):
    ann = world.participant(phase := world.phase())
    ann.submit(phase, 1), ann.submit(phase, 2)
    assert stall() is None  # Nobody serves it, but the runs have only just come.
    an_hour_passes()
    assert "No worker is serving this queue" in stall()
    job_queue.report_alive("w", ["cpu"])
    assert "are not taking jobs" in stall()
    job = job_queue.claim(["cpu"], worker="w")
    assert stall() is None  # One long job, and another behind it.
    Job.objects.filter(pk=job.pk).update(queue="gpu")
    assert "busy with another queue" in stall()
    Job.objects.filter(pk=job.pk).update(queue="cpu", reserved_until=in_seconds(-1))
    assert "are not taking jobs" in stall()
    job_queue.finish(job)
    assert stall() is None  # A long queue that moves.
    job_queue.postpone(job_queue.claim(["cpu"], worker="w"), reason="The model is not installed.")
    assert stall() == "Scoring is postponed: The model is not installed."  # Although others move.
    Job.objects.update(reserved_until=None)
    an_hour_passes()
    job_queue.retry(job := job_queue.claim(["cpu"], worker="w"), log="It died.")
    assert stall() is None  # Between two attempts.
    Job.objects.filter(pk=job.pk).update(type=Job.Type.STATISTICS)
    Worker.objects.all().delete()
    assert [queue.stall for queue in queue_status.queue_statuses()] == [None, None]  # No run waits.


@pytest.mark.commits
def test_admins_get_one_mail_for_a_stall_a_daily_reminder_and_one_when_it_clears(world, settings, caplog):
    world.admin(), Person("former", is_superuser=True)
    User.objects.filter(username="former").update(is_active=False)
    world.participant(phase := world.phase()).submit(phase, 1)
    an_hour_passes()
    with smtp.mail_server() as server:
        smtp.use(server, settings)

        def look(hosts=1):
            at_once(stall_alerts.check_queues, [{"cpu"}] * hosts)
            return [mail["Subject"].removeprefix("[Medalist] The cpu queue ") for mail in server.inbox]

        assert (stall_alerts.check_queues(set()), Stall.objects.count()) == (
            {"cpu"},
            0,
        )  # It may be a restart.
        server.refusals = 1
        assert look() == []
        assert look(hosts=4) == look() == ["has stalled"]
        assert server.inbox[0]["To"] == "root@example.org"
        for words in ("medalist worker --queue cpu", "waited 60 minutes", STATUS):
            assert words in server.inbox[0].get_content()
        Stall.objects.update(mailed_at=in_seconds(-23 * 3_600))
        assert look()[1:] == []
        Stall.objects.update(mailed_at=in_seconds(-25 * 3_600))
        assert look()[1:] == look()[1:] == ["is still stalled"]

        job_queue.report_alive("w", ["cpu"])
        job_queue.postpone(job_queue.claim(["cpu"], worker="w"), reason="The model is not installed.")
        Job.objects.update(reserved_until=None)
        job = job_queue.claim(["cpu"], worker="w")
        assert look()[2:] == []  # A further try is not yet progress.
        job_queue.finish(job)
        server.refusals = 1
        assert look()[2:] == []
        assert look(hosts=4)[2:] == look()[2:] == ["is moving again"]
    assert caplog.text.count("The cpu queue has stalled. No worker is serving this queue.") == 1


@pytest.mark.slow
def test_status_page_and_metrics_show_what_waits_runs_and_has_failed(world, settings, tmp_path):
    root, phase = world.admin(), world.phase(daily_quota=None)
    ann = world.participant(phase, team="<b>Ann")
    assert STATUS in root.page("/admin/")
    with CaptureQueriesContext(connection) as quiet:
        page = root.page(STATUS)
    assert ("No worker is running" in page, "No job has failed" in page) == (True, True)
    assert "login" in ann.browser.get(STATUS).url

    ann.submit(phase, 1)
    broken = ann.submit(phase, f"2\nflaky {tmp_path / 'mended'}")
    postponed = ann.submit(phase, f"3\nneeds {tmp_path / 'model'}")
    world.work()
    Job.objects.exclude(waiting_for="").update(reserved_until=in_seconds(600))
    running, *_ = [ann.submit(phase, number) for number in (4, 5, 6)]
    job_queue.claim(["cpu"], worker="one@here")
    job_queue.report_alive("one@here", ["cpu", "gpu"], about=host.about())
    job_queue.report_alive(
        "two@there", ["gpu"], stands_in=True, about={"disk_free": 5_000, "version": "0.0.1"}
    )
    job_queue.report_alive("lost@there", ["cpu"], about={"disk_free": 1})
    Worker.objects.filter(name="lost@there").update(seen_at=in_seconds(-300))
    mail = Mail.objects.create(address="a@example.org", subject="Hello", body="")
    lost = Job.objects.create(
        type="mail", queue="cpu", mail=mail, failed=True, log="<i>No", finished_at=Now()
    )
    Sending(ann, phase, 8).patch(0, b"123")
    an_hour_passes()

    with CaptureQueriesContext(connection) as busy:
        page = root.page(STATUS)
    assert len(busy) <= len(quiet) + 1  # For which of the failures can be retried.
    text = " ".join(re.sub("<[^>]+>", " ", page).split())
    for words in (
        "The cpu queue has stalled. Scoring is postponed: The model is not installed.",
        f"cpu 1 2 1 1 60 minutes: score submission {postponed[:8]} of &lt;b&gt;Ann gpu 2 0 0 0 –",
        f"one@here cpu, gpu check submission {running[:8]}",
        "two@there gpu (stand-in) idle",
        "0.0.1 (the site has",
        "lost@there cpu gone 5 minutes ago",
        "ZeroDivisionError",
        "&lt;i&gt;No",
        "Unfinished uploads 3 bytes",
    ):
        assert words in text
    assert f'href="/submissions/{postponed}/"' in page

    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    found = scrape(settings)
    for header in ("", "Bearer", "Bearer the-toke", "Basic the-token", "Bearer é"):
        assert root.browser.get("/metrics", headers={"Authorization": header}).status_code == 401
    assert 3_600 <= found.pop("queue_oldest_run_seconds cpu") < 7_200
    assert min(found.pop("stored_bytes database"), found.pop("disk_free_bytes web")) > 100_000
    assert found.pop("stored_bytes files") > 1_000
    assert {name: value for name, value in found.items() if value} == {
        **{"queue_jobs cpu waiting": 2, "queue_jobs cpu running": 1, "queue_jobs cpu put_off": 1},
        **{"queue_workers cpu": 1, "queue_workers gpu": 2, "queue_stalled cpu": 1},
        **{"evaluations scored": 1, "evaluations failed": 1},
        **{"evaluations queued": 3, "evaluations running": 1},
        **{"failed_jobs": 2, "stored_bytes uploads": 3, "disk_free_bytes worker": 5_000},
    }

    (tmp_path / "mended").touch()
    failed = re.findall(r'name="retry" value="(\d+)"', page)
    assert len(failed) == 2
    for job in failed * 2:
        root.do(STATUS, retry=job)
    page = root.page(STATUS)
    assert (page.count("has been retried already"), 'name="retry"' in page) == (2, False)
    assert scrape(settings)["mail_waiting"] == lost.mail.jobs.filter(finished_at=None).count() == 1
    assert AuditEvent.objects.filter(action__endswith=".retried", actor=root.user).count() == 2
    assert {root.browser.post(STATUS, {"retry": id_}).status_code for id_ in ("x", "9" * 30)} == {404}
    world.work()
    assert ann.run(broken)["metrics"] == {"gap": 8}


def test_snapshots_are_listed_and_cannot_be_changed(world):
    root, phase = world.admin(), world.phase(references(8, 12))
    world.participant(phase).submit(phase, 1)
    world.work()
    close(phase)
    reveals.force(phase, reason="It is time.", by=root.user)
    world.work()
    snapshot, base = Snapshot.objects.get(), "/admin/challenge/snapshot/"
    assert f'href="/snapshots/{snapshot.pk}/"' in root.page(base)
    for address in ("add/", f"{snapshot.pk}/change/", f"{snapshot.pk}/delete/"):
        assert root.browser.post(base + address).status_code == 404


@pytest.mark.commits
def test_log_lines_name_the_submission_and_no_secret(world, caplog, monkeypatch):
    root, ann = world.admin(), world.participant(phase := world.phase())
    caplog.clear()
    caplog.handler.setFormatter(logs.JsonLines())
    run, code = ann.submit(phase, "1\nraise"), accounts.setup_code()
    world.work()

    def fault(*_, **__):
        raise KeyError(f"Two\nlines, and {ann.headers}")

    monkeypatch.setattr("challenge.web.accounts.gate.Gate.process_view", fault)
    root.browser.raise_request_exception = False
    paths = (f"/submissions/{run}/", f"/setup/{code}/", "/accounts/confirm-email/KEY/")
    assert [root.browser.get(path).status_code for path in paths] == [500] * 3
    logging.getLogger("workers").error("Error handling request /accounts/oidc/callback/?code=KEY")

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    about_run = [line for line in lines if line.get("submission") == run]
    assert [(line["logger"], line["level"], "job" in line) for line in about_run] == [
        ("challenge.domain.submissions.submitting", "INFO", False),
        ("workers.runner", "INFO", True),
        ("workers.runner", "ERROR", True),
        ("django.request", "ERROR", False),
    ]
    assert "KeyError" in about_run[-1]["exception"]
    assert "/setup/[hidden]/" in caplog.text
    for secret in (code, "KEY", ann.headers["Authorization"].split()[1]):
        assert secret not in caplog.text
    with logs.about(job=7, submission=None):
        plain = logs.PlainLines().format(next(r for r in caplog.records if code in r.getMessage()))
    assert "ERROR django.request job=7: Internal Server Error: /setup/[hidden]/\nTraceback" in plain


@pytest.mark.long
def test_status_page_and_metrics_read_none_of_100_000_finished_jobs(world, settings):
    root, now = world.admin(), database.now()
    first = Job.objects.bulk_create(
        Job(type="score", queue=("cpu", "gpu")[n % 2], finished_at=now, failed=n == 0) for n in range(1_000)
    )
    an_hour_passes()
    columns = ", ".join(f'"{field.column}"' for field in Job._meta.fields if not field.primary_key)
    copy = f"INSERT INTO challenge_job ({columns}) SELECT {columns} FROM challenge_job WHERE id <= %s"
    with connection.cursor() as cursor:
        cursor.executemany(copy, [[first[-1].pk]] * 99)
        cursor.execute("ANALYZE")
        with CaptureQueriesContext(connection) as asked:
            assert "All 100 failed jobs" in root.page(STATUS)
            assert scrape(settings)["failed_jobs"] == 100
        for sql in [query["sql"] for query in asked if "challenge_job" in query["sql"]]:
            cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}")
            plan = "\n".join(str(row[-1]) for row in cursor.fetchall())
            whole = r"Seq Scan on challenge_job|SCAN challenge_job(?! USING .*(open_job|failed_jobs))"
            assert not re.search(whole, plan), (sql, plan)
