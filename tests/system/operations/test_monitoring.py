"""`medalist doctor`, alarms and JSON logs, on whole sites."""

import json
import os
import signal
import socket
import subprocess
from datetime import datetime
from urllib.parse import urlsplit

import psutil
import pytest
import redis

from tests.support.files import zipped
from tests.support.mail_server import mail_server
from tests.support.running_site import MEDALIST, RunningSite
from tests.support.servers import redis_server, s3_server, wait_for

TRUTH = zipped({"references.csv": b"id,value\na,8\nb,12\n"})


def doctor(site, *arguments, **environment):
    """Its exit status, and each check's line."""
    command = [*MEDALIST, "doctor", "--json", *arguments]
    done = subprocess.run(command, env=site.environment | environment, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (report["ok"], done.stderr) == (done.returncode == 0, "")
    return done.returncode, {
        line["check"]: f"{line['status']}: {line['message']}" for line in report["checks"]
    }


def add_task(site):
    (site.folder / "truth.zip").write_bytes(TRUTH)
    return site.add_task("gap", site.folder / "truth.zip")


def test_doctor_makes_no_site_and_reports_each_dead_server_without_its_password(tmp_path):
    site = RunningSite(tmp_path)
    done = subprocess.run([*MEDALIST, "doctor", "database"], env=site.environment, capture_output=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert done.stdout.startswith(b"failed   database  There is no site in")

    site.data.mkdir()
    with socket.socket() as closed:  # It is bound, and does not listen.
        closed.bind(("127.0.0.1", 0))
        server = f"medalist:the-password@127.0.0.1:{closed.getsockname()[1]}"
        dead = {
            "DATABASE_URL": f"postgresql://{server}/site",
            "REDIS_URL": f"redis://{server}/0",
            "EMAIL_URL": f"smtp://{server}",
        }
        status, lines = doctor(site, "database", "broker", "storage", "mail", "workers", "models", **dead)
    assert status == 1
    for check, name in zip(("database", "broker", "mail"), dead, strict=True):
        assert (lines[check][:7], "refused" in lines[check], name in lines[check]) == ("failed:", True, True)
    assert "warning: " in lines["storage"]
    assert lines["workers"] == lines["models"]
    assert lines["workers"].startswith("failed: This check needs the database")
    assert "the-password" not in str(lines)


@pytest.mark.long
def test_admins_are_mailed_while_every_worker_is_dead_and_every_line_is_json(site):
    with mail_server() as server:
        site.environment |= {
            "EMAIL_URL": server.url,
            "MEDALIST_STALL_SECONDS": "2",
            "MEDALIST_JSON_LOGS": "1",
        }
        site.start("serve", "--no-workers")
        link = site.printed(r'first admin at ([^"]+)')
        assert site.get(urlsplit(link).path).status_code == 200
        worker = site.start_worker()
        task = add_task(site)
        status, lines = doctor(site, "database", "broker", "storage", "workers", "models", "this-worker")
        assert status == 0, lines
        worker.terminate()
        worker.wait(60)
        assert doctor(site, "this-worker")[0] == 1

        watcher = next(
            c
            for c in psutil.Process(site.server.pid).children()
            if "challenge.cli.site.stall_watcher" in c.cmdline()
        )
        watcher.kill()  # `serve` starts another.
        site.environment = with_settings(site) | {"MEDALIST_SERVING_AT": site.url}
        site.spawn([*MEDALIST[:3], "challenge.cli.site.stall_watcher", "0.5"])  # As of a second host.
        create = ["createsuperuser", "--noinput", "--username=root", "--email=root@example.org"]
        subprocess.run([*MEDALIST[:3], "django", *create], env=site.environment, check=True)
        server.refusals, run = 1, site.submit(task, b"7")
        wait_for(lambda: server.inbox, seconds=120, what="the alarm")
        assert "The cpu queue has stalled" in doctor(site, "workers")[1]["workers"]

        site.start_worker()
        assert site.outcome(run)["metrics"] == {"gap": 3}
        wait_for(lambda: "moving again" in server.inbox[-1]["Subject"], what="the all-clear")
        assert [(mail["To"], mail["Subject"]) for mail in server.inbox[:2]] == [
            ("root@example.org", "[Medalist] The cpu queue has stalled"),
            ("root@example.org", "[Medalist] The cpu queue is moving again"),
        ]
        assert f"{site.url}/admin/status/" in server.inbox[0].get_content()

    web = next(c for c in psutil.Process(site.server.pid).children() if "gunicorn" in c.cmdline())
    web.children()[0].kill()
    site.printed("(SIGKILL)")
    family = psutil.Process(site.server.pid).children(recursive=True)
    os.kill(site.server.pid, signal.SIGTERM)
    assert site.server.wait(60) == 0
    assert psutil.wait_procs(family, timeout=30)[1] == []
    site.kill(signal.SIGTERM)

    lines = [json.loads(line) for each in site.processes for line in each.log.read_text().splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo and line["level"] for line in lines)
    assert {"gunicorn.error", "challenge.cli.site.supervisor", "challenge.domain.jobs.stall_alerts"} <= {
        line["logger"] for line in lines
    }
    steps = [line["message"].split()[:2] for line in lines if line.get("submission") == run]
    assert steps == [["Accepted", f"{run[:8]}."], ["Finished", "check"], ["Finished", "score"]]


def with_settings(site):
    return site.environment | {"DJANGO_SETTINGS_MODULE": "challenge.settings"}


@pytest.mark.long
def test_warnings_and_crashes_are_json_too(tmp_path):
    script = "import django, warnings; django.setup(); warnings.warn('Mind.'); raise KeyError('gone')"
    environment = with_settings(RunningSite(tmp_path, MEDALIST_JSON_LOGS="1"))
    done = subprocess.run([MEDALIST[0], "-c", script], env=environment, capture_output=True, text=True)
    warning, crash = map(json.loads, done.stderr.splitlines())
    assert (warning["logger"], "Mind." in warning["message"]) == ("py.warnings", True)
    assert (done.returncode, crash["level"], crash["exception"][-16:]) == (1, "CRITICAL", "KeyError: 'gone'")


@pytest.mark.long
def test_doctor_on_a_bucket_and_a_broker_that_are_wrong_open_full_or_frozen(tmp_path, new_database):
    with s3_server() as s3, redis_server() as broker:
        servers = {"DATABASE_URL": new_database(), "REDIS_URL": broker.url} | s3.environment()
        site = RunningSite(tmp_path, MEDALIST_SECRET_KEY=os.urandom(32).hex(), **servers)
        subprocess.run([*MEDALIST, "migrate"], env=site.environment, check=True)

        def keys():
            return [each["Key"] for each in s3.client.list_objects_v2(Bucket="medalist")["Contents"]]

        before = keys()
        assert doctor(site, "storage", "broker")[0] == 0
        assert (
            "is not this database's"
            in doctor(site, "storage", MEDALIST_S3_URL="s3://medalist/x")[1]["storage"]
        )
        refused = doctor(site, "storage", AWS_SECRET_ACCESS_KEY="mistyped")[1]["storage"]
        assert (refused[:7], "AWS_ settings" in refused) == ("failed:", True)
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
        policy = {"Version": "2012-10-17", "Statement": [rule | {"Resource": "arn:aws:s3:::medalist/*"}]}
        s3.client.put_bucket_policy(Bucket="medalist", Policy=json.dumps(policy))
        assert doctor(site, "storage")[1]["storage"].startswith("failed: Anyone can read s3://medalist/")
        assert keys() == before

        with redis.Redis.from_url(broker.url) as client:
            client.config_set("maxmemory", 1)
        assert "maxmemory" in doctor(site, "broker")[1]["broker"]
        for server in (broker, s3):
            server.process.send_signal(signal.SIGSTOP)
        try:
            status, lines = doctor(site, "broker", "storage", "database")
        finally:
            for server in (broker, s3):
                server.process.send_signal(signal.SIGCONT)
    assert (status, lines["broker"][:7]) == (1, "failed:")
    assert lines["storage"].startswith("failed: The check did not finish in 30 s.")
    assert lines["database"].startswith("warning: PostgreSQL has fsync off")
