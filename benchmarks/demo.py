"""Time the demo from its start to its first leaderboard and to its last task, beside the first release's.

Each runs once, from a fresh copy of its code, so nothing is compiled yet. The libraries and DINOv2 are there
already, so the downloads of `make demo` are not timed. Inception is left out. With the argument `first`, each
demo is stopped as soon as it prints its logins.
"""

import shutil
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import first_release, images
from tests.support.data import ROOT
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.system import demo_checks

SOURCE_FOLDERS = ("challenge", "evaluation", "workers", "templates", "static")


@dataclass(frozen=True)
class Moment:
    """What has been used since the demo's start, in seconds."""

    wall: float
    processor: float  # By all of the demo's processes.
    others: float  # Processor time of everything else on the machine.

    def __str__(self) -> str:
        busy = self.others / self.wall / psutil.cpu_count()
        return f"{self.wall:6.1f} s, {self.processor:6.1f} s of CPU, other work {busy:4.0%} of the cores"


def machine_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def tree_seconds(pid: int) -> float:
    """Return the processor time of a process and its descendants, including those that have ended."""
    root, total = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def measure(code: Path, *, whole: bool, check: bool) -> dict[str, Moment]:
    with RunningSite(code.parent, code=code, PYTHONPATH=str(code), **images.ENVIRONMENT) as site:
        started, machine = time.monotonic(), machine_seconds()

        def now() -> Moment:
            used = tree_seconds(site.server.pid)
            return Moment(time.monotonic() - started, used, max(0, machine_seconds() - machine - used))

        def has_leaderboard() -> bool:
            response = site.get(f"{demo_checks.TASK}/leaderboard")
            return response.is_success and bool(response.json()["entries"])

        site.start("demo")
        wait_for(has_leaderboard, seconds=600, pause=0.25, what="the first leaderboard")
        moments = {"The first leaderboard": now()}
        site.printed("(The demo is ready)", seconds=600)
        moments["AMOS and the logins"] = now()
        if whole:
            for tasks in ("viewer", "image"):
                site.printed(f"(The {tasks} tasks are ready)", seconds=3_600)
            moments["Everything"] = now()
        for name, moment in moments.items():
            print(f"{code.parent.name:<8} {name:<22} {moment}", flush=True)
        if whole and check:
            demo_checks.assert_viewer_tasks_work(site)
            demo_checks.assert_image_tasks_work(site)
        return moments


def fresh_copy(folder: Path) -> Path:
    for name in SOURCE_FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "tests").symlink_to(ROOT / "tests")
    return folder


def main() -> None:
    whole = sys.argv[1:] != ["first"]
    images.dinov2()
    with tempfile.TemporaryDirectory() as name:
        new = measure(fresh_copy(Path(name, "today/code")), whole=whole, check=True)
        old = measure(first_release.unpack(Path(name, "beb933a/code")), whole=whole, check=False)
    for step in new:
        wall, processor = new[step].wall / old[step].wall, new[step].processor / old[step].processor
        print(f"{step:<22} {wall:.2f}× the time, and {processor:.2f}× the processor time")
    print("Targets: 1× for the first leaderboard, and 0.5× for everything.")


if __name__ == "__main__":
    main()
