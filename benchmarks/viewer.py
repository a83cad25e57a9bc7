"""Measure the time and memory to generate and score the viewer tasks, and to audit a large log."""

import json
import sys
import tempfile
import time
from pathlib import Path

from tests.support.memory import run_watched

MEDALIST = [sys.executable, "-m", "challenge.cli"]


def measure(name: str, *arguments: object) -> str:
    started = time.perf_counter()
    done = run_watched([*MEDALIST, *map(str, arguments)], cap=8 * 10**9)
    seconds = time.perf_counter() - started
    assert done.returncode == 0
    print(f"{name:<36} {seconds:6.1f} s  {done.peak / 1e6:5.0f} MB", flush=True)
    return done.stdout


def grow(log: Path, size: int) -> None:
    """Enlarge a log to `size` bytes by repeating its events. This is a worst case: all concern the study."""
    text = log.read_bytes()
    start, end = text.index(b"<Event "), text.rindex(b"</Event>") + len(b"</Event>")
    with log.open("wb") as stream:
        stream.write(text[:end])
        while stream.tell() < size:
            stream.write(text[start:end])
        stream.write(text[end:])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        measure("Generating (target: 180 s, 2 GB)", "viewer", "generate", "--seed", 2**127, "--out", out)
        print(
            f"The packs are {sum(path.stat().st_size for path in out.glob('packs/*/dicom/*')) / 1e6:.0f} MB."
        )
        score = (
            "score",
            "viewer",
            out / "solution",
            "--truth",
            out / "truth",
            "--set=require_logs=true",
            "--json",
        )
        measure("Starting alone", "viewer", "--help")
        for megabytes in (0, 50, 500):
            grow(next(out.glob("solution/T03/output/audit*")), megabytes * 10**6)
            label = f"Scoring, with a log of {megabytes} MB" if megabytes else "Scoring (target: 10 s, 2 GB)"
            assert json.loads(measure(label, *score))["metrics"]["score"] == 1


if __name__ == "__main__":
    main()
