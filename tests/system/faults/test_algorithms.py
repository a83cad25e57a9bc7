"""A worker that dies among an algorithm's cases loses the case at hand, and nothing else."""

from collections import Counter

import psutil
import pytest

from tests.support import algorithm_task
from tests.support.servers import wait_for
from tests.system.faults.test_faults import gone


@pytest.mark.long
def test_worker_killed_in_the_middle_of_forty_cases_loses_one_and_leaves_no_sandbox(site, tmp_path):
    task = algorithm_task.add_to(site.start(), tmp_path, cases=40)
    image = algorithm_task.image(tmp_path, "if [ -e /input/case020.txt ]; then sleep 3; fi")
    submission = site.submit(task, image, "image.tar")
    worker = site.worker("algorithms")

    def is_at_case_20():
        try:
            return any(
                each.cmdline()[-2:] == ["sleep", "3"] or each.name() == "sleep"
                for each in worker.children(recursive=True)
            )
        except psutil.Error:
            return False

    wait_for(is_at_case_20, seconds=120, what="the twentieth case")
    sandbox = [each.pid for each in worker.children(recursive=True)]
    worker.kill()
    wait_for(lambda: all(map(gone, sandbox)), seconds=2, what="the sandbox to end")

    assert site.outcome(submission)["metrics"]["auroc"] == 1
    assert Counter(attempts for attempts, _ in site.django("run_attempts", submission)) == {1: 40, 2: 1}
    records = site.django("records", submission)
    assert (len(records["results"]), records["charge"]) == (1, "charged")
    assert site.get(f"{task}/quota").json()["remaining"] == 4
