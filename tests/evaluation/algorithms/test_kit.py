"""The starter kit describes only the examples, and its baseline works on the hidden cases."""

import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK

from tests.evaluation.algorithms import phases
from tests.evaluation.algorithms.phases import make_phase, read_zip
from tests.support.files import read_folder, write_folder
from tests.support.label_maps import picture


def pictures(folder, **algorithm):
    sides = {"ex": (6, 9), "a": (7, 5)}
    truth = {f"{case}.png": picture(np.eye(*side, dtype=np.uint8)) for case, side in sides.items()}
    inputs = {
        f"{case}.jpg": picture(np.ones((*side, 3), np.uint8), format="JPEG") for case, side in sides.items()
    }
    return make_phase(folder, "segmentation", truth, inputs, examples=["ex"], **algorithm)


def nrrd_folders(folder, **algorithm):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.ones((8, 8, 8), np.int16)), folder / "scan.nrrd")
    content = (folder / "scan.nrrd").read_bytes()
    inputs = {f"{case}/{name}.nrrd": content for case in ("ex", *"abcd") for name in ("ct", "pet")}
    return phases.segmentation(folder, inputs, **algorithm)


def clinical_table(folder, **algorithm):
    rows = "".join(f"{case},50\n" for case in ["ex", *phases.LABELS])
    return phases.classification(folder, inputs={"clinical.csv": f"id,age\n{rows}"}, **algorithm)


def reports(folder, **algorithm):
    truth = {"r.json": json.dumps({scan: {"findings": {"chest": "Clear."}} for scan in ("ex", "s1")})}
    inputs = {"ex.txt": "1", "s1.txt": "2"}
    return make_phase(folder, "reports", truth, inputs, {"judge": "none"}, examples=["ex"], **algorithm)


def points(folder, **algorithm):
    truth = {"t.csv": "image_id,x,y,z,diameter_mm\nex,0,0,0,4\na,0,0,0,4\nb,,,,\n"}
    return make_phase(
        folder, "detection", truth, {f"{c}.txt": c for c in ("ex", *"ab")}, examples=["ex"], **algorithm
    )


@pytest.mark.parametrize("profile", ["medalist", "grand-challenge"])
@pytest.mark.parametrize(
    "make",
    [
        phases.segmentation,
        pictures,
        nrrd_folders,
        phases.classification,
        clinical_table,
        phases.vqa,
        reports,
        points,
    ],
)
def test_the_baseline_writes_valid_predictions_for_hidden_cases(tmp_path, make, profile):
    phase = make(tmp_path, profile=profile, batch_size=4)
    kit, batch = write_folder(tmp_path / "kit", phase.kit()[0]), phase.hidden[0]
    inputs = write_folder(tmp_path / "in", read_zip(batch.path))
    subprocess.run([sys.executable, "-S", kit / "run.py", inputs, tmp_path / "out"], check=True)
    collected = phase.collect(lambda _: read_folder(tmp_path / "out"), [batch])
    assert [problem for problem in collected.problems[0] if problem.severity == "error"] == []
    assert phase.score_file(collected.path)[batch.split].valid


def test_nothing_public_names_a_hidden_case(tmp_path):
    questions = [
        {"id": f"{name}-q", "scan": name, "scope": name, "question": f"On {name}?", "answer": "HIDDEN answer"}
        for name in ("ex", "HIDDEN1", "HIDDEN2")
    ]
    inputs = {f"{name}.txt": f"The scan {name}" for name in ("ex", "HIDDEN1")}
    truth = {"q.json": json.dumps(questions)}
    phase = make_phase(tmp_path, "vqa", truth, inputs, {"exclude": ["HIDDEN2"]}, examples=["ex"])
    kit, sample = phase.kit()
    assert kit["examples/1/ex.txt"] == b"The scan ex"
    assert b"On ex?" in kit["examples/1/questions.json"]
    assert (
        "hidden1"
        not in (public := f"{kit} {sample} {phase.rubric.brief()} {phase.rubric.public_settings}").lower()
    )
    assert "HIDDEN" not in public
