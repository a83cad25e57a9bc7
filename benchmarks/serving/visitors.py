"""Compare how many leaderboards the two sites give visitors in a second of processor time."""

import statistics

from benchmarks.serving.sites import PAGE, TASK, Site

_PATHS = {"/healthz": "/healthz", "The page": PAGE, "The API": f"{TASK}/leaderboard"}
_SECONDS = 2


def compare(old: Site, new: Site) -> None:
    for title, path in _PATHS.items():
        (old_rate, old_time), (new_rate, new_time) = _measure(old, path), _measure(new, path)
        print(f"{title}: {new_rate:.0f} against {old_rate:.0f} requests a CPU second,", end=" ")
        print(f"{new_rate / old_rate:.1f}×.", end=" ")
        print(f"The median takes {new_time * 1e3:.2f} ms against {old_time * 1e3:.2f} ms.")


def _measure(site: Site, path: str) -> tuple[float, float]:
    """Return the requests a second of processor time, and the median time of one. None has If-None-Match."""
    for _ in range(10):  # Each web process compiles its templates first.
        site.time_request(path)
    times, before = [], site.cpu_seconds()
    while sum(times) < _SECONDS:
        times.append(site.time_request(path))
    return len(times) / (site.cpu_seconds() - before), statistics.median(times)
