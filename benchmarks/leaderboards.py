"""Time the rendering of a leaderboard's page with 100 submissions and with 100,000.

It uses SQLite, or PostgreSQL when it is run under `tests.support.servers`.
"""

import json
import os
import statistics
import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

import django
import numpy as np
from numpy.typing import NDArray

from evaluation.contract import CaseResult

if TYPE_CHECKING:
    from challenge.models import Phase

CASES, VIEWS = 140, 60


def fill(slug: str, teams: int, each: int) -> "Phase":
    """Create a phase with the rows that scoring `each` submissions per team would leave.

    Only a team's best submission gets per-case scores, because no other's are read.
    """
    from django.db import transaction
    from django.utils import timezone

    from challenge import models
    from challenge.domain.common import locks
    from challenge.domain.leaderboards import case_classes, leaderboard_entries
    from challenge.domain.results import sections, stored_results

    rng, now = np.random.default_rng(0), timezone.now()
    user = models.User.objects.create(username=slug)
    challenge = models.Challenge.objects.create(slug=slug, title=slug, published=True)
    phase = challenge.tasks.create(slug="t", title="Task", kind="segmentation").phases.create(
        slug="p", title="P"
    )
    file, _ = models.StoredFile.objects.get_or_create(sha256="0" * 64, size=0)
    phase.protocol = protocol = phase.protocols.create(
        truth=file,
        rubric=file,
        verifier_version=1,
        settings={},
        metric_definitions=[{"name": name, "label": name} for name in ("dice", "nsd")],
        split_sizes={"all": CASES},
    )
    phase.save()
    cases = [CaseResult(**case) for case in json.loads(document(np.zeros(CASES)))["cases"]]
    classes = case_classes.to_json(case_classes.count(cases, protocol.metrics))
    with transaction.atomic():
        for number in range(teams):
            team = challenge.teams.create(name=f"Team {number}")
            values = rng.beta(rng.uniform(9, 18), 2, CASES)
            times = (now - timedelta(minutes=rng.uniform(0, 1e5)) for _ in range(each))
            usual = {"phase": phase, "team": team, "uploaded_by": user, "file": file}
            submissions = (models.Submission(**usual, received_at=at, last_sent_at=at) for at in times)
            evaluations = models.Evaluation.objects.bulk_create(
                models.Evaluation(submission=submission, protocol=protocol, status="scored")
                for submission in models.Submission.objects.bulk_create(submissions)
            )
            best, *_ = models.SplitResult.objects.bulk_create(
                models.SplitResult(
                    evaluation=evaluation,
                    split="all",
                    case_classes=classes,
                    metrics=dict.fromkeys(("dice", "nsd"), values.mean() - at / 1_000),
                    document="" if at else document(values),
                )
                for at, evaluation in enumerate(evaluations)
            )
            stored_results.store_sections(best, sections.divide(best.document))
        leaderboard_entries.refresh(locks.lock_phase(phase))
    return phase


def document(values: NDArray[np.float64]) -> str:
    from pydantic_core import to_json

    cases = [
        {"id": f"c{at}", "unit": f"c{at}", "groups": {"modality": "CT" if at < 100 else "MRI"}, "weight": 1}
        | {"metrics": {"dice": value, "nsd": value}, "parts": {}}
        for at, value in enumerate(values.tolist())
    ]
    return to_json({"metrics": dict.fromkeys(("dice", "nsd"), values.mean()), "cases": cases}).decode()


def measure(teams: int, each: int) -> tuple[float, int]:
    from django.core.cache import caches
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from challenge.domain.analysis import statistics_job
    from challenge.domain.jobs import job_queue

    phase = fill(f"c{teams}", teams, each)
    job, started = job_queue.claim(["cpu"], worker="benchmark"), time.perf_counter()
    assert job is not None
    statistics_job.bring_up_to_date(job, lambda: None)
    computing, client = time.perf_counter() - started, Client(headers={"Host": "localhost"})

    def view() -> float:
        caches["visitors"].clear()
        started = time.perf_counter()
        assert "is first." in client.get(phase.get_absolute_url()).text
        return (time.perf_counter() - started) * 1_000

    took = statistics.median(view() for _ in range(VIEWS))
    with CaptureQueriesContext(connection) as queries:
        view()
    print(
        f"{teams * each:7,} submissions of {teams:5,} teams: {took:.1f} ms and {len(queries)} queries",
        end=". ",
    )
    print(f"The statistics took {computing:.1f} s.")
    return took, len(queries)


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from challenge.infrastructure import new_database

    new_database.create_tables()
    (small, few), (large, many) = measure(50, 2), measure(2_000, 50)
    print(f"The large leaderboard takes {large / small:.2f}× the time.")
    sys.exit(0 if large < min(50, 2 * small) and few == many else "A target was missed.")


if __name__ == "__main__":
    main()
