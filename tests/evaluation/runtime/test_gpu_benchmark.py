"""`python -m benchmarks.gpu` runs in its small form on the CPU, and notices wrong results."""

import os
import subprocess
import sys

import pytest

from tests.support.data import ROOT


@pytest.mark.slow
def test_the_judges_part_passes_a_sound_engine_and_fails_a_faulty_one(tmp_path, monkeypatch, capsys):
    import torch

    from benchmarks.gpu import judge
    from evaluation.reports.judging.attention import Slots

    monkeypatch.setattr(judge, "available_threads", lambda: 1)
    assert judge.run(tmp_path, torch.device("cpu"), judge.SMALL) == []
    assert "float32   6 of 6 answers equal" in capsys.readouterr().out

    monkeypatch.setattr(Slots, "move", lambda *arguments: None)  # An answer goes on from another's prompt.
    faults = judge.compare_with_cpu(tmp_path / "faulty", torch.device("cpu"), judge.SMALL)
    assert faults == [f"The judge's answers in {dtype} are not the CPU's." for dtype in judge.MAX_SHORTFALL]


@pytest.mark.long
def test_the_whole_command_needs_no_network_and_no_data(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", "--small", "--device", "cpu"],
        cwd=ROOT,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "MEDALIST_TEST_DATA": str(tmp_path)},
        # On busy cores, threads that wait for each other make torchmetrics many times slower.
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for line in (
        "green-score's method",
        "DinoV2's features",
        "FID against torchmetrics",
        "All results agree.",
    ):
        assert line in done.stdout


@pytest.mark.slow
def test_each_cuda_librarys_report_of_a_full_gpu_is_recognized():
    from evaluation.runtime.devices import is_out_of_memory

    for text in (
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",  # cuDNN 9's name.
    ):
        assert is_out_of_memory(RuntimeError(text))
    assert not is_out_of_memory(RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"))
