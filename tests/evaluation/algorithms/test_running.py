"""Images run under each profile."""

import json
from pathlib import Path

import pytest

from evaluation.algorithms import collecting, running
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.sandbox import engines
from evaluation.sandbox.description import Cause, Image
from tests.evaluation.algorithms import phases
from tests.evaluation.algorithms.phases import label_map, read_zip
from tests.support.container_images import key_of, write_image
from tests.support.files import write_folder


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return engines.find(tmp_path_factory.mktemp("cache"), 10**10)


def run_all(engine, phase, image, batches, weights=None):
    """Run an image on some batches, and return the outcomes and the runs to collect."""
    algorithm, outcomes, runs = AlgorithmSettings.model_validate(phase.rubric.algorithm), [], []
    with engine.image(key_of(image), lambda: image, lambda: None) as ready:
        for batch in batches:
            outputs = phase.folder / f"{batch.key}.zip"
            arguments = (algorithm, Path(batch.path), outputs)
            outcomes.append(
                running.run_batch(
                    engine, ready, weights, *arguments, scratch=phase.folder, supervise=lambda: None
                )
            )
            runs.append(collecting.Run(batch.split, batch.cases, outputs))
    return outcomes, runs


@pytest.mark.parametrize(
    ("profile", "inputs", "outputs"),
    [
        ("medalist", "/input", "/output"),
        ("amos22", "/workspace/input", "/workspace/output"),
        ("flare", "/workspace/inputs", "/workspace/outputs"),
    ],
)
def test_an_image_runs_in_its_profiles_folders(engine, tmp_path, profile, inputs, outputs):
    script = f"ls {inputs}; cp {inputs}/* {outputs}; rm {inputs}/* 2> /dev/null && echo writable; true"
    image = write_image(
        tmp_path / "image.tar",
        "exit 1" if profile == "flare" else script,
        files={"/workspace/predict.sh": script},
    )
    files = {f"{case}.nii.gz": label_map(2) for case in ("ex", *"abcd")}
    phase = phases.segmentation(tmp_path, files, profile=profile, batch_size=2)
    outcomes, runs = run_all(engine, phase, image, phase.hidden[:1])
    seen = ["a_0000.nii.gz", "b_0000.nii.gz", "writable"] if profile == "flare" else ["a.nii.gz", "b.nii.gz"]
    assert outcomes[0].log.split() == seen
    assert phase.score_file(phase.collect_runs(runs).path)["public"].metrics["dice"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("entrypoint", "arguments", "expected"),
    [
        ([], [], ["python", "run_inference.py"]),
        ([], ["/bin/bash"], ["python", "run_inference.py"]),
        (["/opt/nvidia_entrypoint.sh"], [], ["/opt/nvidia_entrypoint.sh", "python", "run_inference.py"]),
        (["/opt/nvidia_entrypoint.sh"], ["python", "main.py"], None),
        (["/predict"], [], None),
    ],
)
def test_amos22_starts_its_script_unless_the_image_has_a_command(entrypoint, arguments, expected):
    assert (
        PROFILES["amos22"].command_for(Image(location="", entrypoint=entrypoint, arguments=arguments))
        == expected
    )


def test_a_failed_run_leaves_an_empty_zip(engine, tmp_path):
    phase = phases.classification(tmp_path)
    image = write_image(tmp_path / "image.tar", "echo id,score > /output/a.csv; exit 7")
    [outcome], [run] = run_all(engine, phase, image, phase.examples)
    assert (outcome.cause, outcome.exit_status, read_zip(run.outputs)) == (Cause.FAILED, 7, {})


_ONE_CASE = "cat /opt/ml/model/w; grep -q 0.3 /input/risk.json && exit 4; cp /input/risk.json /output/p.json"
_ANSWER = f"""
read method rest
while read line && [ ${{#line}} -gt 1 ]; do :; done
if [ "$method" = GET ]; then status=200; elif ({_ONE_CASE}) > /dev/null; then status=201; else status=500; fi
printf 'HTTP/1.1 %s X\\r\\nContent-Length: 0\\r\\n\\r\\n' $status
"""


@pytest.mark.parametrize("is_server", [False, True])
def test_grand_challenges_cases_run_one_by_one(engine, tmp_path, is_server):
    risks = {case: 0.9 if label else 0.1 for case, label in phases.LABELS.items()} | {"p2": 0.3, "ex": 0}
    inputs = {f"{case}/risk.json": json.dumps(risk) for case, risk in risks.items()}
    phase = phases.classification(tmp_path, inputs=inputs, profile="grand-challenge", batch_size=4)
    image = write_image(
        tmp_path / "image.tar",
        "echo started; exec nc -ll -p 4743 -e sh /answer.sh" if is_server else f"echo started; {_ONE_CASE}",
        files={"/answer.sh": _ANSWER},
        labels={"org.grand-challenge.api-method": "invoke" if is_server else "exec"},
    )
    weights = write_folder(tmp_path / "weights", {"w": b"the weights"})
    [outcome], [run] = run_all(engine, phase, image, phase.hidden[:1], weights)
    assert outcome.cause == Cause.FAILED
    assert outcome.log.count("started") == (2 if is_server else 4)  # A server starts again after a failure.
    assert is_server or "the weights" in outcome.log
    assert read_zip(run.outputs) == {"p1/p.json": b"0.9", "p3/p.json": b"0.1", "p4/p.json": b"0.1"}
    assert phase.score_file(phase.collect_runs([run]).path)["public"].metrics["auroc"] == 0.5
