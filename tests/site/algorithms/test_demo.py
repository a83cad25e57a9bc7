"""The demo's task for algorithms, whose images are written without Docker."""

import csv
import io
import zipfile

import pytest
from sklearn.metrics import roc_auc_score

from challenge.demo import algorithms, screening, seeding
from challenge.domain.definitions import applying
from challenge.models import Phase
from tests.site.support.world import Person


@pytest.mark.long
def test_the_demos_images_run_and_get_the_auroc_of_their_formulas(world, monkeypatch, settings, tmp_path):
    monkeypatch.setattr(seeding, "_wait_for_workers", lambda slug: world.work())
    settings.DATA, accounts_file = tmp_path, tmp_path / "accounts.json"
    accounts_file.write_text('{"organizer": {"username": "olga"}}')
    applying.create(screening.blueprint(), organizer=Person("olga").user)
    assert algorithms.why_unavailable() == ""
    for _ in range(2):  # Seeding is repeated after a kill.
        seeding._seed_algorithms(accounts_file)
    phase = Phase.objects.get(takes_algorithms=True)
    world.participant(phase).submit(
        phase, (tmp_path / "demo-algorithm.tar").read_bytes(), "demo-algorithm.tar"
    )
    world.work()

    data = algorithms.DATA[algorithms.TASK]
    data.write_ground_truth(tmp_path / "labels.csv")
    labels = [int(row["label"]) for row in csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())]
    rows = list(
        csv.DictReader(zipfile.Path(io.BytesIO(data.inputs), "measurements.csv").read_text().splitlines())
    )
    formulas = {"ann": (4, 11), "Simulated ResNet": (9, 0), "Simulated logistic regression": (0, 20)}
    expected = {
        team: roc_auc_score(  # The first four cases are the examples.
            labels[4:], [a * int(row["cup_percent"]) + b * int(row["pressure_mmhg"]) for row in rows[4:]]
        )
        for team, (a, b) in formulas.items()
    }
    assert {team: auroc for _, team, auroc in world.board(phase, "auroc")} == pytest.approx(expected)
    assert phase.submissions.count() == 3
