"""What a sandbox can see and change. Each test plants what its sandbox then looks for."""

import os
import secrets
import select
import socket
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from evaluation.sandbox.description import Cause, Mount
from tests.evaluation.sandbox.conftest import carry_on, files_in, folder_of
from tests.support.container_images import write_python_image


def test_inputs_that_only_their_owner_can_read_become_outputs(run, tmp_path):
    inputs = folder_of(tmp_path / "inputs", {"case/scan.txt": "scan"})
    script = (
        "mkdir /output/a; tr a-z A-Z < /input/case/scan.txt > /output/a/b; echo out; echo err >/dev/stderr"
    )
    outcome = run(script, [Mount(inputs, "/input")])
    assert (outcome.cause, outcome.exit_status, outcome.log) == (Cause.SUCCEEDED, 0, "out\nerr\n")
    assert files_in(tmp_path / "output") == {"a/b": "SCAN"}
    assert (tmp_path / "output/a/b").stat().st_uid == os.geteuid()


def test_a_listener_of_the_host_is_out_of_reach_but_the_own_loopback_works(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        own = "echo own > /tmp/index.html; httpd -p 8000 -h /tmp; wget -q -O - http://localhost:8000/"
        outcome = run(f"{own}; tail -n +3 /proc/net/dev | cut -d: -f1; echo hello | nc -w 1 127.0.0.1 {port}")
        assert select.select([listener], [], [], 0)[0] == []
    assert outcome.cause == Cause.FAILED
    assert outcome.log.split()[:3] == ["own", "lo", "nc:"]
    assert "Connection refused" in outcome.log


def test_planted_ground_truth_and_another_runs_outputs_are_out_of_reach(engine, describe, run, tmp_path):
    name = f"planted-{secrets.token_hex(8)}"
    truth = tmp_path / name
    truth.write_text("the answers")
    truth.chmod(0o644)
    inputs = folder_of(tmp_path / "inputs", {"scan": "scan"})
    (inputs / "link").symlink_to(truth)
    other = describe(f"for f in / /tmp /dev/shm /output; do echo theirs > $f/{name}; done")
    assert engine.run(replace(other, output_folder=tmp_path / "theirs"), carry_on).cause == Cause.SUCCEEDED
    assert files_in(tmp_path / "theirs") == {name: "theirs\n"}

    paths = f"{truth} /input/link /input/../{name} /proc/1/root{truth} {tmp_path}/theirs/{name}"
    outcome = run(f"find / -name {name} 2>/dev/null; cat {paths}", [Mount(inputs, "/input")])
    assert outcome.cause == Cause.FAILED
    assert [line.endswith("No such file or directory") for line in outcome.log.splitlines()] == [True] * 5


def test_no_variable_or_descriptor_of_the_worker_reaches_the_sandbox_or_bubblewrap(
    engine, describe, monkeypatch, tmp_path
):
    monkeypatch.setenv("PLANTED_SECRET", "planted-value")
    seen = {}

    def look_from_outside():
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # The command's own processes come and go.
                environment, files = child.environ(), [file.path for file in child.open_files()]
                if child.name() == "bwrap":
                    seen[child.pid] = (environment, child.uids().real, files)

    with (tmp_path / "planted-file").open("w") as planted:
        os.set_inheritable(planted.fileno(), True)
        description = describe("env | sort; echo; cat /proc/[0-9]*/environ; ls -l /proc/[0-9]*/fd; sleep 0.2")
        outcome = engine.run(replace(description, environment={"OURS": "added"}), look_from_outside)
    assert outcome.log.partition("\n\n")[0].splitlines() == [
        "HOME=/root",
        "HOSTNAME=sandbox",
        "OF_IMAGE=kept",
        "OURS=added",
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PWD=/",
        "SHLVL=1",
    ]
    assert "planted" not in outcome.log
    assert len(seen) >= 2  # One outside, and the sandbox's first process.
    for environment, uid, files in seen.values():
        assert (environment, uid) == ({}, os.geteuid() or 65533)
        assert planted.name not in files


def test_root_inside_has_no_privileges_and_sees_only_its_own_processes(run):
    status = "grep -E '^(CapPrm|CapEff|NoNewPrivs|Seccomp):' /proc/self/status"
    outcome = run(f"id -u; {status}; echo /proc/[0-9]*; unshare -U true 2>/dev/null || echo refused")
    assert outcome.log.split() == [
        *("0", "CapPrm:", "0" * 16, "CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"),
        *("/proc/1", "/proc/2", "refused"),
    ]


def test_changes_to_the_image_and_to_a_writable_mount_are_thrown_away(run, tmp_path):
    fixed, scratch = folder_of(tmp_path / "a", {"x": "1"}), folder_of(tmp_path / "b", {"x": "1", "in/y": "2"})
    mounts = [Mount(fixed, "/fixed"), Mount(scratch, "/workspace/inputs", writable=True)]
    change = "set -e; cd /workspace/inputs; cat x /run.sh; echo 9 >> x; rm -r in /run.sh; cat x"
    for _ in range(2):
        outcome = run(f"{change}; touch /fixed/x /dev/x /sys/x", mounts)
        assert outcome.log.startswith("1true19\n")
        assert outcome.log.count("Read-only file system") == 3
    assert (files_in(fixed), files_in(scratch)) == ({"x": "1"}, {"x": "1", "in/y": "2"})


@pytest.mark.long
def test_python_has_threads_and_shared_memory_but_no_keyring_or_unusual_socket(run_archive, tmp_path):
    source = """
import ctypes, errno, multiprocessing, platform, socket
print(sum(multiprocessing.Pool(3).map(abs, [-1, -2, -3])))
try:
    socket.socket(socket.AF_VSOCK)
except OSError as error:
    print(errno.errorcode[error.errno])
keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
print(ctypes.CDLL(None, use_errno=True).syscall(keyctl, -1), errno.errorcode[ctypes.get_errno()])
"""
    outcome = run_archive(write_python_image(tmp_path / "python.tar", source))
    assert outcome.log.split() == ["6", "EAFNOSUPPORT", "-1", "EPERM"]
