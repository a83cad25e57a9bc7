"""Compare how the first release and this code accept 200 uploads whose last bytes arrive together."""

import os
import socket
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx

from benchmarks.serving.sites import PAGE, RANKED_TEAMS, TASK, Site

UPLOADS = 200
ROUNDS = 3
_BYTES = 100_000
_CLIENT = httpx.Client(timeout=120, trust_env=False)
_TUS = {"Tus-Resumable": "1.0.0"}

Requests = Callable[[Site, list[str]], list[bytes]]


@dataclass(frozen=True)
class Rush:
    """What happened from the uploads' last bytes until the last of them was answered."""

    seconds: float
    cpu_seconds: float
    statuses: Counter[int]
    page_times: dict[str, list[float]]  # By reader.


def compare_rates(old: Site, new: Site) -> None:
    """Time the uploads of 200 teams, by tus and in one request, as the median of a few rushes."""
    for title, requests in WAYS.items():
        rounds = [[_rush_of_all_teams(site, requests, {}) for site in (old, new)] for _ in range(ROUNDS)]
        medians = []
        for site, rushes in zip((old, new), zip(*rounds, strict=True), strict=True):
            rates = sorted(UPLOADS / each.seconds for each in rushes)
            cpu_seconds = statistics.median(each.cpu_seconds for each in rushes) / UPLOADS
            medians.append(statistics.median(rates))
            print(f"{title}, {site.name}: {medians[-1]:.0f} uploads a second", end=" ")
            print(f"({rates[0]:.0f} to {rates[-1]:.0f}), each with {cpu_seconds * 1e3:.0f} ms of CPU.")
        print(f"{title}: {medians[1] / medians[0]:.1f}× the rate.")


def time_pages(site: Site) -> None:
    """Time the task's page for two readers, on the idle site and during a few rushes by tus."""
    readers = {"a visitor": {}, "a participant": {"Cookie": site.session_cookie}}
    with _reading(site, readers) as idle:
        time.sleep(10)
    rushes = [_rush_of_all_teams(site, by_tus, readers) for _ in range(ROUNDS)]
    for reader in readers:
        times = [seconds for each in rushes for seconds in each.page_times[reader]]
        busy, calm = _p95(times), _p95(idle[reader])
        print(f"{site.name}: the 95th percentile of {reader}'s page is {busy * 1e3:.0f} ms,", end=" ")
        print(f"which is {busy / calm:.1f}× the idle {calm * 1e3:.1f} ms.", end=" ")
        print(f"The slowest of {len(times)} took {max(times) * 1e3:.0f} ms.")


def _rush_of_all_teams(site: Site, requests: Requests, readers: dict[str, dict[str, str]]) -> Rush:
    result = rush(site, requests(site, site.tokens[RANKED_TEAMS:][:UPLOADS]), readers)
    assert result.statuses in ({201: UPLOADS}, {204: UPLOADS}), result.statuses
    return result


def check_quotas(site: Site, *, left: int) -> None:
    """Have 20 teams, with `left` submissions each, end ten uploads each at once. Check how many pass."""
    tokens = site.tokens[RANKED_TEAMS:][:20] * 10
    statuses = rush(site, in_one_request(site, tokens), {}).statuses
    assert statuses == {201: 20 * left, 429: 200 - 20 * left}, statuses
    print(f"Of 200 uploads with quota for {20 * left}, exactly {statuses[201]} were accepted.")


def by_tus(site: Site, tokens: list[str]) -> list[bytes]:
    """Begin a resumable upload for each token, and return the requests that carry their bytes."""
    requests = []
    for token in tokens:
        headers = _TUS | {"Authorization": f"Bearer {token}"}
        begun = httpx.Request("POST", f"{site.running.url}{TASK}/uploads", headers=headers)
        begun.headers["Upload-Length"] = str(_BYTES)
        url = site.running.url + _CLIENT.send(begun).raise_for_status().headers["Location"]
        headers |= {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
        requests.append(_as_bytes(httpx.Request("PATCH", url, headers=headers, content=os.urandom(_BYTES))))
    return requests


def in_one_request(site: Site, tokens: list[str]) -> list[bytes]:
    return [
        _as_bytes(
            httpx.Request(
                "POST",
                f"{site.running.url}{TASK}/submissions",
                headers={"Authorization": f"Bearer {token}"},
                files={"file": ("answers.csv", os.urandom(_BYTES))},
            )
        )
        for token in tokens
    ]


WAYS: dict[str, Requests] = {"By tus": by_tus, "In one request": in_one_request}


def rush(site: Site, requests: list[bytes], readers: dict[str, dict[str, str]]) -> Rush:
    """Send all but the last bytes of each request, let the site come to rest, and then send those."""
    with ExitStack() as stack:
        connections = []
        for request in requests:
            connections.append(stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 300)))
            connections[-1].sendall(request[:-10])
            time.sleep(0.005)  # This spreads the connections over the web processes.
        _await_rest(site)
        with _reading(site, readers) as page_times:
            started, before = time.perf_counter(), site.cpu_seconds()
            for connection, request in zip(connections, requests, strict=True):
                connection.sendall(request[-10:])
            statuses = Counter(int(connection.recv(4_096).split()[1]) for connection in connections)
            seconds, cpu_seconds = time.perf_counter() - started, site.cpu_seconds() - before
    return Rush(seconds, cpu_seconds, statuses, page_times)


@contextmanager
def _reading(site: Site, readers: dict[str, dict[str, str]]) -> Iterator[dict[str, list[float]]]:
    """Have each reader, given by its headers, ask for the task's page with pauses of 0.1 s."""
    times: dict[str, list[float]] = {reader: [] for reader in readers}
    finished = threading.Event()

    def read(reader: str) -> None:
        while not finished.wait(0.1):
            times[reader].append(site.time_request(PAGE, readers[reader]))

    with ThreadPoolExecutor() as pool:
        reading = [pool.submit(read, reader) for reader in readers]
        try:
            yield times
        finally:
            finished.set()
    for each in reading:
        each.result()


def _await_rest(site: Site) -> None:
    before = 0.0
    while (used := site.cpu_seconds()) - before > 0.03:
        before = used
        time.sleep(0.5)


def _as_bytes(request: httpx.Request) -> bytes:
    body = request.read()
    start = b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)
    return b"\r\n".join([start, *(b"%s: %s" % header for header in request.headers.raw), b"", body])


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1] if len(times) > 1 else times[0]
