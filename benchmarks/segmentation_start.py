"""Time `medalist score` on a tiny case, beside the first release: its first run, and the later ones.

Each release gets empty caches for Numba and for Python's bytecode, as `make install` leaves them, and then
what its own `make install` does to fill them.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support import first_release
from tests.support.data import ROOT
from tests.support.files import gz, nifti, write

RUNS = 7


def run(code: Path, caches: Path, *arguments: str | Path) -> tuple[float, float]:
    """Run a module of one release, and return its seconds on the clock and of processor time."""
    environment = os.environ | {
        "PYTHONPATH": str(code),
        "NUMBA_CACHE_DIR": str(caches / "numba"),
        "PYTHONPYCACHEPREFIX": str(caches / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *arguments], cwd=code, env=environment, check=True, stdout=subprocess.DEVNULL
    )
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(title: str, old: list[tuple[float, float]], new: list[tuple[float, float]]) -> None:
    for column, clock in enumerate(("on the clock", "processor time")):
        before, now = (statistics.median(times[column] for times in runs) for runs in (old, new))
        print(f"{title}, {clock}: {before:.2f} s then, {now:.2f} s now, {now / before:.2f} (target 0.5)")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labels = np.zeros((32, 32, 16), np.uint8)
        labels[4:20, 4:20, 3:9] = 1
        truth = write(folder / "truth/a.nii.gz", gz(nifti(labels)))
        submission = write(folder / "submission/a.nii.gz", gz(nifti(np.roll(labels, 1, axis=1))))
        command = "challenge.cli", "score", "segmentation", submission, "--truth", truth
        old = first_release.unpack(folder / "old"), folder / "old-caches"
        new = ROOT, folder / "new-caches"
        print(f"Compiling during the install takes {run(*new, 'challenge.cli.precompile')[1]:.0f} s of CPU.")
        report("The first run", [run(*old, *command)], [run(*new, *command)])
        pairs = [(run(*old, *command), run(*new, *command)) for _ in range(RUNS)]
        report("Later runs", [then for then, _ in pairs], [now for _, now in pairs])


if __name__ == "__main__":
    main()
