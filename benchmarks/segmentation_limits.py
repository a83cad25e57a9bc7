"""Time Dice and NSD on the real cases beside `surface-distance`, the first release, and inflating alone.

It also compares what a second thread gains on thirty cases with what a second process gains, and measures
what holds the threads back. Libraries for inflating that are not installed are left out;
benchmarks/requirements.txt has them.
"""

import importlib
import io
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import imagecodecs
import numpy as np

from benchmarks.segmentation import DATA, medalist, surface_distance
from evaluation.contract import Case
from evaluation.segmentation.cases import CasePool
from tests.support import first_release
from tests.support.data import ROOT
from tests.support.files import write

ROUNDS, RUNS = 3, 7
# For each line of input, this scores one folder's cases, and answers with its processor time.
_SCORER = """
import sys, time
from pathlib import Path
from tests.support.scoring import score
for line in sys.stdin:
    threads, folder = line.rstrip().split(" ", 1)
    started = time.process_time()
    score(Path(folder, "warped"), Path(folder, "truth"), threads=int(threads), tolerance_mm=1, pictures=0)
    print(time.process_time() - started, flush=True)
"""
Process = subprocess.Popen[str]


@contextmanager
def scorer(code: Path) -> Iterator[Process]:
    """Start a process that scores with one release's code, and warm it up."""
    command, environment = [sys.executable, "-c", _SCORER], os.environ | {"PYTHONPATH": str(code)}
    with subprocess.Popen(
        command, cwd=code, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        score_in([process], DATA)
        yield process


def score_in(processes: list[Process], folder: Path, threads: int = 1) -> tuple[float, float]:
    """Let each process score a folder at once. Return the seconds on the clock, and of processor time."""
    started = time.perf_counter()
    for process in processes:
        print(threads, folder, file=process.stdin, flush=True)
    used = sum(float(process.stdout.readline()) for process in processes)
    return time.perf_counter() - started, used


def processor_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def inflaters() -> Iterator[tuple[str, Callable[[bytes], object]]]:
    """Yield each library's quickest way to inflate a gzip file and verify it, into reused memory."""
    whole, chunk = np.ones(110 * 10**6, np.uint8), memoryview(bytearray(512 << 10))

    def stream(reader: Callable[..., io.RawIOBase], data: bytes) -> None:
        inflating = reader(io.BytesIO(data), 64 << 10)
        while inflating.readinto(chunk):
            pass

    def at_once(data: bytes) -> object:
        start = data.index(0, 10) + 1 if data[3] else 10  # A file name may follow the header.
        return imagecodecs.deflate_decode(data[start:-8], raw=True, out=whole)

    for module in ("zlib_ng.zlib_ng", "isal.isal_zlib"):
        with suppress(ImportError):
            yield f"{module}, streamed", partial(stream, importlib.import_module(module)._GzipReader)
    yield "libdeflate, whole files", lambda data: imagecodecs.deflate_crc32(at_once(data))
    yield "libdeflate, without the CRC", at_once


def one_thread(old: Process, new: Process) -> None:
    real = DATA / "warped", DATA / "truth", 1
    expected: list[float] = []
    peer_times, pairs = [], []
    for _ in range(ROUNDS):  # In turns, because the machine's speed drifts.
        expected.clear()
        peer_times.append(processor_seconds(lambda: expected.extend(surface_distance(*real))))
        pairs += [(score_in([old], DATA)[1], score_in([new], DATA)[1]) for _ in range(RUNS)]
    peer = statistics.median(peer_times)
    gap = np.abs(np.subtract(medalist(*real), expected)).max()
    if gap > 1e-9:
        sys.exit("The scores differ.")
    seconds = {"The first release": statistics.median(then for then, _ in pairs)}
    seconds["Medalist (target 200×)"] = statistics.median(now for _, now in pairs)
    files = [path.read_bytes() for side in real[:2] for path in side.iterdir()]
    for name, inflate in inflaters():
        times = [sum(processor_seconds(partial(inflate, data)) for data in files) for _ in range(5)]
        seconds[f"Inflating alone: {name}"] = statistics.median(times)
    print(f"surface-distance takes {peer:.2f} s of processor time. NSD differs by at most {gap:.1e}.")
    for name, value in seconds.items():
        print(f"  {name:<48}{value * 1e3:6.1f} ms {peer / value:6.0f}×", flush=True)


def two_cores(folder: Path, old: Process, new: Process, second: Process) -> None:
    for side, copy in itertools.product(("warped", "truth"), range(10)):
        for path in (DATA / side).iterdir():
            # Without AMOS's names, the ground truth would be read once more, to find its labels.
            write(folder / side / path.name.replace("amos_0", f"amos_{copy}"), path.read_bytes())
    gains: dict[str, list[float]] = {
        "two threads": [],
        "two processes": [],
        "the first release's threads": [],
    }
    for _ in range(5):
        alone = score_in([new], folder)[0]
        gains["two threads"].append(alone / score_in([new], folder, 2)[0])
        gains["two processes"].append(2 * alone / score_in([new, second], folder)[0])
        gains["the first release's threads"].append(
            score_in([old], folder)[0] / score_in([old], folder, 2)[0]
        )
    then, now = (min(score_in([each], folder)[0] for _ in range(3)) for each in (old, new))
    print(f"Thirty cases on one thread take {now:.2f} s, and {then:.2f} s in the first release.")
    for name, values in gains.items():
        print(f"On thirty cases, {name} gain {statistics.median(values):.2f}×.")
    limit_of_threads(folder, statistics.median(gains["two processes"]))


def limit_of_threads(folder: Path, process_gain: float) -> None:
    """Measure the work that only one thread does, and how often two threads wait, mostly for the GIL."""
    for_each, shared = CasePool.for_each, []

    def timed(pool: CasePool, work: Callable[[Case], object]) -> list[object]:
        started = time.perf_counter()
        outcomes = for_each(pool, work)
        shared.append(time.perf_counter() - started)
        return outcomes

    def waits(threads: int) -> int:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        medalist(folder / "warped", folder / "truth", 1, threads)
        return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before

    serial_shares = []
    with mock.patch.object(CasePool, "for_each", timed):
        for _ in range(5):
            started = time.perf_counter()
            medalist(folder / "warped", folder / "truth", 1)
            serial_shares.append(1 - shared[-1] / (time.perf_counter() - started))
    serial = statistics.median(serial_shares)
    bound = 1 / (serial + (1 - serial) / process_gain)
    print(f"{serial:.1%} of the time is outside the cases, so threads could gain at most {bound:.2f}×.")
    print(f"Times that a thread had to wait: {waits(2):,} with two threads, and {waits(1):,} with one.")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        scorer(first_release.unpack(Path(folder, "old"))) as old,
        scorer(ROOT) as new,
        scorer(ROOT) as second,
    ):
        one_thread(old, new)
        two_cores(Path(folder, "thirty"), old, new, second)


if __name__ == "__main__":
    main()
