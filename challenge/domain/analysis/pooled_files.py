"""Load the stored files behind submissions' pooled metrics: their records, and their bootstrap values."""

import hashlib
import io
import logging
from collections.abc import Iterator, Sequence
from uuid import UUID

from challenge.domain.common import files
from challenge.models import Protocol, SplitResult, StoredFile
from evaluation.contract import Metric
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.pooled_values import pooled_metrics
from evaluation.ranking.pooled import draws

log = logging.getLogger(__name__)


class Unreadable(Exception):
    """Raised when a stored file is missing, or its bytes no longer match its digest."""


def drawn_values(
    protocol: Protocol, split: str, submission_ids: Sequence[UUID], metrics: Sequence[Metric]
) -> Iterator[draws.Draws]:
    """Yield each given submission's bootstrap values of the pooled ones among `metrics`, in order.

    A submission whose file is lost has no values, which leaves its leaderboard without intervals.
    """
    names = [metric.name for metric in pooled_metrics(metrics)]
    if not names:
        return
    digests = digests_by_submission(protocol, split, "draws")
    for submission_id in submission_ids:
        try:
            yield read_draws(digests.get(submission_id), names)
        except Unreadable as error:
            log.warning("Submission %s has no bootstrap values: %s", submission_id, error)
            yield {}


def digests_by_submission(protocol: Protocol, split: str, field: str) -> dict[UUID, str | None]:
    """Return the digest of each scored submission's `records` or `draws` file on one split."""
    results = SplitResult.objects.filter(evaluation__protocol=protocol, split=split)
    return dict(results.values_list("evaluation__submission", field))


def read_records(sha256: str | None) -> PooledRecords:
    """Load a stored file of records. Raise Unreadable if it is lost or damaged."""
    return PooledRecords.read(_content(sha256))


def read_draws(sha256: str | None, metrics: Sequence[str]) -> draws.Draws:
    """Load some metrics' values from a stored file of draws. Raise Unreadable if it is lost or damaged."""
    return draws.read(_content(sha256), metrics)


def _content(sha256: str | None) -> io.BytesIO:
    if sha256 is None:
        raise Unreadable("No file was stored.")
    file = StoredFile(sha256=sha256)
    try:
        with files.open_stored(file) as stream:
            content = stream.read()
    except FileNotFoundError:
        raise Unreadable(f"The stored file {file.storage_name} is missing.") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Unreadable(f"The stored file {file.storage_name} is damaged.")
    return io.BytesIO(content)
