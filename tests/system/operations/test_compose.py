"""docker-compose.yml's own commands, environment and health checks, run without Docker.

Only host names, ports and paths are changed, to loopback and a temporary folder.
"""

import json
import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import pytest

from tests.site.support.tus import BYTES, TUS, metadata
from tests.support.data import ROOT
from tests.support.files import write, zipped
from tests.support.running_site import RunningSite, clean_environment
from tests.support.servers import free_ports, program, wait_for

SECRETS = ("MEDALIST_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
OURS = {"medalist": str(Path(sys.executable).with_name("medalist")), "python": sys.executable}
PHRASE = "a long and odd phrase"


def compose():
    for command in ([f"{sys.prefix}/programs/bin/docker-compose"], ["docker", "compose"], ["docker-compose"]):
        with suppress(OSError, subprocess.CalledProcessError):
            if not subprocess.check_output([*command, "version", "--short"], text=True).startswith("1."):
                return command
    return pytest.skip("needs Docker Compose 2 or later")


def configure(folder, variables, *options):
    """From a copy, since the checkout may have a .env of its own."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = [*compose(), *options, "config", "--format", "json"]
    inherited = {name: value for name, value in clean_environment().items() if name not in SECRETS}
    return subprocess.run(command, cwd=folder, env=inherited, capture_output=True, text=True)


def settings(url):
    return {"MEDALIST_URL": url} | {name: secrets.token_hex(32) for name in SECRETS}


def test_nothing_has_a_default_secret_runs_as_root_or_is_open_but_the_proxy(tmp_path):
    given = settings("https://localhost")
    for missing in given:
        done = configure(tmp_path, {name: value for name, value in given.items() if name != missing})
        assert f"{missing} is missing a value" in done.stderr
    elsewhere = {"DATABASE_URL": "postgresql://db/x", "REDIS_URL": "redis://r", "MEDALIST_S3_URL": "s3://b"}
    assert "algorithm-worker" not in json.loads(configure(tmp_path, given).stdout)["services"]
    services = json.loads(configure(tmp_path, given | elsewhere, "--profile", "*").stdout)["services"]
    assert services["algorithm-worker"]["command"] == ["worker", "--queue", "algorithms"]
    assert [name for name, service in services.items() if "security_opt" in service] == [
        "algorithm-worker",
        "program-worker",
    ]
    assert (services["program-worker"]["command"][-1], services["program-worker"]["profiles"]) == (
        "cpu",
        ["programs"],
    )
    assert not any("docker.sock" in str(service) or "privileged" in service for service in services.values())
    assert elsewhere.items() <= services["gpu-worker"]["environment"].items()
    assert services["gpu-worker"]["command"] == ["worker", "--queue", "gpu"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
    for name, service in services.items():
        users = [service.get("user")]
        if "build" in service:
            dockerfile = ROOT / Path(service["build"]["context"]).relative_to(tmp_path) / "Dockerfile"
            users = re.findall(r"^USER (\w+)", dockerfile.read_text(), re.M)
        assert users[-1] not in (None, "root", "0"), name


class Containers(RunningSite):
    """Each service as a process."""

    def __init__(self, folder, cluster, proxy):
        super().__init__(folder)
        # Docker passes the host's proxy to every container.
        self.proxies = {"HTTP_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
        self.outside, self.cluster, self.running = self.environment, cluster, {}
        self.ports = dict(zip(["5432", "6379", "8000", "2020", "80", "443"], free_ports(6), strict=True))
        self.url = f"https://localhost:{self.ports['443']}"
        self.given = settings(self.url) | {"MEDALIST_METRICS_TOKEN": secrets.token_hex(16)}
        self.services = json.loads(configure(folder, self.given, "--profile", "algorithms").stdout)[
            "services"
        ]

    def mapped(self, text):
        # Caddy spares `localhost` and 127.0.0.1 the proxy, but takes LOCALHOST for a name like `web`.
        text = re.sub(r"\bweb(?=:\d)", "LOCALHOST", text)
        text = re.sub(r"\b(postgres|redis)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"(?<![\w.])(5432|6379|8000|2020)\b", lambda port: str(self.ports[port[0]]), text)
        return text.replace("/etc/caddy", str(self.folder))

    def environment_of(self, name):
        own = {key: self.mapped(value) for key, value in self.services[name]["environment"].items()}
        places = {
            "postgres": {"PGDATA": f"{self.cluster}/data", "PGPORT": str(self.ports["5432"])},
            "proxy": dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(self.folder)),
        }
        return self.outside | own | places.get(name, {}) | self.proxies

    def command_of(self, words):
        return [OURS.get(words[0]) or program(words[0]), *map(self.mapped, words[1:])]

    def is_healthy(self, name):
        form, *words = self.services[name]["healthcheck"]["test"]
        assert form == "CMD"
        done = subprocess.run(self.command_of(words), env=self.environment_of(name), capture_output=True)
        return done.returncode == 0

    def wait_until_healthy(self, name):
        def healthy():
            assert self.running[name].poll() is None, f"{name} ended"
            return self.is_healthy(name)

        wait_for(healthy, what=name)

    def up(self):
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    self.wait_until_healthy(other)
                else:
                    assert self.running[other].wait(120) == 0
            self.environment = self.environment_of(name)
            starters = {"postgres": self._postgres, "redis": self._redis, "proxy": self._proxy}
            self.running[name] = starters.get(name, self._medalist)(self.services[name]["command"])
        self.environment, self.server = self.environment_of("web"), self.running["web"]

    def _medalist(self, words):
        entrypoint = json.loads(re.search("^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1])
        return self.spawn(self.command_of(entrypoint + words))

    def _redis(self, words):
        return self.spawn([*self.command_of(words), "--bind", "127.0.0.1"])

    def _postgres(self, words):
        """First what its image's entrypoint does: a user, with a password and a database of its name."""
        options, user = {"cwd": self.cluster}, self.environment["POSTGRES_USER"]
        write(self.cluster / "password", self.environment["POSTGRES_PASSWORD"].encode())
        if os.geteuid() == 0:
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(self.cluster, options["user"], -1)
        quiet = options | {"env": self.environment, "check": True, "stdout": subprocess.DEVNULL, "text": True}
        setup = ["-U", user, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run([program("initdb"), *setup], **quiet)
        alone = [program("postgres"), "--single", "-F", "postgres"]
        subprocess.run(alone, input=f"CREATE DATABASE {user}", **quiet)
        return self.spawn([*self.command_of(words), "-h", "127.0.0.1", "-k", "", "-F"], **options)

    def _proxy(self, words):
        real = (ROOT / "deploy/Caddyfile").read_text()
        assert "\tadmin off\n\tskip_install_trust\n" in real
        local = f"\tlocal_certs\n\tdefault_bind 127.0.0.1\n\thttp_port {self.ports['80']}\n\tadmin off\n"
        (self.folder / "Caddyfile").write_text(self.mapped(real).replace("\tadmin off\n", local))
        return self.spawn(self.command_of(words))

    def ended(self, name):
        """Its status, within the time that Docker gives it after SIGTERM."""
        return self.running[name].wait(int(self.services[name]["stop_grace_period"].removesuffix("s")))

    def request(self, method, path, token=None, headers=None, **options):
        bearer = {"Authorization": f"Bearer {token or self.token}"}
        return self.client.request(method, path, headers=bearer | (headers or {}), **options)


@pytest.fixture
def site(tmp_path, toy_kinds):
    program("caddy")
    with ExitStack() as stack:
        cluster = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-postgres-")))
        dead_proxy = stack.enter_context(socket.socket())  # It is bound, and does not listen.
        dead_proxy.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead_proxy.getsockname()[1]}"
        site = stack.enter_context(Containers(tmp_path, cluster, proxy))
        yield site
        site.kill(signal.SIGINT)  # Killed outright, PostgreSQL would leave its shared memory behind.
        print(*(process.log.read_text()[-3000:] for process in site.processes), sep="\n")


def send_form(client, path, **fields):
    token = re.search('name="csrfmiddlewaretoken" value="(\\w+)"', client.get(path).text)[1]
    origin = {"Origin": str(client.base_url).rstrip("/")}
    return client.post(path, data=fields | {"csrfmiddlewaretoken": token}, headers=origin)


@pytest.mark.long
def test_services_start_in_order_and_score_a_submission_sent_over_tls(site, tmp_path):
    assert not any(map(site.is_healthy, ["postgres", "redis", "web", "proxy"]))
    site.up()
    site.wait_until_healthy("proxy")
    wait_for(lambda: list(tmp_path.glob("caddy/certificates/local/localhost/*.crt")), what="a certificate")
    trust = ssl.create_default_context(cafile=tmp_path / "caddy/pki/authorities/local/root.crt")
    site.client = browser = httpx.Client(base_url=site.url, verify=trust, trust_env=False, timeout=60)

    def answers():
        with suppress(httpx.ConnectError):
            return browser.get("/healthz").is_success

    wait_for(answers, what="TLS")
    account = {"username": "root", "email": "root@example.org", "password1": PHRASE, "password2": PHRASE}
    assert send_form(browser, site.printed(r"first admin at [^ ]+(/setup/[^/]+/)"), **account).is_redirect
    browser.cookies.clear()
    login = send_form(browser, "/accounts/login/", login="root", password=PHRASE)
    assert [cookie.secure for cookie in browser.cookies.jar if cookie.name == "sessionid"] == [True]
    assert login.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert browser.get("/admin/").status_code == 200
    browser.cookies.clear()

    task = site.add_task("quiz", write(tmp_path / "answers.json", b'{"a": "yes", "b": "no"}'))
    run = zipped({"answers.json": b'{"a": "yes", "b": "yes"}', "ballast": os.urandom(34 << 20)}, 0)
    described = metadata(filename="run.zip", description="語" * 2_000, unknown="x" * 16_000)
    assert len(described) > 29_000
    declared = {"Upload-Length": str(len(run)), "Upload-Metadata": described}
    begun = site.request("POST", f"{task}/uploads", headers=TUS | declared)
    assert begun.status_code == 201, begun.text
    piece = TUS | {"Upload-Offset": "0", "Content-Type": BYTES}
    stored = site.request("PATCH", begun.headers["Location"], headers=piece, content=run)
    outcome = site.outcome(stored.headers["Submission-Id"])
    assert (outcome["status"], outcome["metrics"]["length"]) == ("scored", 3)
    stand_in = site.running["stand-in-worker"]  # It logs a job after it has stored the result.
    wait_for(lambda: outcome["id"] in stand_in.log.read_text(), what="the run in the stand-in's log")

    token = site.given["MEDALIST_METRICS_TOKEN"]
    assert not browser.get("/metrics").is_success
    assert site.request("GET", "/metrics", token).is_success
    with httpx.Client(trust_env=False, base_url=f"http://127.0.0.1:{site.ports['8000']}") as behind:
        assert behind.get("/account/").headers["Location"] == f"{site.url}/account/"
        assert behind.get("/metrics", headers={"Authorization": f"Bearer {token}"}).is_success

    check = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    checking = site.spawn(check)
    assert site.services["cpu-worker"]["healthcheck"] == site.services["stand-in-worker"]["healthcheck"]
    assert site.is_healthy("cpu-worker")
    assert checking.wait(120) == 0
    assert checking.log.read_text() == "System check identified no issues (2 silenced).\n"

    ours = ["proxy", "web", "cpu-worker", "stand-in-worker", "algorithm-worker"]
    for name in ours:
        site.running[name].terminate()
    assert [site.ended(name) for name in ours] == [0] * 5
    for name in ours:
        log = site.running[name].log.read_text()
        assert all(json.loads(line) for line in log.splitlines()), name
        assert not any(site.given[secret] in log for secret in (*SECRETS, "MEDALIST_METRICS_TOKEN")), name
