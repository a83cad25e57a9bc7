"""Arguments for django-ninja's route decorators that several API routes share."""

from typing import Any

from challenge.api import schemas
from challenge.api.access import Token, anyone

TASK = "/challenges/{challenge}/tasks/{task}"
ERRORS = {frozenset({400, 401, 403, 404, 409, 413, 429, 503, 507}): schemas.Error}
BYTES = {"schema": {"type": "string", "format": "binary"}}


def public() -> dict[str, Any]:
    """Return the decorator arguments that let anyone call an API route without a token."""
    return {"auth": [Token(), anyone], "openapi_extra": {"security": [{}]}}


def download() -> dict[str, Any]:
    """Return the decorator arguments that declare an API route's response as a whole or partial file."""
    content = {"content": {"application/octet-stream": BYTES}}
    return {
        "response": {200: None, 206: None, 416: schemas.Error, **ERRORS},
        "openapi_extra": {"responses": {200: content, 206: content}},
    }
