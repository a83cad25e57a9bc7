"""What users really bring: gigabytes, and tens of thousands of files."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import psutil
import pytest

from tests.support.files import nifti, write
from tests.support.memory import resident, watching
from tests.support.running_site import RunningSite


@pytest.mark.long
def test_zip64_of_4_gb_and_50000_files_is_scored_in_level_memory(tmp_path):
    label_map, block = nifti(np.ones((4, 4, 4), np.uint8)), os.urandom(88_000)
    with zipfile.ZipFile(run := tmp_path / "run.zip", "w") as archive:
        for number in range(50_000):
            archive.writestr(f"extra/{number}.bin", block)
        archive.writestr("a.nii", label_map)
    assert run.stat().st_size > 2**32
    with RunningSite(tmp_path) as site, run.open("rb") as stream:
        task = site.start().add_task("segmentation", write(tmp_path / "a.nii", label_map))
        before = resident(psutil.Process(site.server.pid))
        with watching(site.server.pid) as seen:
            outcome = site.outcome(site.submit(task, stream, "run.zip"), seconds=600)
    assert outcome["metrics"] == {"dice": 1, "nsd": 1}
    assert seen.peak - before < 300 * 10**6


def test_web_process_loads_a_kind_without_its_heavy_libraries(tmp_path):
    script = (
        "import sys, challenge.wsgi, challenge.urls, evaluation.pipeline.kinds as "
        "kinds;[kinds.read_settings(kind, {}) for kind in ('segmentation', 'classification', 'detection', "
        "'reconstruction')];print(sorted({'numba', 'scipy', 'torch'} & sys.modules.keys()))"
    )
    environment = RunningSite(tmp_path).environment
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[]\n"
