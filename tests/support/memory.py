"""Measure the resident memory of processes."""

import subprocess
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil


def resident(process):
    """Return the bytes of memory that a process and all its descendants hold."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total


@contextmanager
def watching(pid, cap=None):
    """Provide an object whose `peak` is a process's highest memory use so far.

    Kill the process above `cap`.
    """
    process, seen, over = psutil.Process(pid), SimpleNamespace(peak=0), threading.Event()

    def watch():
        while not over.wait(0.02):
            seen.peak = max(seen.peak, resident(process))
            if cap and seen.peak > cap:
                return process.kill()
        return None

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        over.set()
        watcher.join()


def run_watched(command, *, cap):
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        watching(process.pid, cap) as seen,
    ):
        stdout, _ = process.communicate()
    assert seen.peak <= cap, f"killed at {seen.peak:,} bytes"
    return SimpleNamespace(returncode=process.returncode, stdout=stdout, peak=seen.peak)
