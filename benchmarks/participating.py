"""Time the client's start, a tus upload against a multipart one, and a page while uploads hang.

Run as `python -m benchmarks.participating`. Each figure is printed beside a baseline from the same run.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tusclient.client import TusClient

from tests.support.files import write
from tests.support.running_site import RunningSite
from tests.system.participating import LIVER, Terminal, large_run, stalled_upload


def timed(action: Callable[[], object], times: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return median(once() for _ in range(times))


def show(what: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    print(f"{what}: {seconds:.3f} s, {seconds / baseline_seconds:.2f}× {baseline} ({baseline_seconds:.3f} s)")


def client_start(site: RunningSite, folder: Path) -> None:
    terminal = Terminal(folder, [Path(sys.executable).with_name("medalist")])
    terminal.environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    terminal.run("login", site.url, typed=site.token)
    bare = timed(lambda: subprocess.run([sys.executable, "-c", "import django.db.models"], check=True), 11)
    for command in (["--help"], ["leaderboard", "c/t"]):
        show(
            f"medalist {command[0]}", timed(lambda c=command: terminal.run(*c), 11), "importing Django", bare
        )


def pages(site: RunningSite, task: str) -> None:
    def page() -> None:
        site.get("/challenges/c/tasks/t/").raise_for_status()

    idle = timed(page, 101)
    with ExitStack() as stack:
        for token in site.django("add_teams", 12):
            stack.enter_context(stalled_upload(site, task, token))
        show("The task page beside 12 slow uploads", timed(page, 101), "an idle site", idle)


def throughput(site: RunningSite, task: str, folder: Path) -> None:
    with large_run(folder / "run.zip", 10**9).open("rb") as stream:
        multipart = timed(lambda: site.outcome(site.submit(task, stream, "run.zip")))
    run = large_run(folder / "run.zip", 10**9 + 1)
    client = TusClient(f"{site.url}{task}/uploads", headers={"Authorization": f"Bearer {site.token}"})

    def by_tus() -> None:
        (uploader := client.uploader(str(run), chunk_size=32 << 20)).upload()
        site.outcome(uploader.request.response_headers["submission-id"])

    os.sync()
    show("1 GB by tus, until scored", timed(by_tus), "multipart", multipart)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, RunningSite(folder := Path(name)) as site:
        task = site.start().add_task("segmentation", write(folder / "a.nii", LIVER))
        site.outcome(site.submit(task, LIVER, "a.nii"))
        client_start(site, folder)
        pages(site, task)
        throughput(site, task, folder)
