"""Load a phase's rubric: the stored file that lists the test cases, metrics and settings that it is scored
by.
"""

import hashlib
from functools import lru_cache

from challenge.domain.common import files
from challenge.models import Protocol, StoredFile
from evaluation.pipeline.rubric import Rubric


def of(protocol: Protocol) -> Rubric:
    """Load the cases, splits, metrics and settings (the rubric) of one version of a phase's scoring rules."""
    return _read(protocol.rubric_id)


@lru_cache(maxsize=16)
def _read(sha256: str) -> Rubric:
    file = StoredFile(sha256=sha256)
    with files.open_stored(file) as stream:
        data = stream.read()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError(f"The stored file {file.storage_name} is damaged: its SHA-256 digest has changed.")
    return Rubric.model_validate_json(data)
