"""Codabench's own examples, unchanged, from a clone of codalab/competition-examples."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from challenge.domain.common import files
from challenge.models import Evaluation, Phase
from tests.site.challenges.test_challenge_files import NEW, send, unzipped
from tests.site.codabench.bundles import open_phase
from tests.support import clones
from tests.support.files import write

pytestmark = pytest.mark.long


@pytest.fixture
def examples():
    folder = clones.codabench_examples()
    return Path(folder, "codabench")


def score_by_hand(bundle, reference, outputs, folder):
    """Run a bundle's scoring program without Medalist, with `folder` in the place of /app."""
    for name, data in bundle.items():
        if name.startswith(reference) and not name.endswith("/"):
            write(folder / "input/ref" / name.removeprefix(reference), data)
    for name, data in outputs.items():
        write(folder / "input/res" / name, data)
    (folder / "output").mkdir()
    source = bundle["scoring_program/scoring.py"].decode().replace("'/app/", f"'{folder}/")
    subprocess.run([sys.executable, "-c", source], check=True, capture_output=True)
    return json.loads((folder / "output/scores.json").read_text())


@pytest.mark.parametrize(
    ("name", "reference", "submissions"),
    [
        (
            "wheat_seeds/results_submission_bundle.zip",
            "reference_data",
            [["sample_results_dev_submission.zip"], ["sample_results_final_submission.zip"]],
        ),
        ("wheat_seeds/code_submission_bundle.zip", "reference_data", [["sample_code_submission.zip"]] * 2),
        (
            "shortest_path/bundle.zip",
            "input_data",
            [["dijkstra_submission.zip", "random_path_submission.zip"]] * 2,
        ),
    ],
)
def test_example_submissions_get_their_programs_scores(
    world, tmp_path, examples, name, reference, submissions
):
    bundle = (examples / name).read_bytes()
    first = open_phase(world, world.admin(), bundle)
    phases = list(Phase.objects.all())
    Phase.objects.update(opens_at=timezone.now() - timedelta(days=1))
    people = [world.participant(first, each) for each in ("ann", "bob")]
    for phase, folder, names in zip(phases, ("dev_phase", "final_phase"), submissions, strict=True):
        expected = []
        for person, filename in zip(people, names, strict=False):
            data = (examples / name).with_name(filename).read_bytes()
            sent = person.submit(phase, data, filename)
            world.work()
            assert person.run(sent)["status"] == "scored", person.run(sent)
            if stored := Evaluation.objects.get(submission=sent).outputs:
                with files.open_stored(stored) as stream:
                    data = stream.read()
            scratch = tmp_path / folder / filename
            expected.append(
                score_by_hand(unzipped(bundle), f"{folder}/{reference}/", unzipped(data), scratch)
            )
        for metric in phase.protocol.metrics:
            on_site = sorted(row[2] for row in world.board(phase, metric.name))
            by_hand = sorted(scores[metric.name] for scores in expected)
            print(name, folder, metric.name, on_site, by_hand)
            assert on_site == by_hand


def test_ingestion_during_scoring_is_refused_by_name(world, examples):
    bundle = (examples / "wheat_seeds/ingestion_during_scoring_bundle.zip").read_bytes()
    assert "ingestion_only_during_scoring is not supported" in send(world.admin(), bundle, url=NEW)[1]
