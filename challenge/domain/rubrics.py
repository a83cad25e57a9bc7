"""A protocol's rubric, from the storage."""

from functools import lru_cache

from challenge.domain import files
from challenge.models import Protocol, StoredFile
from evaluation.rubric import Rubric


def of(protocol: Protocol) -> Rubric:
    return _read(protocol.rubric_id)


@lru_cache(maxsize=16)
def _read(sha256: str) -> Rubric:
    with files.open_stored(StoredFile(sha256=sha256)) as stream:
        return Rubric.model_validate_json(stream.read())
