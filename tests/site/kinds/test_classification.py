"""A table of labels goes from the Ground truth page to a leaderboard with intervals."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from challenge.models import Phase
from evaluation.classification.presets import PRESETS
from tests.evaluation.classification.support import table
from tests.site.support.world import Person, api, truth_page

RANDOM = np.random.default_rng(0)
LABELS = np.arange(120) % 3 == 0
SITES = np.array(["north"] * 57 + ["south"] * 59 + ["island"] * 4)
TRUTH = {"labels.csv": table(label=LABELS.astype(int), patient=np.arange(120) // 2, site=SITES).encode()}
GOOD, POOR = (RANDOM.normal(size=120) + shift * LABELS for shift in (2.5, 0.3))


@pytest.mark.slow
def test_a_leaderboard_has_intervals_and_the_baseline_scores_as_chance(world, tmp_path):
    phase = world.phase(TRUTH, kind="classification")
    good, base = world.participant(phase, "good"), world.participant(phase, "base")
    zipfile.ZipFile(io.BytesIO(base.api.get(f"{api(phase)}/kit", follow=True).getvalue())).extractall(
        tmp_path
    )
    subprocess.run([sys.executable, "-IS", "baseline.py", "out"], cwd=tmp_path, check=True)
    base.submit(phase, (tmp_path / "out/predictions.csv").read_bytes(), "predictions.csv")
    good.submit(phase, table(score=GOOD), "scores.csv")
    world.work()
    first, second = Person("reader").api.get(f"{api(phase)}/leaderboard").json()["entries"]
    expected = roc_auc_score(LABELS, GOOD)
    assert first["metrics"]["auroc"] == pytest.approx(expected, abs=1e-12)
    assert first["standing"]["low"] < expected < first["standing"]["high"]
    assert (second["metrics"]["auroc"], second["standing"]["verdict"]) == (0.5, "behind")


def test_charts_and_small_subgroups_need_full_feedback(world):
    phase = world.phase(TRUTH, kind="classification", feedback="cases")
    ann = world.participant(phase)
    submission = ann.submit(phase, table(score=POOR), "scores.csv")
    world.work()
    result = ann.browser.get(f"/submissions/{submission}/result.json").json()
    assert (result["charts"], result["cases"], list(result["groups"]["site"])) == ([], [], ["south"])
    south = SITES == "south"
    assert result["groups"]["site"]["south"]["auroc"] == pytest.approx(
        roc_auc_score(LABELS[south], POOR[south])
    )
    assert "ROC curve" not in ann.page(f"/submissions/{submission}/")

    Phase.objects.update(feedback="full")
    page = ann.page(f"/submissions/{submission}/")
    assert "ROC curve" in page
    assert "island" in page


def test_an_entry_without_the_ranking_metric_is_not_ranked(world):
    settings = {"metrics": ["auroc", "brier"]}
    phase = world.phase(TRUTH, kind="classification", settings=settings, primary_metric="brier")
    world.participant(phase, "logits").submit(phase, table(score=GOOD), "scores.csv")
    world.participant(phase, "half").submit(phase, table(score=[0.5] * 120), "scores.csv")
    world.work()
    assert [row[1:] for row in world.board(phase, "brier")] == [("half", 0.25)]


@pytest.mark.parametrize("preset", [None, "rsna-ich"])
def test_no_setting_is_typed_as_json_and_the_form_keeps_them_all(world, preset):
    ids = [f"ID_{case}_{name}" for case in "ab" for name in PRESETS["rsna-ich"].settings["classes"]]
    truth = {"train.csv": table(ids, Label=[0, 1] * 6).encode()} if preset else TRUTH
    phase = world.phase(truth, kind="classification", settings={"preset": preset})
    olga, before = world.organizer(phase), phase.protocol
    assert "Write the value as JSON" not in olga.page(truth_page(phase))
    olga.press(truth_page(phase), "Validate")
    world.work()
    phase.refresh_from_db()
    assert phase.protocol != before
    assert phase.protocol.settings == before.settings
