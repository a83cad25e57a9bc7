"""The doctor's checks, in this process. tests/system/operations/test_monitoring.py runs the command."""

import re
import shutil
import socket
import threading
import time
from functools import partial

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from challenge.domain.common import outages
from challenge.domain.jobs import job_queue
from challenge.domain.operations.doctor import findings, sandbox, scoring, services, workers
from challenge.domain.operations.doctor.findings import DoctorCheck
from challenge.infrastructure import storage_marker
from challenge.infrastructure.database import in_seconds
from challenge.models import Job, Pairing, Protocol, Worker
from evaluation.pipeline import kinds
from evaluation.runtime import models
from tests.site.support.world import World, close, quiz
from tests.support import judges
from tests.support import mail_server as smtp
from workers.runner import Runner

pytestmark = pytest.mark.commits
HERE = f"1@{socket.gethostname()}"


def line(look):
    [(_, finding)] = findings.run({"": DoctorCheck(look, seconds=120)})
    return f"{finding.status}: {finding.message}"


def test_a_check_that_hangs_or_breaks_hides_no_other_and_quotes_no_password(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:pass%21word@127.0.0.1/0")
    released = threading.Event()

    def breaks():
        yield findings.warning("So far, so bad.")
        raise ValueError("pass!word is wrong\nMore.")

    checks = {
        "hangs": DoctorCheck(lambda: [released.wait()], seconds=0.05),
        "breaks": DoctorCheck(breaks),
        "works": DoctorCheck(lambda: [findings.ok("One."), findings.ok("Two.")]),
    }
    found = dict(findings.run(checks))
    released.set()
    assert found == {
        "hangs": ("failed", "The check did not finish in 0.05 s."),
        "breaks": ("failed", "The check crashed with ValueError: [hidden] is wrong. So far, so bad."),
        "works": ("ok", "One. Two."),
    }


def test_database_broker_storage_and_mail(world, settings, monkeypatch, tmp_path):
    if connection.vendor == "postgresql":  # The tests' server does not sync.
        assert line(services.database).startswith("warning: PostgreSQL has fsync off")
        with monkeypatch.context() as patch:
            patch.setattr(services.time, "time", lambda real=time.time: real() + 600.2)
            assert "clock is 600 s ahead of the database's" in line(services.database)
    else:
        assert line(services.database) == "ok: SQLite answers, and is migrated."
    recorder = MigrationRecorder(connection)
    recorder.record_applied("challenge", "9999_later")
    newer = line(services.database)
    recorder.record_unapplied("challenge", "9999_later")
    [latest] = MigrationLoader(None).graph.leaf_nodes("challenge")
    recorder.record_unapplied(*latest)
    older = line(services.database)
    recorder.record_applied(*latest)
    assert newer.startswith("failed: The database is from a newer Medalist")
    assert older.startswith("failed: The database is from an older Medalist. Run `medalist migrate`.")
    assert line(services.broker).startswith(
        "ok: Redis" if settings.REDIS_URL else "ok: Task queue messages go through"
    )

    folder = {
        "BACKEND": "challenge.infrastructure.storage.DurableStorage",
        "OPTIONS": {"location": tmp_path / "files"},
    }
    settings.STORAGES, settings.UPLOAD_LIMIT_BYTES = settings.STORAGES | {"default": folder}, 1
    assert line(services.storage).startswith("ok:")
    assert (list(default_storage.objects()), Pairing.objects.count()) == ([], 0)
    storage_marker.require()
    assert line(services.storage).startswith("ok:")
    for room, verdict in ((0.5, "warning: .* too little for the largest"), (0, "failed: .* are refused")):
        with monkeypatch.context() as patch:
            patch.setattr(outages, "free_bytes", lambda room=room: room)
            assert re.match(verdict, line(services.storage))
    default_storage.save(storage_marker.MARK, ContentFile(b"another"))
    assert "belongs to another database" in line(services.storage)
    default_storage.delete(storage_marker.MARK)
    assert "is not this database's" in line(services.storage)

    assert line(partial(services.mail, None)).startswith("ok: Mail goes to the console")
    assert line(partial(services.mail, "a@example.org")).startswith("failed: No test email was sent")
    settings.SITE_URL = "https://medalist.example.org"
    assert line(partial(services.mail, None)).startswith("warning: Mail only goes to the console")
    with smtp.mail_server() as server:
        smtp.use(server, settings)
        assert "no admin has an email address" in line(partial(services.mail, None))
        world.admin()
        assert line(partial(services.mail, None)).endswith("accepts the login. Nothing was sent.")
        assert line(partial(services.mail, "a@example.org")).startswith("ok:")
        smtp.use(server, settings, password="mistyped")
        monkeypatch.setenv("EMAIL_URL", server.url.replace(smtp.PASSWORD, "mistyped"))
        refused = line(partial(services.mail, None))
    assert [mail["To"] for mail in server.inbox] == ["a@example.org"]
    assert (refused[:7], "Wrong password [hidden]" in refused) == ("failed:", True)


def test_workers_and_verifiers(world, monkeypatch):
    assert line(workers.workers).startswith("failed: No worker serves the cpu queue.")
    job_queue.report_alive(f"1@not-{socket.gethostname()}", ["cpu"])
    assert line(workers.workers) == (
        "ok: The cpu queue has 1 worker, and 0 waiting. The gpu queue has 0 workers, and 0 waiting."
    )
    assert line(workers.this_worker).startswith("failed:")
    phase = world.phase(quiz(q="a"), kind="quiz")
    job_queue.report_alive("2@elsewhere", ["cpu"])
    assert line(workers.workers).startswith("failed: No worker serves the gpu queue.")
    job_queue.report_alive(HERE, ["gpu"])
    assert line(workers.this_worker).startswith("ok:")
    world.participant(phase).submit(phase, quiz(q="a"))
    job_queue.postpone(job_queue.claim(["cpu"], worker="w"), reason="It needs a model.")
    assert line(workers.workers) == "warning: The cpu queue has 1 postponed job: It needs a model."
    Job.objects.update(created_at=in_seconds(-3_600))
    assert line(workers.workers).startswith("failed: The cpu queue has stalled")
    Worker.objects.update(seen_at=in_seconds(-21))
    assert line(workers.this_worker).startswith("failed:")

    assert line(scoring.models) == "ok: This host has the scoring code that it needs for 1 open phase."
    monkeypatch.setattr(kinds.load("quiz"), "version", 2)
    close(phase)  # A run is still to be scored.
    assert line(scoring.models).startswith(
        "warning: c/quiz/p: A worker is about to re-score the phase with version 2"
    )
    monkeypatch.setattr(kinds.load("quiz"), "version", 0)
    assert line(scoring.models).startswith("failed: c/quiz/p: This phase is scored by version 1 of the quiz")
    job_queue.cancel(Job.objects.all())
    assert (
        line(scoring.models)
        == "ok: No open phase has ground truth, so this host needs no scoring code or model yet."
    )


def test_a_missing_sandbox_fails_only_a_host_that_has_to_run_algorithms(world, monkeypatch, tmp_path):
    assert re.fullmatch(
        r"ok: bubblewrap [\d.]+ works. Memory is limited by a watchdog.", line(sandbox.sandbox)
    )
    world.phase(quiz(q="a"), kind="quiz")
    job_queue.report_alive(HERE, ["algorithms-gpu"])
    job_queue.report_alive("1@elsewhere", ["algorithms"])
    Protocol.objects.update(algorithm={"gpu": True})
    monkeypatch.setattr("evaluation.sandbox.host.gpus.DEVICE_FOLDER", tmp_path)
    assert line(sandbox.sandbox).startswith("failed: This algorithm needs a GPU")

    Protocol.objects.update(algorithm={"gpu": False})
    monkeypatch.setenv("PATH", str(tmp_path))
    assert line(sandbox.sandbox).startswith("ok: No phase needs this host to run algorithms.")
    assert line(sandbox.sandbox).endswith("run `apt-get install bubblewrap umoci skopeo`.")
    job_queue.report_alive(HERE, ["algorithms"])
    assert line(sandbox.sandbox).startswith("failed: This host cannot run algorithms, because it lacks")


def test_a_judge_must_be_installed_whole_the_protocols_and_served(monkeypatch, tmp_path):
    with judges.stand_in() as server, Runner(["cpu", "gpu"], "judged") as runner:
        root = tmp_path / "models"
        shutil.copytree(judges.FOLDER, root, ignore=shutil.ignore_patterns("huggingfacetb*", "facebook*"))
        monkeypatch.setenv("MEDALIST_VERIFIER_MODELS", str(root))
        truth = {"reports.json": judges.as_reports(["Normal."])}
        World(runner).phase(truth, kind="reports", settings={"engine": "server"})
        assert line(scoring.models).endswith(
            "runs on a server, but no server is configured. Set MEDALIST_VERIFIER_JUDGE_URL."
        )
        monkeypatch.setenv("MEDALIST_VERIFIER_JUDGE_URL", server.environment["MEDALIST_VERIFIER_JUDGE_URL"])
        assert line(scoring.models).startswith("ok:")
        assert (judges.GREEN in line(scoring.models), server.asked) == (True, [])
        server.model = "StanfordAIMI/GREEN-RadLlama2-7b"
        assert line(scoring.models).startswith("ok:")
        server.model = "another"
        assert f"has no model named {judges.GREEN}" in line(scoring.models)
    assert line(scoring.models).startswith("failed: c/reports/p: The report-judging server lists no models")
    folder = models.installed(root, judges.GREEN).folder
    (folder / "tokenizer.json").write_text("{}")
    assert "have changed since they were fetched" in line(scoring.models)
    models.register(root, judges.GREEN, ["tokenizer*"])
    assert "that the phase was set up with: tokenizer." in line(scoring.models)
    shutil.rmtree(folder)
    assert line(scoring.models).startswith(f"failed: c/reports/p: The judge {judges.GREEN} is not installed")
    job_queue.report_alive("1@elsewhere", ["gpu"])
    assert line(scoring.models).startswith("warning: c/reports/p: other hosts serve its gpu queue")
    assert not folder.exists()


@pytest.mark.long
def test_gpu(world, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert line(scoring.gpu) == "ok: torch finds no GPU, and computes on the CPU."
    world.phase(quiz(q="a"), kind="quiz")
    assert line(scoring.gpu).startswith("warning: torch finds no GPU, so this host serves the gpu queue")
    monkeypatch.setenv("MEDALIST_VERIFIER_DEVICE", "cpu")
    assert line(scoring.gpu) == "ok: torch computes on cpu."
    monkeypatch.setenv("MEDALIST_VERIFIER_DEVICE", "cuda")
    assert line(scoring.gpu).startswith("failed: torch cannot compute: The worker's GPU")


@pytest.mark.long
@pytest.mark.parametrize(
    ("driver", "gpu", "words"),
    [
        ("535.183.01", "NVIDIA A100, 8.0", "needs NVIDIA driver 580 or later, but this host has 535.183.01."),
        ("580.65.06", "Tesla V100, 7.0", "compute capability 7.5 or more, but the Tesla V100 has 7.0."),
        ("580.65.06", "Tesla T4, 7.5", None),
    ],
)
def test_gpu_or_driver_that_is_too_old_for_the_pinned_torch(monkeypatch, tmp_path, driver, gpu, words):
    stand_in = tmp_path / "nvidia-smi"
    stand_in.write_text(f"#!/bin/sh\ncase $1 in *driver_version) echo {driver};; *) echo {gpu};; esac\n")
    stand_in.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    found = line(scoring.gpu)
    assert found.startswith("failed: " if words else "ok: torch finds no GPU")
    assert (words or "CPU") in found
