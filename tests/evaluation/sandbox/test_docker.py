"""The Docker and Podman adapter, against a stand-in program. No real engine is ever called."""

import json
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from evaluation.contract import Unavailable
from evaluation.sandbox import engines, images
from evaluation.sandbox.description import Cause, Description, Image, Limits, Mount
from evaluation.sandbox.docker.client import Client
from evaluation.sandbox.host import gpus
from evaluation.sandbox.host.settings import HostSettings
from tests.evaluation.sandbox.conftest import carry_on, files_in, folder_of
from tests.support.container_images import write_image

IMAGE = Image(location="localhost/medalist-algorithm:abc", entrypoint=["python"], arguments=["--fast"])
# It notes each call, and then runs the script that the test wrote for that subcommand.
STAND_IN = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
env > environment
output=$(echo "$*" | sed -n 's|.*source=\\([^ ]*\\),target=/output.*|\\1|p')
[ -z "$output" ] || echo "$output" > output-folder
[ ! -e "on-$1" ] || . "./on-$1"
"""


class StandIn:
    def __init__(self, folder):
        self.folder = folder

    def on(self, **scripts):
        for subcommand, script in scripts.items():
            (self.folder / f"on-{subcommand}").write_text(script)

    def inspects_as(self, size=0, **state):
        state = {"Running": False, "OOMKilled": False, "ExitCode": 0, "Error": ""} | state
        self.on(container=f"echo '{json.dumps([{'State': state, 'SizeRw': size}])}'")

    def calls(self):
        return [line.split() for line in (self.folder / "calls").read_text().splitlines()]

    def engine(self, budget=10**9):
        return engines.find(self.folder / "cache", budget)


@pytest.fixture
def docker(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "docker").write_text(STAND_IN)
    (folder / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("MEDALIST_SANDBOX_ENGINE", "docker")
    assert shutil.which("docker") == str(folder / "docker")
    return StandIn(folder)


@pytest.fixture
def description(tmp_path):
    limits = Limits(seconds=10, memory_mb=500, processes=10, tmp_mb=2, shm_mb=3, output_mb=1)
    return Description(IMAGE, [], "/output", tmp_path / "output", limits)


def test_the_command_confines_the_container(description):
    mounts = [Mount(Path("/data/a,b"), "/input"), Mount(Path("/copy"), "/workspace/inputs", writable=True)]
    client = Client(Path("docker"), Path("/bin/busybox"), HostSettings("docker", 65533, None, None))
    described = replace(description, mounts=mounts, command=["sh", "--privileged"], environment={"A": "b"})
    assert client.run_arguments(described, "name", Path("/out")) == [
        *("run", "--name=name", "--pull=never", "--init", "--network=none", "--hostname=sandbox"),
        *("--user=65533:65533", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none"),
        *("--ulimit=core=0", "--memory=500000000", "--memory-swap=500000000", "--pids-limit=522"),
        *("--shm-size=3065536", "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size=2065536", "--workdir=/"),
        "--mount=type=bind,source=/bin/busybox,target=/.sandbox/busybox,readonly",
        '--mount=type=bind,"source=/data/a,b",target=/input,readonly',
        "--mount=type=bind,source=/copy,target=/workspace/inputs",
        "--mount=type=bind,source=/out,target=/output",
        *("--env=HOME=/tmp", "--env=A=b", "--env=NVIDIA_VISIBLE_DEVICES=void"),
        *("--entrypoint=sh", "localhost/medalist-algorithm:abc", "--privileged"),
    ]


@pytest.mark.parametrize(
    ("engine_name", "numbers", "options"),
    [
        ("docker", None, {"--gpus=all"}),
        ("docker", [0, 2], {'--gpus="device=0,2"'}),
        ("podman", None, {"--device=nvidia.com/gpu=all", "--userns=keep-id", "--http-proxy=false"}),
        ("podman", [1], {"--device=nvidia.com/gpu=1"}),
    ],
)
def test_each_engine_is_asked_for_gpus_in_its_own_way(description, engine_name, numbers, options):
    client = Client(Path(engine_name), Path("busybox"), HostSettings(engine_name, None, None, numbers))
    assert options <= set(
        client.run_arguments(replace(description, gpu=True, command=["a"]), "n", Path("/o"))
    )


def test_a_run_gives_its_outputs_and_log_and_its_container_is_removed(
    docker, description, monkeypatch, tmp_path
):
    monkeypatch.setenv("PLANTED_SECRET", "planted")
    inputs = folder_of(tmp_path / "inputs", {"scan": "scan"})
    docker.on(run='echo result > "$output/a"; echo printed; cp environment of-run')
    docker.inspects_as()
    outcome = docker.engine().run(
        replace(description, mounts=[Mount(inputs, "/in", writable=True)]), carry_on
    )
    assert (outcome.cause, outcome.log) == (Cause.SUCCEEDED, "printed\n")
    assert files_in(tmp_path / "output") == {"a": "result\n"}
    run = docker.calls()[1]
    assert run[-3:] == ["--entrypoint=python", IMAGE.location, "--fast"]
    assert str(inputs) not in " ".join(run)
    assert docker.calls()[-1] == ["rm", "--force", run[1].removeprefix("--name=")]
    assert "PLANTED_SECRET" not in (docker.folder / "of-run").read_text()


@pytest.mark.parametrize(
    ("script", "inspected", "cause"),
    [
        ("exit 125", {"ExitCode": 125}, Cause.FAILED),
        ("exit 137", {"ExitCode": 137, "OOMKilled": True}, Cause.MEMORY),
        (
            "exit 127",
            {"ExitCode": 127, "Error": "exec: python: executable file not found"},
            Cause.NOT_STARTED,
        ),
        ("", {"size": 2_000_001}, Cause.DISK),
        ('head -c 1000001 /dev/zero > "$output/a"; sleep 10', {}, Cause.OUTPUT_BYTES),
        ('ln -s "$PWD/calls" "$output/a"', {}, Cause.BAD_OUTPUT),
        pytest.param("sleep 10", {"Running": True}, Cause.TMP, marks=pytest.mark.long),
    ],
)
def test_a_containers_end_has_its_cause(docker, description, script, inspected, cause):
    docker.on(run=script, exec="echo /tmp 505 0 4096; echo pids 4")
    docker.inspects_as(**inspected)
    assert docker.engine().run(description, carry_on).cause == cause
    assert docker.calls()[-1][:2] == ["rm", "--force"]


def test_faults_of_the_engine_are_no_outcome(docker, description, monkeypatch, tmp_path):
    docker.on(run="exit 125", container="echo []; exit 1")
    with pytest.raises(OSError, match=r"docker could not run the container \(exit status 125\)"):
        docker.engine().run(description, carry_on)
    monkeypatch.setattr(gpus, "DEVICE_FOLDER", tmp_path)
    with pytest.raises(Unavailable, match="no NVIDIA GPU"):
        docker.engine().run(replace(description, gpu=True), carry_on)
    docker.on(info="echo permission denied >&2; exit 1")
    with pytest.raises(Unavailable, match="permission denied"):
        docker.engine()


def test_a_server_is_called_through_the_mounted_busybox(docker, description, tmp_path):
    answer = """[ "$5 $6 $7" = "nc 127.0.0.1 4743" ] || exit
    read method rest; [ $method = GET ] && exec echo HTTP/1.1 200 OK
    echo result > "$(cat output-folder)/a"; echo HTTP/1.1 201 Created"""
    docker.on(run="sleep 10", exec=f"[ -e output-folder ] || exit 1; {answer}")
    docker.inspects_as(Running=True)
    with docker.engine().serve(description, carry_on, input_target="/input") as session:
        outcome = session.invoke(folder_of(tmp_path / "inputs", {"scan": ""}), tmp_path / "output")
    assert (outcome.cause, files_in(tmp_path / "output")) == (Cause.SUCCEEDED, {"a": "result\n"})


def test_an_image_is_loaded_once_without_its_own_tags_and_removed_to_make_room(docker, tmp_path):
    archive = write_image(tmp_path / "image", "true")
    docker.on(load='cp "$3" loaded.tar')
    for _ in range(2):
        with docker.engine().image("abc", lambda: archive, carry_on) as image:
            assert (image.location, image.command) == (IMAGE.location, ["/bin/sh", "/run.sh"])
    assert [call[0] for call in docker.calls()].count("load") == 1
    with tarfile.open(docker.folder / "loaded.tar") as loaded:
        assert [each["RepoTags"] for each in json.load(loaded.extractfile("manifest.json"))] == [
            [image.location]
        ]
    assert images.inspect(docker.folder / "loaded.tar", "loaded").command == image.command

    with docker.engine(budget=1000).image("abc", lambda: archive, carry_on):
        assert docker.calls()[-1][0] != "rmi"
    assert docker.calls()[-1] == ["rmi", image.location]
