"""Load a phase's rubric: the stored file that lists the test cases, metrics and settings that it is scored
by.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

from challenge.domain.common import files
from challenge.models import Protocol, StoredFile
from evaluation.contract import Problem
from evaluation.pipeline.rubric import Rubric


def of(protocol: Protocol) -> Rubric:
    """Load the cases, splits, metrics and settings (the rubric) of one version of a phase's scoring rules."""
    return _read(protocol.rubric_id)


def warnings(protocol: Protocol) -> Sequence[Problem]:
    """Return a rubric's warnings about its ground truth, which stay in memory longer than the rubric."""
    return _warnings(protocol.rubric_id)


@lru_cache(maxsize=512)
def _warnings(sha256: str) -> Sequence[Problem]:
    return _read(sha256).warnings


@lru_cache(maxsize=16)
def _read(sha256: str) -> Rubric:
    file = StoredFile(sha256=sha256)
    with files.open_stored(file) as stream:
        data = stream.read()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError(f"The stored file {file.storage_name} is damaged: its SHA-256 digest has changed.")
    return Rubric.model_validate_json(data)
