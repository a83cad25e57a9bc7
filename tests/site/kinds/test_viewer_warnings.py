"""Viewer tasks that were left out get one warning between them."""

import pytest

from tests.support.files import read_folder
from tests.support.viewer import generated, solved

pytestmark = pytest.mark.long


def test_tasks_that_were_left_out_add_no_warnings_of_their_own(world):
    phase = world.phase(read_folder(generated() / "truth"), kind="viewer", feedback="full")
    ann = world.participant(phase)
    run = ann.submit(phase, solved("T11"))
    world.work()
    [warning] = ann.run(run)["problems"]
    assert warning["message"].startswith("These tasks were left out, and score 0: T03")
    assert ann.page(f"/submissions/{run}/").count("<strong>Warning:</strong>") == 1
