"""A protocol's rubric and sample, from the storage."""

from functools import lru_cache

from django.db import transaction

from challenge.domain import files, jobs, phases
from challenge.models import Job, Kit, Protocol, StoredFile
from evaluation.rubric import Rubric


def of(protocol: Protocol) -> Rubric:
    return _read(protocol.rubric_id)


@lru_cache(maxsize=16)
def _read(sha256: str) -> Rubric:
    with files.open_stored(StoredFile(sha256=sha256)) as stream:
        return Rubric.model_validate_json(stream.read())


def sample_of(protocol: Protocol) -> Kit:
    sample = Kit.objects.filter(protocol=protocol).first()
    if sample is None:
        raise phases.being_prepared()
    return sample


@transaction.atomic
def record_sample(job: Job, file: StoredFile, filename: str) -> None:
    assert job.protocol is not None
    jobs.finish(job)
    Kit.objects.create(protocol=job.protocol, file=file, sample=file, sample_name=filename)
