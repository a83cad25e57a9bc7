"""Time an algorithm's submission of 40 cases on a site with one algorithm worker, and then with two.

The algorithm sleeps, so that the figures show the site's share and not the number of this machine's cores.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.support import algorithm_task
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for

CASES = 40


def seconds_for(site: RunningSite, task: str, folder: Path, command: str) -> float:
    """Return the time from the upload of an image that runs `command` for each case to its score."""
    image, started = algorithm_task.image(folder, command), time.perf_counter()
    outcome = site.outcome(site.submit(task, image, "image.tar"), seconds=600)
    assert outcome["metrics"]["auroc"] == 1
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name, RunningSite(folder := Path(name)) as site:
        task = algorithm_task.add_to(site.start(), folder, CASES)
        seconds_for(site, task, folder, "# This one warms the workers up.")
        each = seconds_for(site, task, folder, "") / (CASES + 1)
        one = seconds_for(site, task, folder, "sleep 1 # One worker")
        site.start_worker("--queue", "algorithms")
        wait_for(lambda: site.django("workers_of", "algorithms") == 2, what="the second worker")
        two = seconds_for(site, task, folder, "sleep 1 # Two workers")
    print(f"An algorithm that does nothing takes {each:.3f} s a case, from its upload to its score.")
    print(f"At 1 s a case, one worker takes {one:.1f} s and two take {two:.1f} s ({one / two:.2f} times).")
    sys.exit(0 if each < 0.3 and one / two > 1.7 else "A target was missed.")


if __name__ == "__main__":
    main()
