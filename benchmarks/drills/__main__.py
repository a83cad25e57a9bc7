"""Run the fault and load drills against the production set-up on loopback.

Run as `python -m benchmarks.drills [NAME...]`.
"""

import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.drills import night, single_faults
from benchmarks.drills.cluster import Servers
from benchmarks.drills.load import load
from tests.support import toys

_MAX_SECONDS = 600  # For one drill.

DRILLS = {"night": lambda servers: night.run(servers, night.FULL)} | {
    drill.__name__: drill for drill in (*single_faults.DRILLS, load)
}


def _out_of_time(*received: object) -> None:
    raise TimeoutError(f"The drill took more than {_MAX_SECONDS} s.")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(DRILLS):
        sys.exit(f"There is no drill {min(unknown)}. Choose from {', '.join(DRILLS)}.")
    signal.signal(signal.SIGALRM, _out_of_time)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # This makes SIGTERM stop the servers too.
    not_passed = []
    with tempfile.TemporaryDirectory() as folder, toys.installed(Path(folder)), Servers() as servers:
        for name in names or DRILLS:
            started = time.monotonic()
            signal.alarm(_MAX_SECONDS)
            try:
                report = DRILLS[name](servers)
            except single_faults.CannotRun as error:
                not_passed.append(name)
                report = f"NOT RUN: {error}."
            except Exception:
                not_passed.append(name)
                report = f"FAILED\n{traceback.format_exc()}"
            signal.alarm(0)
            print(f"{name} ({time.monotonic() - started:.0f} s)\n  {report}", flush=True)
    sys.exit(f"Not passed: {', '.join(not_passed)}." if not_passed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
