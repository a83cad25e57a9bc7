import json

import pytest

from tests.support.files import write_folder
from tests.support.scoring import score


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Score a submission against a ground truth, each as bytes or JSON, with a fresh cache."""
    monkeypatch.setenv("MEDALIST_CACHE", str(tmp_path / "cache"))

    def run(sent, truth, more=None, **settings):
        files = {"run.json": sent, "truth/reports.json": truth} | (more or {})
        write_folder(
            tmp_path, {n: v if isinstance(v, bytes) else json.dumps(v).encode() for n, v in files.items()}
        )
        return score(tmp_path / "run.json", tmp_path / "truth", kind="reports", **settings)

    return run
