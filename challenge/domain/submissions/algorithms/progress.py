"""Describe how far an algorithm has come and how each of its runs went, as far as a reader may know."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.db.models import Max, Sum
from django.db.models.functions import Length, Right
from django.db.models.lookups import GreaterThan

from challenge.domain.access import visibility
from challenge.domain.errors import NotFound
from challenge.domain.jobs import job_queue
from challenge.domain.submissions import stages
from challenge.domain.submissions.stages import Stage
from challenge.models import AlgorithmRun, Evaluation, InputBatch, User

LOG_END_CHARACTERS = 20_000
State = Literal["done", "current", "ended", "ahead"]  # "ended" is the stage in which it did not succeed.


@dataclass(frozen=True)
class Progress:
    stages: list[tuple[Stage, State]]
    # Of the hidden cases that the reader may count. For a team these are the public ones, and may be none.
    cases_done: int
    cases: int
    obstacle: str  # Why no worker is getting on with it, or "".


@dataclass(frozen=True)
class Costs:
    """What an algorithm took on all cases of a split."""

    seconds: float
    peak_memory_bytes: int


def of(reader: User, evaluation: Evaluation) -> Progress:
    """Return the stages and progress of an algorithm's evaluation."""
    all_stages, current = stages.of_protocol(evaluation.protocol), stages.current(evaluation)
    states: list[State] = ["done"] * len(all_stages)
    if evaluation.status != Evaluation.Status.SCORED:
        at = all_stages.index(current) if current in all_stages else 0
        states[at:] = ["ahead"] * (len(all_stages) - at)
        states[at] = "ended" if evaluation.finished else "current"
    finished = set(evaluation.submission.runs.exclude(finished_at=None).values_list("key", flat=True))
    batches = visibility.batches_with_progress(reader, evaluation).values_list("key", "cases")
    done = sum(len(cases) for key, cases in batches if key in finished)
    total = sum(len(cases) for _, cases in batches)
    jobs = stages.jobs_of(Evaluation.objects.filter(pk=evaluation.pk))
    obstacles = [] if evaluation.finished else job_queue.obstacles(jobs)
    return Progress(list(zip(all_stages, states, strict=True)), done, total, " ".join(obstacles))


def runs_on(
    batches: Sequence[InputBatch], evaluation: Evaluation
) -> list[tuple[InputBatch, AlgorithmRun | None]]:
    """Pair batches from `visibility.batches_with_details` with their finished runs, where they have one.

    A log can be very long, so each run has only its `log_end` loaded, which is whole unless `log_is_cut`.
    """
    finished = evaluation.submission.runs.filter(key__in=[batch.key for batch in batches]).exclude(
        finished_at=None
    )
    with_log_end = finished.defer("log").annotate(
        log_end=Right("log", LOG_END_CHARACTERS), log_is_cut=GreaterThan(Length("log"), LOG_END_CHARACTERS)
    )
    by_key = {run.key: run for run in with_log_end.select_related("outputs")}
    return [(batch, by_key.get(batch.key)) for batch in batches]


def find_run(reader: User, evaluation: Evaluation, id_: int) -> AlgorithmRun:
    """Find a finished run whose log and outputs a reader may see."""
    keys = visibility.batches_with_details(reader, evaluation).values("key")
    run = evaluation.submission.runs.filter(pk=id_, key__in=keys).exclude(finished_at=None).first()
    if run is None:
        raise NotFound("not-found", "This submission has no such run.")
    return run


def costs(leaderboard: visibility.Leaderboard, submission_ids: Collection[UUID]) -> dict[UUID, Costs]:
    """Return the costs of a leaderboard's submissions on its cases, or {} unless the phase shows them."""
    protocol = leaderboard.protocol
    if protocol.algorithm is None or not leaderboard.phase.shows_costs or leaderboard.split is None:
        return {}
    keys = protocol.batches.filter(split=leaderboard.split).values("key")
    runs = AlgorithmRun.objects.filter(submission__in=submission_ids, key__in=keys).exclude(seconds=None)
    totals = runs.values_list("submission").annotate(Sum("seconds"), Max("peak_memory_bytes"))
    return {id_: Costs(seconds, peak or 0) for id_, seconds, peak in totals}
