"""Describe an algorithm's runs for pages and the API, and hand out their logs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import files
from challenge.domain.errors import NotFound
from challenge.domain.participants.paperwork import download_records
from challenge.domain.submissions import team_actions
from challenge.domain.submissions.algorithms import progress, runs
from challenge.models import AlgorithmRun, Download, Evaluation, InputBatch, User
from evaluation.sandbox.description import Cause


@dataclass(frozen=True)
class RunReport:
    """A batch of inputs, with an algorithm's run on it if that has finished."""

    batch: InputBatch
    run: AlgorithmRun | None
    # An algorithm can copy the examples' inputs into its log and outputs, so these count as data.
    awaits_agreement: bool

    @property
    def succeeded(self) -> bool:
        return self.run is not None and self.run.cause == Cause.SUCCEEDED

    @property
    def has_invalid_outputs(self) -> bool:
        return self.run is not None and any(each["severity"] == "error" for each in self.run.problems)

    @property
    def message(self) -> str:
        return runs.describe_cause(self.run.cause) if self.run else ""


def batches(reader: User, evaluation: Evaluation, *, only_troubled: bool = False) -> QuerySet[InputBatch]:
    """Return the batches whose runs a reader may see, with the examples first.

    With `only_troubled`, leave out all but those whose run failed, or whose outputs have a problem.
    """
    examples_first = Q(split=InputBatch.EXAMPLE)
    visible = visibility.batches_with_details(reader, evaluation).alias(is_example=examples_first)
    visible = visible.order_by("-is_example", "pk")
    if not only_troubled:
        return visible
    finished = evaluation.submission.runs.exclude(finished_at=None)
    return visible.filter(key__in=finished.exclude(cause=Cause.SUCCEEDED, problems=[]).values("key"))


def on(reader: User, visible: Sequence[InputBatch], evaluation: Evaluation) -> list[RunReport]:
    """Report the runs on some of the `batches`."""
    awaits_agreement = visibility.awaits_agreement(reader, evaluation.submission.phase.challenge)
    return [RunReport(batch, run, awaits_agreement) for batch, run in progress.runs_on(visible, evaluation)]


def on_examples(reader: User, evaluation: Evaluation) -> list[RunReport]:
    """Report the runs on the public examples, which everyone sees who can open the submission."""
    return on(reader, list(evaluation.protocol.batches.filter(split=InputBatch.EXAMPLE)), evaluation)


def log(reader: User, evaluation: Evaluation, run_id: int) -> str:
    """Return the whole log of a run, and record its download."""
    run = progress.find_run(reader, evaluation, run_id)
    _hand_out(reader, evaluation, run, "log")
    return run.log


def outputs(reader: User, evaluation: Evaluation, run_id: int) -> files.StoredContent:
    """Return the zip of what a run wrote, and record its download."""
    run = progress.find_run(reader, evaluation, run_id)
    if run.outputs is None:
        raise NotFound("not-found", "This run has no outputs.")
    _hand_out(reader, evaluation, run, "outputs")
    return files.StoredContent(run.outputs, f"outputs-{evaluation.submission}-{run.pk}.zip")


def collected_outputs(reader: User, evaluation: Evaluation) -> files.StoredContent:
    """Return the file that was scored for an algorithm, which only organizers get, and audit its download."""
    if evaluation.outputs is None or visibility.hides_outputs(reader, evaluation):
        raise NotFound("not-found", "This submission has no outputs that you can see.")
    team_actions.audit_download(evaluation.submission, "outputs", by=reader)
    return files.StoredContent(evaluation.outputs, evaluation.outputs_name)


def _hand_out(reader: User, evaluation: Evaluation, run: AlgorithmRun, what: str) -> None:
    """Record the download of a run's log or outputs, or refuse it until the agreement is accepted."""
    submission = evaluation.submission
    visibility.require_agreement(reader, submission.phase.challenge)
    team_actions.audit_download(submission, what, by=reader)
    name = f"{what} of run {run.pk} of submission {submission.pk}"
    download_records.record(reader, submission.phase, Download.Kind.EXAMPLE_RUN, name)
