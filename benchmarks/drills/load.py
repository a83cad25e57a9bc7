"""Measure the load that a site can take: page times during uploads, and requests and submissions a second."""

import http.client
import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import psutil

from benchmarks.drills.cluster import Cluster, Servers
from benchmarks.drills.sample_submissions import Volumes
from benchmarks.drills.sender import Sender
from evaluation import wording

LEADERBOARD = "/challenges/c/tasks/t/"
_BLOCK = 100_000


def load(servers: Servers) -> str:
    """Measure a site with two web processes and a leaderboard of 50 teams, and return the figures as text."""
    with Cluster(servers) as cluster:
        submissions = Volumes(cluster.start().folder)
        task, tokens = cluster.open_task(submissions.kind, submissions.truth, teams=50)
        lines = [_throughput(cluster, task, tokens, submissions, workers) for workers in (1, 2)]
        cluster.add_worker()
        cluster.await_workers()
        cluster.await_rest()
        for title, path in (
            ("The leaderboard's page", LEADERBOARD),
            ("The leaderboard by the API", f"{task}/leaderboard"),
        ):
            times = _read(cluster, path, readers=8, pause=0, until=_after(10))
            lines.append(f"{title}: {len(times) / 10:.0f} requests a second.")
        lines.append(f"Without uploads: {_percentiles(_read(cluster, LEADERBOARD, until=_after(10)))}")
        times, line = _streaming(cluster, task, tokens, uploads=20, pace=2_500_000, seconds=30)
        assert _p95(times) < 0.2, [*lines, line]
        lines += [line, _streaming(cluster, task, tokens, uploads=200, pace=100_000, seconds=20)[1]]
        web, worker = (_megabytes(host.server.pid) for host in (cluster.webs[0], cluster.workers[0]))
        return "\n  ".join(
            [*lines, f"Memory: a web host {web:.0f} MB, a worker with its verifier {worker:.0f} MB."]
        )


def _throughput(cluster: Cluster, task: str, tokens: list[str], submissions: Volumes, workers: int) -> str:
    """Measure submissions scored a second, leaving out the first 20, during which workers
    load their kernels.
    """
    cluster.retire_workers()
    sender, first = Sender([web.url for web in cluster.webs], task), 1_000 * workers
    files = [submissions.build(first + number) for number in range(200)]
    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(sender.send_whole, tokens * 4, [submissions.name] * 200, files))
    uploads_per_second = len(ids) / (time.monotonic() - started)
    for _ in range(workers):
        cluster.add_worker()
    cluster.await_outcomes()
    query = "SELECT finished_at FROM challenge_evaluation WHERE submission_id::text = ANY(%s) ORDER BY 1"
    ends = [end for (end,) in cluster.ask(query, ids)][20:]
    scored = (len(ends) - 1) / (ends[-1] - ends[0]).total_seconds()
    return (
        f"{wording.count(workers, 'worker')}: {scored:.1f} submissions a second. "
        f"Uploads: {uploads_per_second:.0f} a second."
    )


def _streaming(
    cluster: Cluster, task: str, tokens: list[str], *, uploads: int, pace: int, seconds: int
) -> tuple[list[float], str]:
    """Time the leaderboard's page while slow uploads stream in, each in one request at
    `pace` bytes a second.
    """
    client = httpx.Client(timeout=120, trust_env=False, limits=httpx.Limits(max_connections=None))

    def body() -> Iterator[bytes]:
        block, started = os.urandom(_BLOCK), time.monotonic()
        for number in range(pace * seconds // _BLOCK):
            time.sleep(max(0, started + number * _BLOCK / pace - time.monotonic()))
            yield block

    def upload(number: int) -> None:
        time.sleep(number / uploads * 5)
        url, length = cluster.webs[number % 2].url, str(pace * seconds)
        tus = {"Authorization": f"Bearer {tokens[number % 50]}", "Tus-Resumable": "1.0.0"}
        begun = client.post(
            f"{url}{task}/uploads", headers=tus | {"Upload-Length": length}
        ).raise_for_status()
        chunk_headers = {
            "Upload-Offset": "0",
            "Content-Length": length,
            "Content-Type": "application/offset+octet-stream",
        }
        response = client.patch(url + begun.headers["Location"], headers=tus | chunk_headers, content=body())
        assert "Submission-Id" in response.headers, response.text

    finished = threading.Event()
    with client, ThreadPoolExecutor(uploads + 1) as pool:
        reading = pool.submit(_read, cluster, LEADERBOARD, until=finished)
        try:
            list(pool.map(upload, range(uploads)))
        finally:
            finished.set()
    cluster.await_outcomes()
    title = f"While {uploads} uploads of {pace * seconds / 1e6:g} MB stream at {pace / 1e6:g} MB/s each"
    return reading.result(), f"{title}: {_percentiles(reading.result())}"


def _read(
    cluster: Cluster, path: str, *, until: threading.Event, readers: int = 2, pause: float = 0.2
) -> list[float]:
    """Request a page again and again until an event is set, and return each request's time in seconds."""

    def reader(number: int) -> list[float]:
        times, port = [], urlsplit(cluster.webs[number % 2].url).port
        while not until.wait(pause):
            started = time.perf_counter()
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                assert (response.status, b"team49" in response.read()) == (200, True)
            times.append(time.perf_counter() - started)
        return times

    with ThreadPoolExecutor(readers) as pool:
        return [seconds for times in pool.map(reader, range(readers)) for seconds in times]


def _after(seconds: float) -> threading.Event:
    event = threading.Event()
    threading.Timer(seconds, event.set).start()
    return event


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def _percentiles(times: list[float]) -> str:
    median = statistics.median(times)
    return f"median {median * 1e3:.0f} ms, 95th percentile {_p95(times) * 1e3:.0f} ms, of {len(times)}."


def _megabytes(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 1e6
