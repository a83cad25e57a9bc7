import errno
import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from evaluation.runtime.processes import run_in_processes
from tests.support.data import ROOT
from tests.support.servers import wait_for


def shell(script, *arguments):
    """Return a job that runs a script, in which $PPID is the process that was given the job."""
    return partial(subprocess.check_call, ["sh", "-c", script, *arguments])


def test_each_job_runs_once_and_two_run_at_the_same_time(tmp_path):
    log = tmp_path / "log"
    # No job ends before two have started.
    job = shell('echo $PPID >> "$0"; until [ $(wc -l < "$0") -ge 2 ]; do sleep 0.01; done', log)
    run_in_processes([job] * 5, 2)
    pids = [*map(int, log.read_text().split())]
    assert (len(pids), len(set(pids))) == (5, 2)
    assert not any(map(psutil.pid_exists, pids))


def test_what_a_job_prints_is_not_taken_for_its_answer(capfd):
    run_in_processes([partial(print, "one", flush=True), partial(os.write, 1, b"two")], 2)
    assert sorted(capfd.readouterr().err) == sorted("one\ntwo")


def test_a_jobs_error_is_raised_as_it_is_and_stops_the_other_jobs(tmp_path):
    with pytest.raises(FileExistsError) as raised:
        run_in_processes([tmp_path.mkdir, partial(time.sleep, 600), partial(time.sleep, 600)], 2)
    assert (raised.value.errno, raised.value.filename) == (errno.EEXIST, str(tmp_path))


def test_a_child_that_dies_is_reported():
    with pytest.raises(ChildProcessError, match="ended unexpectedly with status 7"):
        run_in_processes([partial(os._exit, 7)] * 3, 2)


@pytest.mark.slow
def test_busy_children_end_when_their_parent_is_killed(tmp_path):
    job = "import os, time; os.mkdir(os.path.join(folder, str(os.getpid()))); time.sleep(60)"
    script = (
        "import functools, sys; from evaluation.runtime.processes import run_in_processes; "
        "run_in_processes([functools.partial(exec, sys.argv[1], {'folder': sys.argv[2]})] * 2, 2)"
    )
    with subprocess.Popen([sys.executable, "-c", script, job, tmp_path], cwd=ROOT) as parent:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2, what="both jobs")
        children = [psutil.Process(int(path.name)) for path in tmp_path.iterdir()]
        parent.kill()
    assert psutil.wait_procs(children, timeout=20)[1] == []
