"""A sandbox ends with its worker, whoever that is, and leaves nothing behind."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from evaluation.sandbox.host import folders, keeper
from tests.evaluation.sandbox.conftest import files_in, folder_of
from tests.support.container_images import write_image
from tests.support.data import ROOT
from tests.support.servers import wait_for

WORKER = [sys.executable, "-m", "tests.evaluation.sandbox.worker"]
STUBBORN = "trap '' TERM HUP; for i in 1 2 3; do setsid sleep 20 & done; wait"
USER = 65532


def descendants_once_asleep(parent):
    """Return all of a process's descendants, once the sandbox's three sleepers are among them."""
    with suppress(psutil.Error):
        children = parent.children(recursive=True)
        if sum(child.cmdline()[:1] == ["sleep"] for child in children) == 3:
            return children
    return []


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_an_exception_from_supervise_ends_the_sandbox_and_propagates(engine, describe, cache):
    started, descriptors = [], psutil.Process().num_fds()
    others = psutil.Process().children(recursive=True)

    def stop_once_started():
        started.extend(descendants_once_asleep(psutil.Process()))
        if started:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        engine.run(describe(STUBBORN), stop_once_started)
    assert [process for process in started if process.is_running() and process not in others] == []
    assert list((cache / "scratch").iterdir()) == []
    assert psutil.Process().num_fds() <= descriptors


def test_a_command_that_gets_the_workers_signal_to_stop_has_not_failed(engine, describe):
    signalled = []

    def signal_all():
        if signalled:
            raise KeyboardInterrupt
        for process in descendants_once_asleep(psutil.Process()):
            with suppress(psutil.NoSuchProcess):  # The sleepers end with their shell.
                if process.name() == "sh":
                    signalled.append(process)
                    process.terminate()

    with pytest.raises(KeyboardInterrupt):
        engine.run(describe("for i in 1 2 3; do sleep 20 & done; wait"), signal_all)


def test_what_a_command_leaves_in_the_background_ends_with_it(run):
    seconds = f"20.{secrets.randbelow(10**9)}"
    assert run(f"setsid sleep {seconds} & sleep 0.1").seconds < 20
    assert [
        each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]
    ] == []


def test_a_sandbox_that_is_killed_from_outside_is_the_hosts_fault(engine, describe):
    def kill_bubblewrap():
        if started := descendants_once_asleep(psutil.Process()):
            next(
                each for each in started if each.name() == "bwrap" and each.parent().name() != "bwrap"
            ).kill()

    with pytest.raises(OSError, match="killed from outside"):
        engine.run(describe(STUBBORN), kill_bubblewrap)


@pytest.mark.slow
@pytest.mark.parametrize("with_keeper", [False, pytest.param(True, marks=pytest.mark.long)])
def test_after_sigkill_of_the_worker_no_process_or_copy_of_an_input_stays(tmp_path, with_keeper):
    write_image(tmp_path / "image.tar", STUBBORN)
    folder_of(tmp_path / "inputs", {"scan": "hidden"})
    scratch = tmp_path / "cache/scratch"
    with subprocess.Popen([*WORKER, tmp_path], cwd=ROOT) as worker:
        started = wait_for(lambda: descendants_once_asleep(psutil.Process(worker.pid)), what="the sandbox")
        assert len(list(scratch.iterdir())) == 1
        if with_keeper:
            [its_keeper] = psutil.Process(worker.pid).children()
            worker.send_signal(signal.SIGSTOP)
            its_keeper.kill()
        worker.kill()
    wait_for(lambda: not any(map(is_alive, started)), what="the sandbox's end", seconds=10)
    if with_keeper:  # Then the next worker tidies up.
        write_image(tmp_path / "image.tar", "true")
        subprocess.run([*WORKER, tmp_path], cwd=ROOT, check=True)
    assert list(scratch.iterdir()) == []
    assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text()


@pytest.mark.slow
def test_a_worker_that_is_not_root_reads_outputs_that_forbid_reading():
    folder = Path(tempfile.mkdtemp())
    try:
        script = "mkdir /output/a; echo more >> /input/scan; cp /input/scan /output/a/b; id -u"
        write_image(folder / "image.tar", f"{script}; chmod 0 /output/a/b /output/a /output")
        folder_of(folder / "inputs", {"scan": "scan "})
        shutil.copy(keeper.__file__, folder)
        folders.give_to(USER if os.geteuid() == 0 else None, folder)
        printed = subprocess.check_output([*WORKER, folder, str(USER)], cwd=ROOT)
        assert json.loads(printed) == ["succeeded", "0\n"]
        assert files_in(folder / "output") == {"a/b": "scan more\n"}
        assert (folder / "output/a/b").stat().st_uid == (os.geteuid() or USER)
        assert (files_in(folder / "inputs"), files_in(folder / "cache/scratch")) == ({"scan": "scan "}, {})
    finally:
        folders.remove(folder)
