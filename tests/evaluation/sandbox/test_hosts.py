"""What a host has or lacks: programs, a cgroup and GPUs. The last two are stand-ins in ordinary folders."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from evaluation.contract import Unavailable
from evaluation.sandbox import engines
from evaluation.sandbox.bubblewrap import cgroups
from evaluation.sandbox.bubblewrap.engine import Bubblewrap
from evaluation.sandbox.description import Cause
from evaluation.sandbox.host import gpus
from evaluation.sandbox.host.settings import read_settings
from tests.evaluation.sandbox.conftest import carry_on, files_in


def put_on_path(monkeypatch, folder, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_a_host_without_the_programs_says_what_to_install_and_does_not_turn_to_docker(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, skopeo="", docker=f"echo > {tmp_path}/called")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="`apt-get install bubblewrap umoci`"):
        engines.find(tmp_path / "cache", 10**9)
    assert not (tmp_path / "called").exists()


def test_an_old_bubblewrap_is_named(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, bwrap="echo bubblewrap 0.8.0")
    with pytest.raises(Unavailable, match=r"0\.11 or later, and this host has bubblewrap 0\.8\.0"):
        engines.find(tmp_path / "cache", 10**9)


def test_a_sandbox_that_cannot_be_built_is_the_hosts_fault(engine, describe, tmp_path):
    description = describe("true")
    not_a_folder = replace(description.image, location=__file__)
    with pytest.raises(Unavailable, match=r"cannot start a sandbox \(bwrap: "):
        engine.run(replace(description, image=not_a_folder), carry_on)


@pytest.mark.parametrize(
    ("name", "value"), [("ENGINE", "none"), ("USER", "0"), ("CGROUP", "x"), ("GPUS", "a")]
)
def test_a_wrong_setting_is_named(monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(f"MEDALIST_SANDBOX_{name}", value)
    with pytest.raises(Unavailable, match=f"MEDALIST_SANDBOX_{name} must be"):
        engines.find(tmp_path, 10**9)


@pytest.mark.parametrize(
    ("file", "events", "cause"),
    [("memory.events", "max 9\noom 1\n", Cause.MEMORY), ("pids.events", "max 1\n", Cause.PROCESSES)],
)
def test_a_delegated_cgroup_gets_the_limits_and_gives_the_cause(
    describe, cache, tmp_path, file, events, cause
):
    parent, joined = tmp_path / "cgroup", []
    parent.mkdir()
    (parent / "cgroup.subtree_control").write_text("cpu")

    def play_the_kernel():
        for members in parent.glob("*/cgroup.procs"):
            if (pid := members.read_text()) and psutil.Process(int(pid)).children():
                joined.append(psutil.Process(int(pid)).name())
                (members.parent / file).write_text(events)

    engine = Bubblewrap(replace(read_settings(), cgroup=parent), cache, 10**9)
    assert engine.run(describe("sleep 10", memory_mb=123, processes=45), play_the_kernel).cause == cause
    written = {Path(name).name: text for name, text in files_in(parent).items()}
    assert set(joined) == {"bwrap"}
    assert written.items() >= {
        ("cgroup.subtree_control", "+memory +pids"),
        ("memory.max", "123000000"),
        ("memory.swap.max", "0"),
        ("memory.oom.group", "1"),
        ("pids.max", "47"),
    }


def test_a_command_that_a_host_short_of_memory_killed_has_not_failed(engine, describe, monkeypatch, tmp_path):
    monkeypatch.setattr(cgroups, "own_cgroup", lambda: tmp_path)
    events = tmp_path / "memory.events"
    events.write_text("oom 0\noom_kill 3\n")
    assert engine.run(describe("kill -9 $$"), carry_on).cause == Cause.FAILED

    def play_the_kernel():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.cmdline() == ["sleep", "10"]:
                    events.write_text("oom 0\noom_kill 4\n")
                    process.kill()

    with pytest.raises(OSError, match="host ran out of memory"):
        engine.run(describe("sleep 10"), play_the_kernel)


def test_a_folder_that_is_no_cgroup_is_not_passed_over(monkeypatch, cache, tmp_path):
    monkeypatch.setenv("MEDALIST_SANDBOX_CGROUP", str(tmp_path))
    with pytest.raises(Unavailable, match="MEDALIST_SANDBOX_CGROUP cannot be used"):
        engines.find(cache, 10**9)


def test_only_a_run_that_asks_gets_the_workers_gpu_and_driver(engine, describe, cache, monkeypatch, tmp_path):
    monkeypatch.setattr(gpus, "DEVICE_FOLDER", tmp_path)
    description = describe("cat /dev/nvidia* $LD_LIBRARY_PATH/lib*; nvidia-smi")
    with pytest.raises(Unavailable, match="has no NVIDIA GPU"):
        engine.run(replace(description, gpu=True), carry_on)

    for name in ("nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "libcuda.so.580.1"):
        (tmp_path / name).write_text(f"{name}\n")
        (tmp_path / name).chmod(0o644)
    libraries = [
        f"libcuda.so.1 (libc6,x86-64) => {tmp_path}/libcuda.so.580.1",
        "libcuda.so.1 (libc6) => /32-bit/libcuda.so.1",
        "libcudart.so.12 (libc6,x86-64) => /toolkit/libcudart.so.12",
    ]
    listing = "\n".join(f"echo '\t{line}'" for line in libraries)
    put_on_path(monkeypatch, tmp_path, ldconfig=listing, **{"nvidia-smi": "echo smi"})
    second_gpu = Bubblewrap(replace(read_settings(), gpus=[1]), cache, 10**9)
    outcome = second_gpu.run(replace(description, gpu=True), carry_on)
    assert outcome.log.split() == ["nvidia-uvm", "nvidia1", "nvidiactl", "libcuda.so.580.1", "smi"]
    assert "can't open '/dev/nvidia*'" in second_gpu.run(description, carry_on).log
