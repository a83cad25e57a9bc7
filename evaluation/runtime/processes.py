"""Spread work that holds the GIL over several child processes, which end when their parent does.

A child runs this module. It reads pickled jobs from its standard input, and answers each with a pickled error
or None.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

Job = Callable[[], None]


def run_in_processes(jobs: Sequence[Job], processes: int) -> None:
    """Call each job, up to `processes` of them at once. If one raises an error, stop the rest and raise it.

    The jobs must be picklable. If only one can run at a time, they run in this process.
    """
    processes = min(processes, len(jobs))
    if processes <= 1:
        for job in jobs:
            job()
        return
    idle = SimpleQueue[subprocess.Popen[bytes]]()

    def run(job: Job) -> None:
        child = idle.get()
        try:
            _run_in_child(job, child)
        finally:
            idle.put(child)

    with ThreadPoolExecutor(processes) as threads, ExitStack() as children:
        for _ in range(processes):
            child = children.enter_context(_start_child())
            children.callback(child.kill)
            idle.put(child)
        list(threads.map(run, jobs))


def _start_child() -> subprocess.Popen[bytes]:
    # With -P, a module in the current folder cannot shadow one of ours. In a process group of its own, the
    # child leaves Ctrl-C to its parent.
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)


def _run_in_child(job: Job, child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        # Bytes left in the buffer of `child.stdin` would raise a second error when it is closed.
        with open(child.stdin.fileno(), "wb", closefd=False) as stream:
            pickle.dump(job, stream)
        error = pickle.load(child.stdout)
    except (BrokenPipeError, EOFError):
        raise ChildProcessError(f"A child process ended unexpectedly with status {child.wait()}.") from None
    if error is not None:
        raise error


def _serve_parent() -> None:
    jobs = SimpleQueue[Job]()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a job prints must not mix with the answers.

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        except EOFError:
            pass  # The parent is gone, so nobody is waiting for the running job.
        except Exception:
            traceback.print_exc()
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            jobs.get()()
        except Exception as error:
            error.add_note(f"In a child process:\n{traceback.format_exc()}")
            pickle.dump(error, answers)
        else:
            pickle.dump(None, answers)
        answers.flush()


if __name__ == "__main__":
    _serve_parent()
