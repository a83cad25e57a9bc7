"""Each limit ends a run with a cause of its own. Every script stops by itself, should a limit fail."""

from dataclasses import replace

import pytest

from evaluation.sandbox.description import MB, Cause, Mount
from tests.evaluation.sandbox.conftest import carry_on, files_in, folder_of
from tests.support.container_images import write_python_image


def fill(path, megabytes):
    return f"dd if=/dev/zero of={path} bs=1000000 count={megabytes} 2>/dev/null"


def hold(megabytes, seconds):
    """dd keeps its block in memory while it waits for the pipe."""
    return f"dd if=/dev/zero bs={megabytes}000000 count=1 | sleep {seconds}"


@pytest.mark.parametrize(
    ("script", "limits", "cause"),
    [
        ("trap '' TERM; sleep 10", {"seconds": 1}, Cause.TIME),
        (hold(100, 10), {"memory_mb": 50}, Cause.MEMORY),
        (f"for i in 1 2 3 4; do {hold(20, 10)} & done; wait", {"memory_mb": 50}, Cause.MEMORY),
        (f"{fill('/tmp/a', 12)}; {fill('/a', 12)}", {"memory_mb": 20}, Cause.MEMORY),
        ("for i in $(seq 200); do sleep 10 & done; wait", {"processes": 20}, Cause.PROCESSES),
        (fill("/tmp/a", 50), {"tmp_mb": 5}, Cause.TMP),
        (fill("/dev/shm/a", 50), {"shm_mb": 5}, Cause.SHM),
        (fill("/a", 50), {"tmp_mb": 5}, Cause.DISK),
        (fill("/output/a", 50), {"output_mb": 5}, Cause.OUTPUT_BYTES),
        ("truncate -s 100M /output/sparse", {"output_mb": 5}, Cause.OUTPUT_BYTES),
        (f"cd /output; {fill('a', 3)}; ln a b", {"output_mb": 5}, Cause.OUTPUT_BYTES),
        ("cd /output; touch $(seq 11)", {"output_files": 10}, Cause.OUTPUT_FILES),
        ("yes | head -c 20000000", {"log_kb": 10}, Cause.LOG),
    ],
)
def test_passing_a_limit_names_it_and_leaves_nothing(run, cache, tmp_path, script, limits, cause):
    outcome = run(f"touch /output/first; {script}", **limits)
    assert outcome.cause == cause
    assert outcome.seconds < 10
    assert len(outcome.log) == (10_000 if cause == Cause.LOG else 0)
    assert list((tmp_path / "output").iterdir()) == list((cache / "scratch").iterdir()) == []


def test_a_run_exactly_at_its_limits_succeeds(run, tmp_path):
    script = "cd /output; for i in $(seq 10); do head -c 100000 /dev/zero > $i; done; yes | head -c 1000"
    outcome = run(script, output_mb=1, output_files=10, log_kb=1)
    assert (outcome.cause, outcome.log) == (Cause.SUCCEEDED, "y\n" * 500)
    assert [path.stat().st_size for path in (tmp_path / "output").iterdir()] == [100_000] * 10


def test_memory_that_forked_processes_share_counts_once(run):
    holder = 'BEGIN { s = "x"; for (i = 0; i < 24; i++) s = s s; printf "%s", s }'
    forks = "for i in $(seq 12); do (sleep 0.5; true) & done; wait"
    outcome = run(f"big=$(awk '{holder}'); {forks}", memory_mb=150)
    assert outcome.cause == Cause.SUCCEEDED
    assert 2**24 < outcome.peak_memory_bytes < 150 * MB < 13 * 2**24


@pytest.mark.long
def test_a_program_that_keeps_starting_others_is_not_counted_twice(run_archive, tmp_path):
    source = """
import subprocess, time
held, end = b"x" * 200_000_000, time.time() + 4
while time.time() < end:
    subprocess.run(["/bin/busybox", "true"])
"""
    outcome = run_archive(write_python_image(tmp_path / "python.tar", source))
    assert outcome.cause == Cause.SUCCEEDED
    assert 200 * MB < outcome.peak_memory_bytes < 230 * MB


def test_what_is_written_to_a_writable_mount_counts_but_what_was_there_does_not(run, tmp_path):
    mounts = [Mount(folder_of(tmp_path / "inputs", {"scan": "x" * 3 * MB}), "/input", writable=True)]
    assert run(fill("/input/a", 1), mounts, tmp_mb=2).cause == Cause.SUCCEEDED
    assert run(fill("/input/a", 3), mounts, tmp_mb=2).cause == Cause.DISK


def test_a_failed_run_keeps_its_status_and_a_readable_log_but_no_output(run, tmp_path):
    outcome = run(r"touch /output/half; printf 'a\0b\377 \303\251'; exit 7")
    assert (outcome.cause, outcome.exit_status, outcome.log) == (Cause.FAILED, 7, "a\ufffdb\ufffd é")
    assert files_in(tmp_path / "output") == {}


def test_a_command_that_is_not_in_the_image_is_named(engine, describe):
    outcome = engine.run(replace(describe(""), command=["python", "main.py"]), carry_on)
    assert (outcome.cause, outcome.exit_status) == (Cause.NOT_STARTED, None)
    assert "python: No such file or directory" in outcome.log


@pytest.mark.parametrize(
    ("script", "remark"),
    [
        ("ln -s {planted} z", "The output z is a link, a pipe or a socket."),
        ("mkdir a; ln -s {planted.parent} a/z", "The output a/z is a link, a pipe or a socket."),
        ("mkfifo z", "The output z is a link, a pipe or a socket."),
        (r"touch $(printf 'a\377')", "The output a\ufffd has a backslash or an unprintable character"),
        (r"touch '..\z'", r"The output ..\z has a backslash"),
        ("mkdir -p $(yes a | head -n 1500 | tr '\n' /)", "The output's folders are nested too deeply."),
    ],
)
def test_outputs_that_are_not_plain_files_are_refused(run, tmp_path, script, remark):
    planted = tmp_path / "truth"
    planted.write_text("the answers")
    outcome = run("cd /output; touch good; " + script.format(planted=planted))
    assert outcome.cause == Cause.BAD_OUTPUT
    assert outcome.log.startswith(remark)
    assert list((tmp_path / "output").iterdir()) == []


def test_every_cause_has_a_short_code_and_its_own_sentence():
    assert max(map(len, Cause)) <= 20
    assert len({cause.sentence for cause in Cause}) == len(Cause)
