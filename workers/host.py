"""Describe a worker's host for the admins' status page."""

import shutil
from functools import cache
from importlib.metadata import version

from django.conf import settings
from pydantic import JsonValue


def about() -> dict[str, JsonValue]:
    """Return the host's free and total disk space in bytes, and the worker's version of Medalist."""
    disk = shutil.disk_usage(settings.DATA)
    return {"disk_free": disk.free, "disk_total": disk.total, "version": _version()}


@cache
def _version() -> str:
    """Return the version of Medalist that was installed when the worker started, which is the code that it
    runs.
    """
    return version("medalist")
