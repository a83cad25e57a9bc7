"""Time the statistics job after one new submission, beside the first release's.

Each release runs this file in a process of its own, on the same generated Results. The figure is processor
time with one thread, as the median of three new submissions.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import django
import numpy as np
from pydantic_core import to_json

if TYPE_CHECKING:
    from challenge.models import Phase, Team

NEW_SUBMISSIONS = 3
TARGET = 10


class Workload(NamedTuple):
    teams: int
    cases: int
    organs: int
    is_quiz: bool = False


WORKLOADS = {
    "300 teams, 140 scans of 15 organs": Workload(300, 140, 15),
    "300 teams, 140 scans without parts": Workload(300, 140, 0),
    "30 teams, 30,000 questions": Workload(30, 30_000, 0, is_quiz=True),
}
SCAN_METRICS = [{"name": name, "label": name} for name in ("dice", "nsd")]
QUIZ_METRICS = [
    {"name": "accuracy", "label": "Accuracy", "revealing": True},
    {"name": "scope_mean", "label": "Mean of scopes", "of": "accuracy", "revealing": True}
    | {"aggregation": "group-mean", "grouping": "scope"},
]


def scan_scores(
    workload: Workload, skill: float, rng: np.random.Generator
) -> tuple[dict[str, float], list[object]]:
    """Generate a segmentation's overall scores and its cases, in two subgroups."""
    values = rng.beta(9 + 9 * skill, 2, (workload.cases, max(workload.organs, 1), 2))

    def named(pair: list[float]) -> dict[str, float]:
        return {"dice": pair[0], "nsd": pair[1]}

    cases: list[object] = [
        {
            "id": f"c{at}",
            "unit": f"c{at}",
            "groups": {"modality": "CT" if at < 100 else "MRI"},
            "weight": 1,
            "metrics": named(case.mean(axis=0).tolist()),
            "parts": {f"organ {n}": named(pair) for n, pair in enumerate(case[: workload.organs].tolist())},
            "details": {},
            "revealing": {},
        }
        for at, case in enumerate(values)
    ]
    return named(values.mean(axis=(0, 1)).tolist()), cases


def quiz_scores(
    workload: Workload, skill: float, rng: np.random.Generator
) -> tuple[dict[str, float], list[object]]:
    """Generate the overall scores and the cases of answers to questions, in six subgroups."""
    is_right = rng.random(workload.cases) < 0.4 + 0.4 * skill
    cases: list[object] = [
        {
            "id": f"q{at}",
            "unit": f"q{at}",
            "groups": {"scope": f"type{at % 6}"},
            "weight": 1,
            "metrics": {"accuracy": float(right)},
            "parts": {},
            "details": {"status": "read", "given": "CB"[right], "read_as": "CB"[right]},
            "revealing": {"answer": "B"},
        }
        for at, right in enumerate(is_right.tolist())
    ]
    return dict.fromkeys(("accuracy", "scope_mean"), float(is_right.mean())), cases


def new_phase(slug: str, workload: Workload) -> "Phase":
    from challenge import models

    challenge = models.Challenge.objects.create(slug=slug, title=slug, published=True)
    task = challenge.tasks.create(slug="t", title="Task", kind="vqa" if workload.is_quiz else "segmentation")
    phase = task.phases.create(slug="p", title="Phase")
    file, _ = models.StoredFile.objects.get_or_create(sha256="0" * 64, size=0)
    phase.protocol = phase.protocols.create(
        truth=file,
        rubric=file,
        verifier_version=1,
        settings={},
        metric_definitions=QUIZ_METRICS if workload.is_quiz else SCAN_METRICS,
        split_sizes={"all": workload.cases},
    )
    phase.save()
    return phase


def add_submission(
    phase: "Phase", team: "Team", workload: Workload, rng: np.random.Generator, *, is_first_release: bool
) -> None:
    """Create the rows that scoring a submission would leave."""
    from django.utils import timezone

    from challenge import models

    now, (user, _) = timezone.now(), models.User.objects.get_or_create(username="ann")
    submission = phase.submissions.create(
        team=team, uploaded_by=user, file_id="0" * 64, received_at=now, last_sent_at=now
    )
    evaluation = submission.evaluations.create(protocol_id=phase.protocol_id, status="scored")
    # The last teams are among the best, so that each of their submissions changes every chart and test.
    is_late = phase.submissions.count() > workload.teams - NEW_SUBMISSIONS
    skill = 1 if is_late else rng.random()
    metrics, cases = (quiz_scores if workload.is_quiz else scan_scores)(workload, skill, rng)
    document = to_json({"metrics": metrics, "groups": {}, "parts": {}, "cases": cases}).decode()
    result = evaluation.results.create(split="all", metrics=metrics, document=document)
    if not is_first_release:
        from challenge.domain.results import sections, stored_results

        stored_results.store_sections(result, sections.divide(document))


def steps(*, is_first_release: bool) -> tuple[Callable[["Phase"], None], Callable[[], None]]:
    """Return a release's functions that refresh a leaderboard's rows, and that run the statistics job."""
    from django.db import transaction

    if is_first_release:
        names = "boards", "phases", "jobs", "analysing"
    else:
        names = (
            "leaderboards.leaderboard_entries",
            "common.locks",
            "jobs.job_queue",
            "analysis.statistics_job",
        )
    entries, locks, queue, statistics = (import_module(f"challenge.domain.{name}") for name in names)

    @transaction.atomic
    def refresh(phase: "Phase") -> None:
        entries.refresh(locks.lock(phase) if is_first_release else locks.lock_phase(phase))

    def run_job() -> None:
        statistics.bring_up_to_date(queue.claim(["cpu"], worker="benchmark"), lambda: None)

    return refresh, run_job


def measure(*, is_first_release: bool) -> dict[str, float]:
    """Return the processor seconds of the job for each workload, in the release that is on the path."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.core.management import call_command
    from django.db import transaction

    from challenge.models import Statistics

    call_command("migrate", verbosity=0)
    refresh, run_job = steps(is_first_release=is_first_release)
    seconds = {}
    for number, (name, workload) in enumerate(WORKLOADS.items()):
        phase, rng, times = new_phase(f"c{number}", workload), np.random.default_rng(0), []
        for count in (workload.teams - NEW_SUBMISSIONS + 1, *[1] * (NEW_SUBMISSIONS - 1)):
            with transaction.atomic():
                for _ in range(count):
                    team = phase.challenge.teams.create(name=f"Team {phase.challenge.teams.count()}")
                    add_submission(phase, team, workload, rng, is_first_release=is_first_release)
            refresh(phase)
            started = time.process_time()
            run_job()
            times.append(time.process_time() - started)
            assert not Statistics.objects.filter(wanted__isnull=False).exists()
        seconds[name] = median(times)
    return seconds


def main() -> None:
    from benchmarks import both_releases

    before, now = map(json.loads, both_releases.run(__file__))
    for name in WORKLOADS:
        ratio = before[name] / now[name]
        verdict = "" if ratio >= TARGET else f", below the target of {TARGET}×"
        print(f"{name}: {before[name]:.2f} s in the first release, {now[name]:.3f} s now")
        print(f"  {ratio:.1f} times as fast{verdict}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(is_first_release=sys.argv[1] == "first")))
    else:
        main()
